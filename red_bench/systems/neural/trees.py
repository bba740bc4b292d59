"""Random trees, and one standard way to write each, so that a network has one answer to learn."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from random import Random

from red_bench.expr import Call, Const, Expr, Var
from red_bench.expr.simplify import canonical

_POWERS = {"inv": -1.0, "sqrt": 0.5} | {f"pow{n}": float(n) for n in range(2, 7)}


@dataclass(frozen=True)
class Grammar:
    """Relative weights of operators, and of how many a tree has."""

    binary: Mapping[str, float]
    unary: Mapping[str, float]
    #: Of 0, 1, 2... binary operators beyond those that it takes to join the variables.
    extra_binary: tuple[float, ...]
    #: Of 0, 1, 2... unary operators.
    unary_counts: tuple[float, ...]

    def tree(self, variables: int, random: Random) -> Expr:
        """A tree without constants in which each of the variables occurs."""
        extra, unary = (
            random.choices(range(len(weights)), weights)[0]
            for weights in (self.extra_binary, self.unary_counts)
        )
        leaves = [*range(variables), *random.choices(range(variables), k=extra)]
        random.shuffle(leaves)
        wrapped = random.choices(range(2 * len(leaves) - 1), k=unary)
        wraps = (wrapped.count(node) for node in range(2 * len(leaves)))
        return self._grow(leaves, wraps, random)

    def _grow(self, leaves: list[int], wraps: Iterator[int], random: Random) -> Expr:
        tree: Expr = Var(leaves[0])
        if len(leaves) > 1:
            cut = random.randrange(1, len(leaves))
            sides = [self._grow(side, wraps, random) for side in (leaves[:cut], leaves[cut:])]
            tree = Call(_choose(self.binary, random), tuple(sides))
        for _ in range(next(wraps)):
            op = _choose(self.unary, random)
            tree = tree ** _POWERS[op] if op in _POWERS else Call(op, (tree,))
        return tree


def _choose(weights: Mapping[str, float], random: Random) -> str:
    return random.choices(list(weights), list(weights.values()))[0]


def standard_form(expr: Expr, *, divide: bool = False) -> Expr:
    """The simplified tree as sorted sums of sorted products of powers, with constants first.

    A quotient has negative powers, and chains nest to the right. With `divide` it has divisions,
    and chains nest to the left with an added constant last, as they would be typed.
    """
    return _sum(canonical(expr), divide)[1]


#: A tree, after a key that orders it whatever its constants are.
_Keyed = tuple[str, Expr]


def _sum(expr: Expr, divide: bool) -> _Keyed:
    terms = [_product(term, sign, divide) for term, sign in _terms(expr, 1.0)]
    terms.sort(key=lambda term: term[0] or "~" * divide)
    return "+".join(key for key, _ in terms), _chain("add", [term for _, term in terms], divide)


def _terms(expr: Expr, sign: float) -> list[tuple[Expr, float]]:
    if isinstance(expr, Call) and expr.op in ("add", "sub"):
        left, right = expr.args
        return _terms(left, sign) + _terms(right, sign if expr.op == "add" else -sign)
    return [(expr, sign)]


def _factors(expr: Expr, power: float) -> list[tuple[Expr, float]]:
    match expr:
        case Call("mul" | "div" as op, (left, right)):
            return _factors(left, power) + _factors(right, power if op == "mul" else -power)
        case Call("neg", (inner,)):
            return [(Const(-1.0), 1.0), *_factors(inner, power)]
        case Call("sqrt", (base,)):
            return [(base, power / 2)]
        case Call("pow", (base, Const(exponent))):
            return [(base, power * exponent)]
    return [(expr, power)]


def _base(expr: Expr, divide: bool) -> _Keyed:
    if isinstance(expr, Var):
        return str(expr.index), expr
    if isinstance(expr, Call) and len(expr.args) == 1 and expr.op not in ("neg", "sqrt"):
        key, argument = _sum(expr.args[0], divide)
        return f"{key}({expr.op})", Call(expr.op, (argument,))
    if isinstance(expr, Call) and expr.op == "pow" and not isinstance(expr.args[1], Const):
        raise ArithmeticError("an exponent is no number")  # `canonical` met a division by zero
    key, inner = _sum(expr, divide)
    return key.lstrip("+") + ")", inner


def _product(expr: Expr, sign: float, divide: bool) -> _Keyed:
    factors = _factors(expr, 1.0)
    number = sign * math.prod(b.value**power for b, power in factors if isinstance(b, Const))
    powers = [(*_base(b, divide), power) for b, power in factors if not isinstance(b, Const)]
    powers.sort(key=lambda factor: factor[0])
    above: list[Expr] = [] if number == 1 else [Const(number)]
    below: list[Expr] = []
    for _, base, power in powers:
        side, power = (below, -power) if divide and power < 0 else (above, power)
        side.append(base if power == 1 else Call("sqrt", (base,)) if power == 0.5 else base**power)
    product = _chain("div", [_chain("mul", above or [Const(1.0)], divide), *below], True)
    return "*".join(f"{key}^{power:.0f}" for key, _, power in powers), product


def _chain(op: str, parts: list[Expr], leftward: bool) -> Expr:
    if leftward:
        return reduce(lambda a, b: Call(op, (a, b)), parts)
    return reduce(lambda b, a: Call(op, (a, b)), reversed(parts))
