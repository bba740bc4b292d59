"""The units in which a network sees a table, and the way back from them."""

from dataclasses import dataclass

import numpy as np

from red_bench.expr import Call, Const, Expr, Var, fold, substitute
from red_bench.problem import Array

_INPUT_SIZES, _TARGET_SIZES = (1e-2, 1e2), (1e-3, 1e4)  # of a column's median magnitude


@dataclass(frozen=True)
class Frame:
    """Columns, with the target last, become `(value - shift) / scale`.

    Both have the shape (..., 1, columns), so one frame can serve a batch of tables.
    """

    shift: Array
    scale: Array

    @classmethod
    def standard(cls, table: Array, centred: Array) -> "Frame":
        """Unit variance about 0 for the `centred` columns; unit root mean square for the rest."""
        peak = np.abs(table).max(-2, keepdims=True)
        peak[peak == 0] = 1
        small = table / peak  # whose squares cannot overflow
        mean = small.mean(-2, keepdims=True) * centred
        spread = np.sqrt(np.square(small - mean).mean(-2, keepdims=True))
        return cls(mean * peak, np.where(spread > 1e-14, spread, 1) * peak)

    @classmethod
    def moderate(cls, table: Array) -> "Frame":
        """No change, but for a power of ten on columns far from the sizes seen in training."""
        scale = np.ones((1, table.shape[1]))
        for i, column in enumerate(np.abs(table.T)):
            low, high = _TARGET_SIZES if i == table.shape[1] - 1 else _INPUT_SIZES
            typical = np.quantile(column[column > 0], 0.5, method="lower") if column.any() else 1
            if not low <= typical <= high:
                scale[0, i] = 10.0 ** max(np.floor(np.log10(typical)), -307)
        return cls(0 * scale, scale)

    @staticmethod
    def target(table: Array) -> Array:
        """Marks the target among the columns."""
        return np.arange(table.shape[-1]) == table.shape[-1] - 1

    def where(self, columns: Array, other: "Frame") -> "Frame":
        """This frame for the columns marked, and the other for the rest."""
        return Frame(
            np.where(columns, self.shift, other.shift), np.where(columns, self.scale, other.scale)
        )

    def apply(self, table: Array) -> Array:
        with np.errstate(over="ignore"):
            return table / self.scale - self.shift / self.scale

    def restore(self, expr: Expr, columns: Array) -> Expr:
        """An equation found in this frame, in the original units and `columns`."""
        inputs: list[Expr] = []
        for column, shift, scale in zip(columns, self.shift[0], self.scale[0], strict=False):
            scaled = Var(int(column)) if scale == 1 else 1 / scale * Var(int(column))
            inputs.append(scaled - shift / scale if shift else scaled)
        expr, shift, scale = substitute(expr, inputs), self.shift[0, -1], self.scale[0, -1]
        if self.shift.any():  # so that the shifts merge with the equation's own constants
            expr = fold(expr, lambda leaf: leaf, _multiplied_out)
        expr = expr if scale == 1 else _times(float(scale), expr)
        return expr + shift if shift else expr


def _multiplied_out(node: Call, args: list[Expr]) -> Expr:
    if node.op == "mul" and isinstance(args[0], Const):
        return _times(args[0].value, args[1])
    return Call(node.op, tuple(args))


def _times(factor: float, expr: Expr) -> Expr:
    """The product, term by term, so that the factor can merge with the terms' own constants."""
    if isinstance(expr, Call) and expr.op in ("add", "sub"):
        return Call(expr.op, tuple(_times(factor, term) for term in expr.args))
    return Const(factor) * expr


def strongest_columns(X: Array, y: Array, count: int) -> Array:
    """The `count` columns most correlated with `y`, in their own order."""
    if X.shape[1] <= count:
        return np.arange(X.shape[1])
    table = np.column_stack([X, y])
    table = Frame.standard(table, np.array(True)).apply(table)
    return np.sort(np.argsort(-np.abs(table[:, -1] @ table[:, :-1]), kind="stable")[:count])
