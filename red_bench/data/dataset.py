"""What a benchmark data set is, and how its rows are split."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from red_bench.data.formula import Formula
from red_bench.problem import Array, Problem


@dataclass(frozen=True)
class Rows:
    """A data set's rows, with what is known about them."""

    problem: Problem
    names: tuple[str, ...]
    truth: Formula | None = None
    #: Each row's published fold; -1 for a row that is never a test row.
    fold: Array | None = None


class Source(ABC):
    """Where a data set's rows come from. Cheap to make; the work is in `load`."""

    #: The number of published folds, if there are any.
    folds: int = 0

    @abstractmethod
    def load(self, rows: int, rng: np.random.Generator) -> Rows:
        """A formula's `rows` fresh rows, or all rows of a table, in file order."""

    @abstractmethod
    def identity(self) -> object:
        """A JSON value that changes whenever the data does."""
