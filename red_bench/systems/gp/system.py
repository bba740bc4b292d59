"""The compiled engine as a system."""

from dataclasses import replace

import numpy as np

from red_bench import __version__
from red_bench.expr import Expr
from red_bench.problem import Problem
from red_bench.systems.gp.settings import GPSettings


class GPLearn(GPSettings):
    """gplearn's genetic programming, draw for draw, in our compiled engine."""

    def version(self) -> str:
        return f"red-bench {__version__} engine, after gplearn 0.4.3"

    def warm_up(self) -> None:
        replace(self, population_size=1, generations=1).fit(Problem(np.ones((2, 1)), np.ones(2)), 0)

    def fit(self, problem: Problem, seed: int) -> Expr:
        from red_bench.systems.gp.engine import evolve

        return evolve(self, problem, seed)
