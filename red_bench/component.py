"""What systems and methods share: settings declared as typed class attributes."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, ClassVar, dataclass_transform

from red_bench import __version__


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Component:
    """A frozen dataclass whose fields are its settings. A config may set any of them.

    The first line of the docstring is what `red-bench list` shows. Keep slow imports inside
    methods: the class is also loaded just to check a config.
    """

    #: Patterns for further files of this package whose changes redo its results.
    builds_on: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(frozen=True, kw_only=True)(cls)

    def missing(self) -> str | None:
        """Why this cannot run here and how to fix that, or None if it can."""
        return None

    def version(self) -> str:
        """The engine, library version or weights behind the name, for reports and result keys."""
        return f"red-bench {__version__}"

    def warm_up(self) -> None:
        """Import, compile or load. Called once per process and set of settings, and not timed."""


def missing_extra(module: str, extra: str) -> str | None:
    """A `missing` message if `module`, which the named extra provides, is not installed."""
    if find_spec(module):
        return None
    return f'{module} is not installed; in the red-bench checkout run: pip install ".[{extra}]"'
