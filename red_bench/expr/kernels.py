"""The operator table, compiled, for use inside other kernels.

Both routines work on a table `values` with one row per slot and one column per data row, of which
the first `n` are in use. A unary operator ignores slot `b`.
"""

from collections.abc import Callable, Sequence
from typing import Any

from numba.extending import overload, register_jitable

from red_bench.compiled import kernel
from red_bench.expr.operators import OPERATORS, Operator, Rule, select
from red_bench.problem import Array

Loop = Callable[..., None]
_inline = register_jitable(error_model="numpy", _nrt=False, forceinline=True, no_cfunc_wrapper=True)


@overload(select, strict=False, jit_options={"forceinline": True})
def _select(condition: Any, yes: Any, no: Any) -> Any:
    return lambda condition, yes, no: yes if condition else no


def _value_loop(op: Operator) -> Loop:
    function = _inline(op.function)

    def unary(code: int, n: int, a: Array, b: Array, out: Array) -> None:
        for i in range(n):
            out[i] = function(a[i])

    def binary(code: int, n: int, a: Array, b: Array, out: Array) -> None:
        for i in range(n):
            out[i] = function(a[i], b[i])

    return _inline(unary if op.arity == 1 else binary)


def _slope_loop(op: Operator, partial: Rule) -> Loop:
    partial = _inline(partial)

    def unary(code: int, n: int, a: Array, b: Array, out: Array, up: Array, down: Array) -> None:
        for i in range(n):
            down[i] += up[i] * partial(out[i], a[i])

    def binary(code: int, n: int, a: Array, b: Array, out: Array, up: Array, down: Array) -> None:
        for i in range(n):
            down[i] += up[i] * partial(out[i], a[i], b[i])

    return _inline(unary if op.arity == 1 else binary)


def _switch(loops: Sequence[Loop], first: int = 0) -> Loop:
    """One function that runs `loops[code]`, found by bisection; numba cannot index functions."""
    if len(loops) == 1:
        return loops[0]
    half = len(loops) // 2
    low, high, middle = (
        _switch(loops[:half], first),
        _switch(loops[half:], first + half),
        first + half,
    )

    def choose(code: int, *args: Any) -> None:
        if code < middle:
            low(code, *args)
        else:
            high(code, *args)

    return _inline(choose)


_PARTIALS = [(op, child) for op in OPERATORS.values() for child in range(op.arity)]
#: The number of the derivative of an operator with respect to one child.
SLOPE_CODES = {(op.name, child): code for code, (op, child) in enumerate(_PARTIALS)}
_values = _switch([_value_loop(op) for op in OPERATORS.values()])
_slopes = _switch([_slope_loop(op, op.partials[child]) for op, child in _PARTIALS])


@kernel(_nrt=False)
def apply(code: int, values: Array, a: int, b: int, out: int, n: int) -> None:
    """Slot `out` becomes operator `code` (see `operators.CODES`) of slots `a` and `b`."""
    _values(code, n, values[a], values[b], values[out])


@kernel(_nrt=False)
def pull(
    code: int, values: Array, slopes: Array, a: int, b: int, out: int, to: int, n: int
) -> None:
    """One step of the chain rule: add the slope that flows from slot `out` to its child `to`."""
    _slopes(code, n, values[a], values[b], values[out], slopes[out], slopes[to])
