"""`refine` as a scikit-learn regressor."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from red_bench.data.tables import Dataset
from red_bench.errors import UserError, unknown
from red_bench.expr import evaluate
from red_bench.problem import Array, Problem
from red_bench.refine.core import refine
from red_bench.refine.exports import to_latex, to_sympy
from red_bench.refine.request import MIN_ROWS, Options, prepare_rows
from red_bench.refine.saved import to_json
from red_bench.refine.wording import terminal


class REDRegressor(RegressorMixin, BaseEstimator):
    """Finds a short equation for the target, or improves the one that it is given.

    Parameters
    ----------
    equation : str, optional
        A start, in the DataFrame's column names or in `x0`, `x1`... Other names are unknowns.
    system, method : str
        Names that `red-bench list` shows.
    only : {"refit", "score"}, optional
        Keep the equation's form and fit its constants, or change nothing.
    guesses : dict, optional
        First values of unknowns, by name.
    fixed : sequence of str
        Parts of the equation that must stay as they are.
    operators : sequence of str, optional
        The operators that the search may use, such as `["+", "*", "exp"]`.
    effort : float
        How much work the search may do, as a multiple of the usual amount.
    max_time : float
        Seconds after which the search stops. A result that it cuts short depends on the machine.
    random_state : int, RandomState or None
        None means 0, as on the command line.
    n_jobs : int, optional
        Queries at once.

    Attributes
    ----------
    equation_ : str
        The equation in the input's names.
    answer_ : red_bench.refine.answer.Answer
        Errors, constants with standard errors, alternatives and steps.
    """

    def __init__(
        self,
        equation: str | None = None,
        system: str = "sieve",
        *,
        method: str = "red-plus",
        only: str | None = None,
        guesses: Mapping[str, float] | None = None,
        fixed: Sequence[str] = (),
        operators: Sequence[str] | None = None,
        effort: float = 1.0,
        max_time: float = 60.0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ):
        self.equation = equation
        self.system = system
        self.method = method
        self.only = only
        self.guesses = guesses
        self.fixed = fixed
        self.operators = operators
        self.effort = effort
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "REDRegressor":
        """`sample_weight` multiplies each squared error; for uncertainties, pass `sigma**-2`."""
        target = getattr(y, "name", None)
        X, y = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=MIN_ROWS
        )
        weights = _weights(sample_weight, len(y))
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])])
        rows = _merged(Problem(X, y.astype(np.float64), weights))
        data = Dataset(rows, tuple(map(str, names)), target if isinstance(target, str) else "y")
        self.answer_ = refine(prepare_rows(data, self._options()))
        self.equation_ = self.answer_.equation
        if self.answer_.stopped == "interrupted":
            raise KeyboardInterrupt  # fitted as far as it got, but a grid search must stop too
        return self

    def predict(self, X: Any) -> Array:
        """The equation's values; NaN or infinite where it is undefined."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return evaluate(self.answer_.best.expr, X)

    def sympy(self) -> Any:
        """The equation as a SymPy expression, with a plain symbol for each column."""
        check_is_fitted(self)
        return to_sympy(self.answer_.best.expr, self.answer_.names)

    def latex(self) -> str:
        check_is_fitted(self)
        return to_latex(self.answer_)

    def summary(self) -> str:
        """What `red-bench refine` prints."""
        check_is_fitted(self)
        return terminal(self.answer_)

    def to_json(self) -> str:
        """The saved model, which `red-bench predict` reads."""
        check_is_fitted(self)
        return to_json(self.answer_)

    def _options(self) -> Options:
        seed, task = self.random_state, self.only or "search"
        if self.only not in (None, "refit", "score"):
            raise UserError(unknown("value of only", str(self.only), ["refit", "score"]))
        if seed is not None and not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        return Options(
            equation=self.equation,
            guesses=self.guesses or {},
            fixed=[self.fixed] if isinstance(self.fixed, str) else self.fixed,
            task=task,  # type: ignore[arg-type]
            operators=self.operators,
            system=self.system,
            method=self.method,
            effort=self.effort,
            seconds=self.max_time,
            seed=int(seed or 0),
            jobs=effective_n_jobs(self.n_jobs),
        )


def _weights(given: Any, rows: int) -> Array:
    if given is None or np.isscalar(given):
        given = np.full(rows, 1.0 if given is None else given)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise UserError(f"sample_weight has shape {weights.shape}, but there are {rows} rows")
    if weights.min() < 0 or not weights.any():
        raise UserError("sample weights must not be negative, nor all zero")
    return weights


def _merged(rows: Problem) -> Problem:
    """Identical rows as one with their summed weight: a weight of 2 is the row given twice."""
    assert rows.weights is not None
    rows = rows.take(rows.weights > 0)
    distinct, kind = np.unique(np.column_stack([rows.X, rows.y]), axis=0, return_inverse=True)
    if len(distinct) < MIN_ROWS:
        return rows
    weights = np.bincount(kind, rows.weights)
    return Problem(distinct[:, :-1], distinct[:, -1], weights if np.ptp(weights) else None)
