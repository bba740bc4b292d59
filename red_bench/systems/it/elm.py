"""IT-ELM: many random terms, of which sparse regression keeps a few."""

from dataclasses import replace
from itertools import product
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Le, MinLen

from red_bench.expr import Const, Expr, mse
from red_bench.problem import Array, Problem
from red_bench.systems.it import terms as it
from red_bench.systems.it.base import ITSystem

Exponent = Annotated[int, Ge(-20), Le(20)]
FUNCTIONS = it.codes("id", "cos", "sqrt", "sin", "tan", "log1p", "tanh")
RANGES = ((-3, 3), (-2, 2), (-1, 1), (0, 2), (0, 3))
#: The published grid, as (interactions, range, max_variables).
GRID = tuple(product((500, 1000, 5000), RANGES, (3, 4, 5, 6)))


class Elm(ITSystem):
    """What both kinds of IT-ELM share; they differ in the path of sparse models."""

    lasso: ClassVar[bool]
    hyper = ({"interactions": 2000}, {"ranges": ((-2, 2), (-1, 1)), "max_variables": 5})

    #: How many vectors of exponents are drawn. Each gives one term for each function.
    interactions: Annotated[int, Ge(1), Le(100_000)] = 500
    #: The least and greatest exponent. The draws are shared equally between the ranges.
    ranges: Annotated[tuple[tuple[Exponent, Exponent], ...], MinLen(1)] = RANGES
    #: Whether to choose `interactions`, one range and `max_variables` from the published grid.
    grid: bool = False
    #: The most steps along a path of sparse models,
    steps: Annotated[int, Ge(1)] = 500
    #: and the most after the one with the least validation error.
    patience: Annotated[int, Ge(1)] = 60

    def search(self, problem: Problem, seed: int) -> Expr:
        from red_bench.systems.it import paths

        if self.grid:
            return self.best_of_grid(problem, seed).fit(problem, seed)
        terms = self.draw(problem.X, np.random.default_rng(seed))
        values, y = it.columns(terms, problem.X), problem.y - problem.y.mean()
        if self.safe:
            tame = it.tame(terms, values, problem.X)
            terms, values = terms[tame], values[tame]
        if not len(terms):
            return Const(float(problem.y.mean()))
        means, norms = it.standardise(values)
        kind, size = paths.Lars if self.lasso else paths.Pursuit, np.abs(y).max()
        limits = self.steps, self.patience, self.max_terms
        weights = paths.cross_validated(kind, values, y / size, *limits) * size
        kept = np.argsort(-np.abs(weights))[: np.count_nonzero(weights)]
        terms, weights = terms[kept], weights[kept] / norms[kept]
        model = it.Model(terms, weights, problem.y.mean() - weights @ means[kept])
        return (it.exact_fit(terms, problem) or model).expr()

    def draw(self, X: Array, rng: np.random.Generator) -> Array:
        """Random terms, the simplest first."""
        shape = self.interactions, X.shape[1]
        low, high = np.resize(np.sort(self.ranges), (self.interactions, 2)).T[:, :, None]
        exponents = rng.integers(low, high, shape, endpoint=True)
        lots = np.where(exponents, rng.random(shape), np.inf).argsort(axis=1).argsort(axis=1)
        exponents[lots >= self.max_variables] = 0
        spans_zero = (X.min(axis=0) < 0) & (X.max(axis=0) > 0)
        has_zero = (X == 0).any(axis=0) | (spans_zero & self.safe)
        exponents = it.distinct(np.where(has_zero, np.abs(exponents), exponents))
        exponents = exponents[exponents.any(axis=1)]
        terms = it.combine(exponents[np.abs(exponents).sum(1).argsort(kind="stable")], FUNCTIONS)
        return terms[it.reach(terms, X) < np.inf] if self.safe else terms

    def best_of_grid(self, problem: Problem, seed: int) -> "Elm":
        """The point of the grid with the best mean R² over three unshuffled folds."""
        rows = np.arange(len(problem))

        def error(system: Elm) -> float:
            errors = []
            for held in np.array_split(rows, 3):
                train, test = problem.take(np.delete(rows, held)), problem.take(held)
                errors.append(mse(system.fit(train, seed), test) / (test.variance() or 1.0))
            return sum(errors)

        points = [
            replace(self, grid=False, interactions=count, ranges=(ends,), max_variables=most)
            for count, ends, most in GRID
        ]
        return min(points, key=error)


class OmpElm(Elm):
    """IT-ELM: random terms, selected by orthogonal matching pursuit."""

    lasso = False


class LassoElm(Elm):
    """IT-ELM: random terms, selected by the Lasso."""

    lasso = True
