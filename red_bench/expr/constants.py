"""Fitting the constants of a tree.

A skeleton is a tree whose variables from `columns` up stand for parameters. `lift` makes one from
a tree, `Tape` fits it and `bind` makes a tree again. `fit_constants` does all three.
"""

from collections.abc import Collection, Sequence

import numpy as np

from red_bench.expr.evaluate import evaluate
from red_bench.expr.kernels import SLOPE_CODES
from red_bench.expr.least_squares import BLOCK, Program, minimise, sweep
from red_bench.expr.operators import CODES
from red_bench.expr.tree import Call, Const, Expr, Path, Var, map_leaves, nodes
from red_bench.problem import Array, Problem


def free_constants(expr: Expr, X: Array) -> list[Path]:
    """The paths of all constants, except those in the exponent of a base that is ever negative."""
    pinned: list[Path] = []
    free = []
    for path, node in nodes(expr):
        if isinstance(node, Const) and not any(path[: len(p)] == p for p in pinned):
            free.append(path)
        elif isinstance(node, Call) and node.op in ("pow", "ppow"):
            pinned += [(*path, 1)] if (evaluate(node.args[0], X) < 0).any() else []
    return free


def lift(expr: Expr, columns: int, free: Sequence[Path]) -> tuple[Expr, Array]:
    """The skeleton with one parameter for each constant in `free`, and their present values."""
    order = {path: i for i, path in enumerate(free)}
    values = np.empty(len(free))

    def visit(node: Expr, path: Path) -> Expr:
        if isinstance(node, Call):
            return Call(node.op, tuple([visit(a, (*path, i)) for i, a in enumerate(node.args)]))
        if isinstance(node, Const) and path in order:
            values[order[path]] = node.value
            return Var(columns + order[path])
        return node

    return visit(expr, ()), values


def bind(skeleton: Expr, columns: int, values: Sequence[float] | Array) -> Expr:
    """The tree with `values` in place of the parameters."""

    def change(leaf: Const | Var) -> Expr:
        is_parameter = isinstance(leaf, Var) and leaf.index >= columns
        return Const(float(values[leaf.index - columns])) if is_parameter else leaf  # type: ignore[union-attr]

    return map_leaves(skeleton, change)


class Tape:
    """A skeleton with `count` parameters, flattened once to be fitted many times."""

    def __init__(self, skeleton: Expr, columns: int, count: int):
        inputs: dict[int, int] = {}
        numbers: dict[float, int] = {}
        for _, node in nodes(skeleton):
            if isinstance(node, Const):
                numbers.setdefault(node.value, len(numbers))
            elif isinstance(node, Var) and node.index < columns:
                inputs.setdefault(node.index, len(inputs))
        first_number = len(inputs) + count
        first_step = first_number + len(numbers)
        varying = set(range(len(inputs), first_number))
        steps: dict[tuple[int, int, int], int] = {}
        backward = []

        def emit(op: str, *args: int) -> int:
            key = (CODES[op], args[0], args[-1])
            if key not in steps:
                out = steps[key] = first_step + len(steps)
                for child, slot in enumerate(args):
                    if slot in varying:
                        varying.add(out)
                        backward.append((SLOPE_CODES[op, child], args[0], args[-1], out, slot))
            return steps[key]

        def visit(node: Expr) -> int:
            if isinstance(node, Const):
                return first_number + numbers[node.value]
            if isinstance(node, Var):
                return inputs.get(node.index, len(inputs) + node.index - columns)
            exponent = node.args[-1]
            if node.op == "pow" and isinstance(exponent, Const) and exponent.value in (2, 3, 4):
                result = base = visit(node.args[0])  # many times faster than a general power
                for _ in range(int(exponent.value) - 1):
                    result = emit("mul", result, base)
                return result
            return emit(node.op, *[visit(arg) for arg in node.args])

        result = visit(skeleton)
        self._program = Program(
            np.array(list(inputs), dtype=np.int64),
            np.array(list(numbers), dtype=np.float64),
            np.array([(*key, out) for key, out in steps.items()], dtype=np.int64).reshape(-1, 4),
            np.array(backward[::-1], dtype=np.int64).reshape(-1, 5),
            result,
        )
        self._work = np.empty((3, first_step + len(steps), BLOCK))

    def fit(
        self,
        problem: Problem,
        start: Sequence[float] | Array,
        evaluations: int = 100,
        tolerance: float = 1e-10,
    ) -> tuple[Array, float]:
        """The parameters that Levenberg-Marquardt reaches from `start`, and their MSE."""
        values = np.array(start, dtype=np.float64)
        rows = _rows(problem)
        return values, minimise(self._program, *rows, values, self._work, evaluations, tolerance)

    def curvature(self, problem: Problem, values: Sequence[float] | Array) -> Array:
        """The weighted mean over rows of JᵀJ, where J holds the derivatives by the parameters."""
        at = np.array(values, dtype=np.float64)
        normal = np.empty((len(at) + 1, len(at)))
        if sweep(self._program, *_rows(problem), at, self._work, normal, np.inf) == np.inf:
            normal[:] = np.nan
        return normal[:-1] + np.tril(normal[:-1], -1).T


def _rows(problem: Problem) -> tuple[Array, Array, Array]:
    """X, y and row scales whose squares sum to 1, in the one layout that is compiled."""
    if problem.weights is None:
        scale = np.full(len(problem), len(problem) ** -0.5)
    else:
        scale = np.sqrt(problem.weights / problem.weights.sum())
    X, y = (np.ascontiguousarray(a, dtype=np.float64) for a in (problem.X, problem.y))
    return X if X.flags.writeable else X.copy(), y if y.flags.writeable else y.copy(), scale


def fit_constants(
    expr: Expr, problem: Problem, free: Collection[Path] | None = None, evaluations: int = 100
) -> Expr:
    """The tree with its constants (or those in `free`) fitted. The error never rises."""
    columns = problem.X.shape[1]
    paths = free_constants(expr, problem.X) if free is None else list(free)
    if not paths:
        return expr
    skeleton, start = lift(expr, columns, paths)
    values, _ = Tape(skeleton, columns, len(paths)).fit(problem, start, evaluations)
    return bind(skeleton, columns, values)


def warm_up() -> None:
    """Compile the kernels, or load them from the cache."""
    fit_constants(2 * Var(0), Problem(np.ones((2, 1)), np.ones(2)))
