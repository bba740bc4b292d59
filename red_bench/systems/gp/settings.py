"""The settings that the library and the engine share."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from annotated_types import Ge, Gt, Interval, MinLen

from red_bench.errors import UserError
from red_bench.problem import Array, Problem
from red_bench.systems.base import System

#: gplearn's name of each function, in the RED paper's order, and its row in the operator table.
FUNCTIONS = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "div": "pdiv",
    "sqrt": "psqrt",
    "log": "plog",
    "abs": "abs",
    "neg": "neg",
    "inv": "pinv",
    "sin": "sin",
    "cos": "cos",
    "tan": "tan",
    "pow": "ppow",
}
if TYPE_CHECKING:
    Function = str
else:
    Function = Literal[tuple(FUNCTIONS)]
Chance = Annotated[float, Interval(ge=0, le=1)]
Depth = Annotated[int, Interval(ge=1, le=16)]
_CHANCES = ("p_crossover", "p_subtree_mutation", "p_hoist_mutation", "p_point_mutation")


class GPSettings(System):
    """Parameters of gplearn's `SymbolicRegressor`, by its names, with the RED paper's values."""

    family = "gplearn"
    hyper: ClassVar[tuple[dict[str, Any], ...]] = (
        dict(zip(_CHANCES, (0.8, 0.05, 0.025, 0.05), strict=True)),
        dict(zip(_CHANCES, (0.7, 0.1, 0.05, 0.1), strict=True)),
    )

    population_size: Annotated[int, Interval(ge=1, le=10**7)] = 5000
    generations: Annotated[int, Ge(1)] = 10
    tournament_size: Annotated[int, Interval(ge=1, le=10**7)] = 20
    #: The mean absolute error at or below which the search stops.
    stopping_criteria: Annotated[float, Ge(0)] = 0.0
    const_range: tuple[float, float] = (-1.0, 1.0)
    init_depth: tuple[Depth, Depth] = (2, 6)
    function_set: Annotated[tuple[Function, ...], MinLen(1)] = tuple(FUNCTIONS)
    #: What each node adds to a program's error in tournaments.
    parsimony_coefficient: Annotated[float, Ge(0)] = 0.01
    p_crossover: Chance = 0.9
    p_subtree_mutation: Chance = 0.01
    p_hoist_mutation: Chance = 0.01
    p_point_mutation: Chance = 0.01
    p_point_replace: Chance = 0.05
    #: The share of the rows that each program is scored on.
    max_samples: Annotated[Chance, Gt(0)] = 0.9
    #: Ours. Left alone, the library lets a program whose error is NaN win every comparison.
    nan_wins: bool = False

    def __post_init__(self) -> None:
        if self.thresholds()[-1] > 1:
            raise UserError(f"{', '.join(_CHANCES)} must add up to at most 1")
        if self.init_depth[0] > self.init_depth[1]:
            raise UserError("init_depth must be the least depth, then the greatest")
        if not 0 <= self.const_range[1] - self.const_range[0] < np.inf:
            raise UserError("const_range must be two finite numbers, the lower one first")

    def thresholds(self) -> Array:
        """The running sum of the chances of crossover and of subtree, hoist and point mutation."""
        return np.cumsum([getattr(self, name) for name in _CHANCES], dtype=np.float64)

    def share(self, rows: int) -> float:
        """`max_samples`, or all rows where that share of them would be none."""
        return float(self.max_samples) if self.max_samples * rows >= 1 else 1.0


def weighted_rows(problem: Problem) -> tuple[Array, Array, Array | None]:
    """X, y and weights for absolute errors, without the rows that weigh nothing."""
    if problem.weights is None:
        return problem.X, problem.y, None
    counts = problem.weights > 0
    return problem.X[counts], problem.y[counts], np.sqrt(problem.weights[counts])
