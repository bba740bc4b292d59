"""A true formula with the ranges of its variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from red_bench.errors import UserError
from red_bench.expr import Expr, evaluate, parse
from red_bench.problem import Array, Problem

_MOST_DRAWS = 200  # times the rows asked for


@dataclass(frozen=True)
class Formula:
    expr: Expr
    names: tuple[str, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]

    @classmethod
    def parse(cls, formula: str, ranges: Mapping[str, Sequence[float]]) -> "Formula":
        """From text and each variable's (low, high), in column order."""
        low, high = zip(*[map(float, pair) for pair in ranges.values()], strict=True)
        return cls(parse(formula, list(ranges)), tuple(ranges), low, high)

    def draw(self, rows: int, rng: np.random.Generator) -> Array:
        """Uniform points in the ranges. The formula may be undefined on some."""
        return rng.uniform(self.low, self.high, (rows, len(self.names)))

    def sample(self, rows: int, rng: np.random.Generator) -> Problem:
        """Uniform rows without noise. Those on which the formula is undefined are redrawn."""
        found = Problem(np.empty((0, len(self.names))), np.empty(0))
        for _ in range(_MOST_DRAWS):
            X = self.draw(rows, rng)
            y = evaluate(self.expr, X)
            found = found.join(Problem(X, y).take(np.isfinite(y)))
            if len(found) >= rows:
                return found.take(slice(rows))
        raise UserError("the formula is undefined on nearly all of its variables' ranges")
