"""Sieve as a system."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from red_bench.expr import Expr
from red_bench.problem import Array, Problem
from red_bench.systems.base import System
from red_bench.systems.sieve.vocabulary import check_operators

if TYPE_CHECKING:
    from red_bench.systems.sieve.bank import Bank


class Sieve(System):
    """Sifts thousands of candidate terms by linear algebra, and answers in milliseconds."""

    #: The operators that equations may use; None allows all.
    operators: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        check_operators(self.operators)

    def warm_up(self) -> None:
        X = np.linspace(1, 2, 12)[:, None]
        self.fit(Problem(X, 1 + X[:, 0] + np.sin(X[:, 0])), 0)

    def fit(self, problem: Problem, seed: int) -> Expr:
        return self.alternatives(problem, seed)[0]

    def alternatives(self, problem: Problem, seed: int) -> list[Expr]:
        """The search draws nothing at random, so the seed has no effect."""
        from red_bench.systems.sieve.search import search

        return search(problem, self.operators)

    def bank(self, X: Array, columns: Sequence[int], level: int) -> "Bank":
        """Its candidate terms, for a method that tries them inside an equation."""
        from red_bench.systems.sieve.bank import bank_for

        return bank_for(X, columns, level, self.operators)
