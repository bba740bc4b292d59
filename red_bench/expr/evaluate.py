"""Values of a tree, and the values that a node should have had."""

from typing import Any

import numpy as np

from red_bench.expr.operators import OPERATORS
from red_bench.expr.tree import Call, Expr, Path, Var
from red_bench.problem import Array, Problem


def _values(expr: Expr, X: Array) -> Any:
    """A column of values, or one number for a tree without variables."""
    if isinstance(expr, Call):
        return OPERATORS[expr.op].function(*[_values(arg, X) for arg in expr.args])
    return X[:, expr.index] if isinstance(expr, Var) else np.float64(expr.value)


def evaluate(expr: Expr, X: Array) -> Array:
    """The tree's value on each row. An undefined value is NaN or infinite, never an exception."""
    with np.errstate(all="ignore"):
        values = _values(expr, np.asarray(X, dtype=np.float64))
    return values if np.ndim(values) and not isinstance(expr, Var) else np.full(len(X), values)


def mse(expr: Expr, problem: Problem) -> float:
    return problem.mse(evaluate(expr, problem.X))


def residual(expr: Expr, path: Path, X: Array, y: Array, *, unfold: bool = False) -> Array:
    """What the node at `path` must return, row by row, for the whole tree to give `y`.

    A row is NaN where no finite value does. All rows are NaN below `sin`, `cos`, `tan`, `abs` and
    `cosh`, unless `unfold` asks to invert these on the branch that their child is on now.
    """
    wanted = np.array(y, dtype=np.float64)
    with np.errstate(all="ignore"):
        steps = []
        for step in path:
            assert isinstance(expr, Call), "the path leads below a leaf"
            if OPERATORS[expr.op].folds and not unfold:
                return np.full(len(X), np.nan)
            steps.append((expr, step))
            expr = expr.args[step]

        # One pass up the path gives every node's children, so that none is evaluated twice.
        below, children = _values(expr, X), []
        for node, step in reversed(steps):
            args = [below if i == step else _values(arg, X) for i, arg in enumerate(node.args)]
            children.append(args)
            if len(children) < len(steps):
                below = OPERATORS[node.op].function(*args)

        # Zero times a value is NaN exactly where the value is not finite.
        for (node, step), args in zip(steps, reversed(children), strict=True):
            wanted = OPERATORS[node.op].inverses[step](wanted, *args)
            if node.op not in ("add", "sub", "neg"):
                wanted = wanted + 0 * (wanted + args[step - 1] if len(args) == 2 else wanted)
        return wanted + 0 * wanted
