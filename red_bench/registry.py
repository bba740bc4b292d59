"""Finding a system or method by name: built in, from an entry point, or in a user's file."""

import importlib.util
import pkgutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from red_bench.errors import UserError, unknown
from red_bench.seeds import digest


@cache
def load_file(path: Path) -> ModuleType:
    """Run a user's Python file as a module. As for a script, its folder is on the import path."""
    if not path.is_file():
        raise UserError(f"there is no file {path}")
    spec = importlib.util.spec_from_file_location(f"plugin_{digest(str(path))}", path)
    if spec is None or spec.loader is None:
        raise UserError(f"{path} is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UserError(f"{path} failed to load: {type(error).__name__}: {error}") from error
    return module


@dataclass(frozen=True)
class Registry:
    kind: str
    bases: tuple[type, ...]
    built_in: dict[str, str]

    def _installed(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        return {point.name: point.value for point in entry_points(group=f"red_bench.{self.kind}s")}

    def names(self) -> list[str]:
        return list(self.built_in | self._installed())

    def find(self, name: str) -> Any:
        """The class of that name."""
        target = self.built_in.get(name) or self._installed().get(name)
        if target is None:
            raise UserError(unknown(self.kind, name, self.names()))
        return pkgutil.resolve_name(target)

    def find_in(self, path: Path, name: str | None = None) -> Any:
        """The class of this kind that the file defines; of several, the one called `name`."""
        module = load_file(path)
        found = {
            key: value
            for key, value in vars(module).items()
            if isinstance(value, type)
            and issubclass(value, self.bases)
            and value.__module__ == module.__name__
        }
        if not found:
            raise UserError(f"{path} defines no subclass of {self.bases[0].__name__}")
        if name is None and len(found) > 1:
            raise UserError(f"{path} defines {', '.join(found)}; choose one with `class:`")
        if name is not None and name not in found:
            raise UserError(unknown("class", name, found))
        return found[name or next(iter(found))]
