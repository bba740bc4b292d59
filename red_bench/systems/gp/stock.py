"""The gplearn library as a system."""

from dataclasses import asdict
from importlib import import_module, metadata
from typing import Any

import numpy as np

from red_bench.expr import OPERATORS, Expr
from red_bench.problem import Array, Problem
from red_bench.systems.gp.prefix import from_prefix
from red_bench.systems.gp.settings import FUNCTIONS, GPSettings, weighted_rows


class StockGPLearn(GPSettings):
    """Genetic programming by the gplearn library."""

    def version(self) -> str:
        return f"gplearn {metadata.version('gplearn')}"

    def warm_up(self) -> None:
        import_module("gplearn.genetic")

    def fit(self, problem: Problem, seed: int) -> Expr:
        return to_expr(self.regressor(problem, seed)._program)

    def regressor(self, problem: Problem, seed: int) -> Any:
        """The library's estimator, fitted."""
        from gplearn.fitness import make_fitness
        from gplearn.functions import make_function
        from gplearn.genetic import SymbolicRegressor

        X, y, weights = weighted_rows(problem)
        with np.errstate(all="ignore"):
            power = make_function(function=_power, name="pow", arity=2, wrap=False)
            options = asdict(self) | {
                "function_set": [power if name == "pow" else name for name in self.function_set],
                "max_samples": self.share(len(y)),
            }
            if not options.pop("nan_wins"):
                options["metric"] = make_fitness(
                    function=_error, greater_is_better=False, wrap=False
                )
            regressor = SymbolicRegressor(**options, low_memory=True, random_state=seed)
            return regressor.fit(X, y, sample_weight=weights)


def _power(base: Array, exponent: Array) -> Array:
    return OPERATORS["ppow"].function(base, exponent)


def _error(y: Array, predicted: Array, weights: Array) -> float:
    """The library's default metric, but infinite where that is NaN."""
    error = np.average(np.abs(predicted - y), weights=weights)
    return error if error < np.inf else np.inf


def to_expr(program: Any) -> Expr:
    """A program of the library as a tree. Its own text would round constants to three decimals."""
    return from_prefix(
        [
            node if isinstance(node, int | float) else FUNCTIONS[node.name]
            for node in program.program
        ]
    )
