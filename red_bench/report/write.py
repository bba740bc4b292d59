"""The report's folder: the page, and each table and plot as files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from red_bench.bench.store import writing
from red_bench.pages import render_page
from red_bench.report import plots
from red_bench.report.equations import sheets
from red_bench.report.plots import Plot
from red_bench.report.sections import Section
from red_bench.report.table import show

_INDEX = ".files"  # what the last report wrote, so that the next leaves nothing stale


def _plots(section: Section) -> Iterator[Plot]:
    if section.plan.sweep:
        if len({arm.budget for arm in section.plan.arms}) > 1:
            yield from plots.recovery_against_time(section.cases)
        yield from plots.sweep(section.cases, section.plan.sweep)
        return
    if section.on_folds:
        yield from plots.error_against_size(section.cases)
    yield from plots.recovery_against_time(section.cases)
    yield from plots.progress(section.cases)


def _files(sections: Sequence[Section]) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {}
    parts: list[dict[str, Any]] = []
    markdown = []
    for number, section in enumerate(sections, 1):
        prefix = f"{number}-{section.names[0]}-" if len(sections) > 1 else ""
        drawn = list(_plots(section))
        markdown += [f"## {section.heading()}", *(table.markdown() for table in section.tables)]
        for table in section.tables:
            stem = re.sub(r"[^\w-]+", "_", prefix + table.slug)
            files |= {f"{stem}.csv": table.csv(), f"{stem}.tex": table.latex()}
        for plot in drawn:
            name = re.sub(r"[^\w-]+", "_", prefix + plot.slug) + ".png"
            files[name] = plot.png
            markdown += [f"![{plot.slug}]({name})", plot.caption]
        topics = dict.fromkeys([t.topic for t in section.tables] + [p.topic for p in drawn])
        parts.append(
            {
                "section": section,
                "topics": topics,
                "plots": drawn,
                "sheets": list(sheets(section.cases)),
            }
        )
    files["tables.md"] = "\n\n".join(markdown) + "\n"
    files["index.html"] = render_page(
        Path(__file__).with_name("report.html"), parts=parts, show=show
    )
    return files


def write_report(sections: Sequence[Section], folder: Path) -> Path:
    """Returns the page's path."""
    files, index = _files(sections), folder / _INDEX
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name in index.read_text(encoding="utf-8").split() if index.exists() else ():
            (folder / Path(name).name).unlink(missing_ok=True)
        index.write_text("\n".join(files), encoding="utf-8")
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / "index.html"
