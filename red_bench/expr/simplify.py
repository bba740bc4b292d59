"""Simplification in about linear time: fold constants, collect like terms, merge powers.

Nothing is multiplied out, so nothing can blow up. Where the input is defined the result has the
same value, up to rounding; it may be defined in more places (`x/x` becomes 1).
"""

import math
from fractions import Fraction
from functools import reduce

import numpy as np

from red_bench.expr.evaluate import evaluate
from red_bench.expr.tree import Call, Const, Expr, fold, operator_count, total

#: A product, as bases with their exponents. Two that differ only in order are equal.
Factors = dict[Expr, float]
#: A sum, as products with their coefficients, each under a key that ignores the factors' order.
Terms = dict[frozenset[tuple[Expr, float]], tuple[float, Factors]]

_PI = Const(math.pi)
_UNDOES = {("log", "exp"), ("exp", "log"), ("sin", "arcsin"), ("cos", "arccos"), ("tan", "arctan")}
_NO_ROWS = np.empty((1, 0))


def _term(coefficient: float, factors: Factors) -> Terms:
    if not math.isfinite(coefficient):
        raise OverflowError
    factors = {base: power for base, power in factors.items() if power}
    return {frozenset(factors.items()): (coefficient, factors)} if coefficient else {}


def _product(terms: Terms) -> tuple[float, Factors]:
    """The sum as one product; a sum of several terms is a single factor."""
    if len(terms) > 1:
        return 1.0, {_build(terms): 1.0}
    return next(iter(terms.values()), (0.0, {}))


def _number(terms: Terms) -> float | None:
    if len(terms) > 1:
        return None
    coefficient, factors = _product(terms)
    return coefficient * math.pi ** factors.get(_PI, 0) if set(factors) <= {_PI} else None


def _add(left: Terms, right: Terms, sign: float) -> Terms:
    for key, (coefficient, factors) in right.items():
        before, factors = left.get(key, (0.0, factors))
        left |= _term(before + sign * coefficient, factors)
        if before + sign * coefficient == 0:
            left.pop(key, None)
    return left


def _multiply(left: Terms, right: Terms, sign: float) -> Terms:
    (a, first), (b, second) = _product(left), _product(right)
    merged = first | {base: first.get(base, 0) + sign * power for base, power in second.items()}
    return _term(a * b if sign > 0 else a / b, merged)


def _power(base: Terms, exponent: float) -> Terms:
    coefficient, factors = _product(base)
    if exponent.is_integer():
        return _term(coefficient**exponent, {b: power * exponent for b, power in factors.items()})
    return _term(1.0, {_build(base): exponent})


def _leaf(leaf: Expr) -> Terms:
    if isinstance(leaf, Const) and leaf != _PI:
        return _term(float(leaf.value), {})
    return _term(1.0, {leaf: 1.0})


def _branch(node: Call, args: list[Terms]) -> Terms:
    op = node.op
    if op in ("add", "sub"):
        return _add(args[0], args[1], 1.0 if op == "add" else -1.0)
    if op == "neg":
        return _add({}, args[0], -1.0)
    if op in ("mul", "div"):
        return _multiply(args[0], args[1], 1.0 if op == "mul" else -1.0)
    numbers = [_number(arg) for arg in args]
    if None not in numbers and not (op == "pow" and _product(args[0])[1]):
        constant = Call(op, tuple(Const(n) for n in numbers if n is not None))
        return _term(float(evaluate(constant, _NO_ROWS)[0]), {})
    if op == "sqrt":
        return _power(args[0], 0.5)
    if op == "pow" and numbers[1] is not None:
        return _power(args[0], numbers[1])
    built = tuple(_build(arg) for arg in args)
    if isinstance(inner := built[0], Call):
        if (op, inner.op) in _UNDOES:
            return fold(inner.args[0], _leaf, _branch)
        if op == inner.op == "abs":
            return args[0]
    return _leaf(Call(op, built))


def _fraction(value: float) -> tuple[float, float]:
    """A number as numerator and denominator: 2/3 where that is exact and its decimals are long."""
    ratio = Fraction(value).limit_denominator(100)
    if len(repr(value)) > 12 and abs(ratio) < 100 and ratio.numerator / ratio.denominator == value:
        return float(ratio.numerator), float(ratio.denominator)
    return value, 1.0


def _build_product(coefficient: float, factors: Factors) -> Expr:
    def side(number: float, sign: int) -> list[Expr]:
        parts: list[Expr] = [] if number == 1 else [Const(number)]
        for base, power in sorted(factors.items(), key=lambda item: item[0] != _PI):
            if (power := power * sign) > 0:
                root = Call("sqrt", (base,))
                parts.append(base if power == 1 else root if power == 0.5 else base**power)
        return parts

    top, bottom = _fraction(coefficient) if factors else (coefficient, 1.0)
    above, below = side(top, 1) or [Const(1.0)], side(bottom, -1)
    if top == -1 and len(above) > 1:
        above[:2] = [-above[1]]
    product = reduce(lambda a, b: a * b, above)
    return product / reduce(lambda a, b: a * b, below) if below else product


def _build(terms: Terms) -> Expr:
    parts = list(terms.values())
    if not parts:
        return Const(0.0)
    # Start with a positive term, so that every minus is a subtraction.
    first = parts.pop(next((i for i, (c, _) in enumerate(parts) if c > 0), 0))
    signed = [_build_product(*first)]
    for coefficient, factors in parts:
        size = _build_product(abs(coefficient), factors)
        signed.append(size if coefficient > 0 else Call("neg", (size,)))
    return total(
        signed, lambda a, b: a - b.args[0] if isinstance(b, Call) and b.op == "neg" else a + b
    )


def canonical(expr: Expr) -> Expr:
    """The tree as a sum of products, even if that is no shorter. Unchanged if a constant overflows."""
    try:
        return _build(fold(expr, _leaf, _branch))
    except (OverflowError, ZeroDivisionError):
        return expr


def simplify(expr: Expr) -> Expr:
    """An equal tree with fewer operators, or else the same tree."""
    return min(expr, canonical(expr), key=operator_count)
