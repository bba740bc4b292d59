"""The real data sets of the Interaction-Transformation experiment, with the author's splits.

They may not be redistributed, so `datasets/real_files.csv` pins where each file is and what it
hashes to. `datasets/real_sets.csv` names each set's columns and gives the credit.
"""

from dataclasses import astuple, dataclass

import numpy as np

from red_bench.data.dataset import Rows, Source
from red_bench.download import fetch
from red_bench.errors import UserError
from red_bench.paths import BUNDLED, bundled_rows
from red_bench.problem import Array, Problem

_FILES = BUNDLED / "datasets" / "real_files.csv"


@dataclass(frozen=True)
class Part:
    """A file of comma-separated numbers. All rows after the `training_rows` are of one fold."""

    url: str
    sha256: str
    fold: int
    header_rows: int = 0
    training_rows: int = 0

    def read(self) -> tuple[Array, Array]:
        """The file's table, and each row's fold."""
        try:
            path = fetch(self.url, self.sha256)
        except UserError as error:
            raise UserError(f"{error} All files are listed in {_FILES}.") from error
        table = np.loadtxt(path, delimiter=",", skiprows=self.header_rows, ndmin=2)
        return table, np.where(np.arange(len(table)) < self.training_rows, -1, self.fold)


class RealSet(Source):
    """The parts' rows, joined. The named inputs come first, and the next column is the target."""

    def __init__(self, names: tuple[str, ...], parts: tuple[Part, ...]):
        self.names, self.parts = names, parts
        self.folds = 1 + max(part.fold for part in parts)

    def load(self, rows: int, rng: np.random.Generator) -> Rows:
        tables, folds = zip(*[part.read() for part in self.parts], strict=True)
        table, inputs = np.vstack(tables), len(self.names)
        problem = Problem(table[:, :inputs].copy(), table[:, inputs].copy())
        return Rows(problem, self.names, fold=np.concatenate(folds))

    def identity(self) -> object:
        return [len(self.names), [list(astuple(part)[1:]) for part in self.parts]]


def _real_sets() -> dict[str, Source]:
    parts: dict[str, list[Part]] = {}
    for row in bundled_rows(_FILES.stem):
        numbers = [int(row[key]) for key in ("fold", "header_rows", "training_rows")]
        parts.setdefault(row["dataset"], []).append(Part(row["url"], row["sha256"], *numbers))
    return {
        row["name"]: RealSet(tuple(row["inputs"].split()), tuple(parts[row["files"]]))
        for row in bundled_rows("real_sets")
    }


REAL_SETS = _real_sets()
