"""Levenberg-Marquardt for the search: bold at first, and quick to give up.

Most trials start where one Gauss-Newton step was predicted to gain much, so damping starts near
zero. Two devices follow the curved valleys that laws such as `c*x**n` have: coefficients can move
by ratios instead of differences, and a step that overshoots gets a second one to correct it.
"""

import numpy as np

from red_bench.compiled import kernel
from red_bench.expr import Call, Const, Expr, Var
from red_bench.expr.constants import Tape, bind
from red_bench.expr.least_squares import Program, _damped_step, sweep
from red_bench.problem import Array
from red_bench.systems.sieve.length import ROUND


@kernel(nogil=True)
def _descend(
    program: Program,
    X: Array,
    y: Array,
    scale: Array,
    at: Array,
    by_ratio: Array,
    work: Array,
    evaluations: int,
    tolerance: float,
    floor: float,
) -> tuple[float, int]:
    """Move `at` downhill, in place. Returns the sum of squares and the evaluations used."""
    count = len(at)
    matrices, vectors = np.empty((3, count + 1, count)), np.empty((2, count))
    normal, tried, lower = matrices[0], matrices[1], matrices[2]
    step, trial = vectors[0], vectors[1]
    best = sweep(program, X, y, scale, at, work, normal, np.inf)
    damping, ratios, slow, used = 1e-9, True, 0, 1
    while used < evaluations and floor < best < np.inf and slow < 3:
        if not _damped_step(normal, damping, lower, step) > 0.1 * tolerance * best:
            break
        for j in range(count):
            if ratios and by_ratio[j] and abs(step[j]) < 30 * abs(at[j]):
                trial[j] = at[j] * np.exp(step[j] / at[j])
            else:
                trial[j] = at[j] + step[j]
        squares = sweep(program, X, y, scale, trial, work, tried, np.inf)
        used += 1
        if best <= squares < np.inf:
            _damped_step(tried, max(100 * damping, 1e-4), lower, step)
            for j in range(count):
                trial[j] += step[j]
            squares = sweep(program, X, y, scale, trial, work, tried, best)
            used += 1
        if squares < best:
            slow = slow + 1 if best - squares < 10 * tolerance * best else 0
            best, normal, tried = squares, tried, normal
            damping = max(damping / 8, 1e-16)
            for j in range(count):
                at[j] = trial[j]
        else:
            damping, ratios = max(damping * 20, 1e-12), not ratios
    return best, used


class Model(Tape):
    """A tree whose constants, other than round ones, are parameters to be fitted."""

    def __init__(self, expr: Expr, columns: int, by_ratio: bool = True):
        values: list[float] = []
        curved: list[bool] = []

        def visit(node: Expr, coefficient: bool) -> Expr:
            if isinstance(node, Call):
                last = node.args[-1]
                if (
                    node.op == "pow"
                    and isinstance(last, Const)
                    and last.value % 1 == 0 != last.value
                ):
                    # A whole power stays whole, for it is defined for bases of either sign.
                    return Call("pow", (visit(node.args[0], False), last))
                coefficient = node.op in ("mul", "div", "neg") and (coefficient or _has_rate(node))
                return Call(node.op, tuple([visit(arg, coefficient) for arg in node.args]))
            if isinstance(node, Var) or abs(node.value) in ROUND:
                return node
            values.append(node.value)
            curved.append(coefficient and by_ratio)
            return Var(columns + len(values) - 1)

        self.skeleton, self.columns = visit(expr, False), columns
        self.values, self._curved = np.array(values, dtype=np.float64), np.array(curved, np.bool_)
        super().__init__(self.skeleton, columns, len(values))

    def descend(
        self, X: Array, y: Array, scale: Array, evaluations: int, tolerance: float, floor: float
    ) -> tuple[float, int]:
        """Improve the parameters. Returns the error and the evaluations used."""
        state = self.values, self._curved, self._work
        return _descend(self._program, X, y, scale, *state, evaluations, tolerance, floor)

    def tree(self) -> Expr:
        return bind(self.skeleton, self.columns, self.values)


def _has_rate(product: Expr) -> bool:
    """Whether a factor is an exponential or a real power, which trades off with the coefficient."""
    if not isinstance(product, Call):
        return False
    if product.op in ("mul", "div", "neg"):
        return any(map(_has_rate, product.args))
    last = product.args[-1]
    is_round = isinstance(last, Const) and abs(last.value) in ROUND
    return product.op == "exp" or (product.op == "pow" and not is_round)
