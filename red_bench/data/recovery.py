"""Whether an equation is the true formula, rather than a close fit to it."""

import math
from functools import lru_cache

import numpy as np

from red_bench.data.formula import Formula
from red_bench.expr import Const, Expr, Var, evaluate, nodes, replace
from red_bench.expr.tree import map_leaves
from red_bench.problem import Array, Problem

_POINTS = 400
_REACH = 4.0  # how far beyond the sampled ranges the formulas are compared
_ROUNDING = 1e-5  # covers several constants that are each rounded to 6 digits


def _outside(truth: Formula, rng: np.random.Generator) -> Array:
    """Points in much wider ranges. A variable of one sign keeps it."""
    low, high = np.array(truth.low), np.array(truth.high)
    width = high - low
    wide_low = np.where(low >= 0, low / _REACH, low - (_REACH - 1) * width)
    wide_high = np.where(high <= 0, high / _REACH, high + (_REACH - 1) * width)
    return rng.uniform(wide_low, wide_high, (_POINTS, len(low)))


def _slack(truth: Formula, X: Array, y: Array) -> Array:
    """How far the true formula moves on each row when its leaves change in the sixth digit."""
    slack = _ROUNDING * np.abs(y)
    for path, node in nodes(truth.expr):
        if isinstance(node, Const | Var):
            moved = np.abs(evaluate(replace(truth.expr, path, node * (1 + _ROUNDING)), X) - y)
            slack += np.where(np.isfinite(moved), moved, 0)
    return slack


@lru_cache(maxsize=512)
def _probes(truth: Formula) -> tuple[Array, Array, Array]:
    """Points, first inside the ranges and then outside, with the truth and its tolerance there."""
    rng = np.random.default_rng(0)
    inside = truth.sample(_POINTS, rng)
    X = np.vstack([inside.X, _outside(truth, rng)])
    y = evaluate(truth.expr, X)
    X, y = X[np.isfinite(y)], y[np.isfinite(y)]
    with np.errstate(all="ignore"):
        return X, y, _slack(truth, X, y) + 1e-9 * np.median(np.abs(inside.y))


def agrees(expr: Expr, truth: Formula) -> bool:
    """Whether the two agree to rounding error on fresh points, inside and outside the ranges."""
    X, y, tolerance = _probes(truth)
    with np.errstate(all="ignore"):
        return bool(np.all(np.abs(evaluate(expr, X) - y) <= tolerance))


def recovered(expr: Expr, truth: Formula, *, noisy: bool = False) -> bool:
    """Whether `expr` is the true formula.

    An equation from noisy rows is judged by its form: its constants are refitted on clean rows,
    and none may come out idle, as that of a spare term does.
    """
    if not noisy:
        return agrees(expr, truth)
    from red_bench.expr.constants import fit_constants, free_constants

    clean = truth.sample(_POINTS, np.random.default_rng(1))
    refitted = fit_constants(expr, clean, evaluations=300)
    if not agrees(refitted, truth):
        return False
    paths = free_constants(refitted, clean.X)
    return not any(agrees(replace(refitted, path, Const(0.0)), truth) for path in paths)


def _three_digits(leaf: Const | Var) -> Expr:
    if isinstance(leaf, Var) or leaf.value == math.pi or float(leaf.value).is_integer():
        return leaf
    return Const(float(f"{round(leaf.value, 3):.3g}"))


def srbench_solution(expr: Expr, truth: Formula, test: Problem) -> bool:
    """SRBench's looser verdict, decided on points where SRBench uses SymPy.

    Test R² is above 0.5 and, with constants rounded to three digits, the equation differs from the
    formula by a constant term or a constant factor.
    """
    if not test.nmse(evaluate(expr, test.X)) < 0.5:
        return False
    X = _probes(truth)[0][:_POINTS]
    found, true = (evaluate(map_leaves(e, _three_digits), X) for e in (expr, truth.expr))
    with np.errstate(all="ignore"):
        ratio = (found / true)[true != 0]
        shifted = np.ptp(found - true) <= 1e-9 * np.ptp(true)
        return bool(shifted or (len(ratio) and np.ptp(ratio) < 1e-9 * abs(ratio[0])))
