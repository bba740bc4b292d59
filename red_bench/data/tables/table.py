"""A table's columns, and the choice of a target, inputs and complete rows among them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from red_bench.data.tables.names import match_name
from red_bench.errors import UserError, unknown
from red_bench.problem import Array, Problem

_DATE = re.compile(
    r"\d+[-/.]\d+[-/.]\d+|\d+:\d\d|\d+\.?[ -][^\W\d]{3,}\.?[ -]\d+|[^\W\d]{3,} \d+, \d{4}"
)
_DATE_NAME = re.compile(r"(.*[ _])?(date|datum|fecha)", re.IGNORECASE)
_LISTED = 10


def name_lines(lines: Sequence[int] | Array) -> str:
    """Line numbers in words, such as "lines 3, 7-9"."""
    runs = np.split(np.asarray(lines), np.flatnonzero(np.diff(lines) != 1)[:_LISTED] + 1)
    parts = [f"{run[0]}" if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs[:_LISTED]]
    more = f" and {len(runs[-1]):,} more" if len(runs) > _LISTED else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(parts)}{more}"


@dataclass(eq=False)
class Column:
    name: str
    #: Its place in the file, from 0.
    position: int
    #: The cells as typed,
    cells: Array
    #: and as numbers, with NaN for a cell that holds no finite number.
    values: Array
    #: The rows that hold words, rather than a number or nothing.
    words: Array
    #: What follows the numbers in the cells, if anything.
    unit: str = ""
    unnamed: bool = False
    #: Why the numbers cannot be read without guessing. It matters only if the column is used.
    doubt: str = ""

    @property
    def is_numeric(self) -> bool:
        return bool(np.count_nonzero(np.isfinite(self.values)) > len(self.words))

    def flaw(self) -> str:
        """Why the column is left out unless asked for; empty if it is not."""
        numbers = self.values[np.isfinite(self.values)]
        if not self.is_numeric:
            if not len(self.words):
                return "empty"
            return "dates or times" if _DATE.match(self.cells[self.words[0]].strip()) else "text"
        if 2 * len(numbers) < len(self.values):
            return "mostly empty"
        if _DATE_NAME.fullmatch(self.name) and numbers.min() > 20_000:
            return "dates or times"
        if self.unnamed and numbers[0] in (0, 1) and (np.diff(numbers) >= 1).all():
            return "row numbers"
        return ""

    def numbers(self, lines: Array) -> Array:
        """The values, for a column that is going to be used."""
        if self.doubt:
            raise UserError(self.doubt)
        if not self.is_numeric:
            row = self.words[0] if len(self.words) else None
            example = (
                "" if row is None else f", such as {self.cells[row][:40]!r} on line {lines[row]}"
            )
            verb = "is" if row is None else "holds"
            raise UserError(f"column {self.name!r} {verb} {self.flaw()}{example}; it needs numbers")
        return self.values


@dataclass(frozen=True)
class Dataset:
    """The complete rows of the chosen columns."""

    problem: Problem
    names: tuple[str, ...]
    target: str
    #: Sentences on all that was skipped, dropped, ignored or assumed.
    notes: tuple[str, ...] = ()
    #: Each row's line in the file.
    lines: Array = field(default_factory=lambda: np.empty(0, int))


@dataclass(eq=False)
class Table:
    source: str
    columns: list[Column]
    #: Each row's line in the file.
    lines: Array
    notes: list[str] = field(default_factory=list)
    has_header: bool = True

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def take(self, keep: Array) -> "Table":
        """The rows that a mask selects."""
        moved = np.cumsum(keep) - 1
        columns = [
            replace(
                c, cells=c.cells[keep], values=c.values[keep], words=moved[c.words[keep[c.words]]]
            )
            for c in self.columns
        ]
        return replace(self, columns=columns, lines=self.lines[keep])

    def find(self, name: str) -> Column:
        """The column that `name` means; see `match_name`."""
        if (found := match_name(name, self.names)) is None:
            raise UserError(f"{self.source}: {unknown('column', name, self.names)}")
        return self.columns[self.names.index(found)]

    def dataset(
        self,
        target: str | None = None,
        inputs: Sequence[str] | None = None,
        sigma: str | None = None,
        needed: Sequence[str] = (),
    ) -> Dataset:
        """The rows on which the target and all inputs are finite numbers.

        By default the target is the last numeric column and the inputs are the other ones. Columns
        in `needed` are inputs in any case. Rows are weighted by one over the square of `sigma`.
        """
        notes = list(self.notes)
        asked = [self.find(name) for name in (*(inputs or ()), *needed)]
        spread = [self.find(sigma)] if sigma else []
        usable = [c for c in self.columns if not c.flaw() and c not in spread]
        if target is not None:
            goal = self.find(target)
        elif left := [column for column in usable if column not in asked]:
            goal = left[-1]
            other = "" if goal is usable[-1] else " that is not an input"
            notes.append(f"The target is {goal.name!r}, the last numeric column{other}.")
        else:
            raise UserError(f"no numeric column is left to be the target{self._flaws()}")
        if goal in asked or goal in spread:
            raise UserError(f"column {goal.name!r} is the target, so it can have no other role")
        y = goal.numbers(self.lines)
        offered = asked + (usable if inputs is None else [])
        chosen = [column for column in self.columns if column in offered and column is not goal]
        if not chosen:
            raise UserError(
                f"there is no numeric column to explain {goal.name!r} by{self._flaws()}"
            )
        used = [*chosen, goal, *spread]
        if ignored := [
            f"{c.name!r} ({c.flaw() or 'not chosen'})" for c in self.columns if c not in used
        ]:
            notes.append(f"Ignored column{'s' * (len(ignored) > 1)} {', '.join(ignored)}.")
        X = self.matrix(chosen)
        weights = self._weights(spread[0]) if spread else None
        complete = self.complete(used, "Dropped", notes)
        if not complete.any():
            raise UserError("no row has a number in every column; choose fewer with --columns")
        problem = Problem(X, y, weights).take(complete)
        names = tuple(column.name for column in chosen)
        return Dataset(problem, names, goal.name, tuple(notes), self.lines[complete])

    def matrix(self, columns: Sequence[Column]) -> Array:
        return np.column_stack([column.numbers(self.lines) for column in columns])

    def complete(self, columns: Sequence[Column], verb: str, notes: list[str]) -> Array:
        """The mask of rows with a number in each column. The others are named in `notes`."""
        complete = np.ones(len(self.lines), bool)
        for column in columns:
            if column.unit:
                how = (
                    "as fractions: 5% is 0.05" if column.unit == "%" else f"without {column.unit!r}"
                )
                notes.append(f"Read the numbers in {column.name!r} {how}.")
            bad = np.flatnonzero(complete & np.isnan(column.values))
            if len(bad):
                cells = dict.fromkeys(
                    cell.strip()[:30] for cell in column.cells[bad[:100]].tolist()
                )
                shown = ", ".join(repr(cell) if cell else "blank" for cell in list(cells)[:4])
                lines = name_lines(self.lines[bad])
                notes.append(f"{verb} {lines}: no number in {column.name!r} ({shown}).")
                complete[bad] = False
        return complete

    def _weights(self, column: Column) -> Array:
        sigma = column.numbers(self.lines)
        if len(bad := np.flatnonzero(sigma <= 0)):
            raise UserError(
                f"uncertainties must be above 0, but {column.name!r} is {sigma[bad[0]]:g} "
                f"on line {self.lines[bad[0]]}"
            )
        return (np.nanmin(sigma) / sigma) ** 2

    def _flaws(self) -> str:
        flaws = [f"{c.name!r}: {flaw}" for c in self.columns[:_LISTED] if (flaw := c.flaw())]
        return f" ({'; '.join(flaws)})" if flaws else ""
