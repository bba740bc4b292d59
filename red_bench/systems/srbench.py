"""An SRBench `regressor.py`, unchanged, as a system."""

import inspect
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Gt

from red_bench.expr import Expr, parse
from red_bench.problem import Problem
from red_bench.registry import load_file
from red_bench.systems.base import System

#: The names under which SRBench's estimators take a time limit.
_TIME_LIMITS = ("max_time", "timeout_in_seconds", "timeout", "stop_time", "time_limit")


def is_regressor(path: Path) -> bool:
    module = load_file(path)
    return hasattr(module, "est") and hasattr(module, "model")


@cache
def system_class(path: Path) -> type[System]:
    module = load_file(path)

    class SRBench(System):
        """An estimator `est` with a function `model` that prints it."""

        seconds: Annotated[int, Gt(0)] | None = None
        #: Passed to the estimator's `set_params`.
        params: dict[str, Any] | None = None

        def version(self) -> str:
            return f"{type(module.est).__name__} from {path.parent.name}/{path.name}"

        def warm_up(self) -> None:
            import pandas  # noqa: F401

        def fit(self, problem: Problem, seed: int) -> Expr:
            import pandas as pd
            from sklearn.base import clone

            est = clone(module.est, safe=False)
            if self.params:
                est.set_params(**self.params)
            if hasattr(est, "random_state"):
                est.random_state = seed
            limit = next((name for name in _TIME_LIMITS if hasattr(est, name)), None)
            if limit and self.seconds:
                setattr(est, limit, self.seconds)
            names = [f"x{i}" for i in range(problem.X.shape[1])]
            X = pd.DataFrame(problem.X, columns=names)
            wants_frame = getattr(module, "eval_kwargs", {}).get("use_dataframe", True)
            est.fit(X if wants_frame else problem.X, problem.y)
            takes_rows = "X" in inspect.signature(module.model).parameters
            printed = module.model(est, X) if takes_rows else module.model(est)
            spellings = {f"x_{i}": name for i, name in enumerate(names)} | {"E": "e"}
            known = {word: parse(name, names) for word, name in spellings.items()}
            return parse(str(printed), names, known.get)

    return SRBench
