"""Filling HTML templates. Every value is escaped unless it is `Markup`."""

from pathlib import Path

from red_bench import __version__


def render_page(template: Path, /, **values: object) -> str:
    """Fill a Jinja template, which may extend `base.html` and include its own neighbours."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template.name).render({"version": __version__} | values)
