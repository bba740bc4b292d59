"""Making an equation pleasant to read without changing its error."""

import math
from collections import Counter
from collections.abc import Sequence

from red_bench.expr import Call, Const, Expr, fold, mse, nodes
from red_bench.expr.parse import SYMBOLS
from red_bench.expr.tree import map_leaves, outline
from red_bench.methods import Step
from red_bench.problem import Problem

_OPPOSITE = {"add": "sub", "sub": "add"}


def _round(value: float, digits: int) -> float:
    return value if abs(value) == math.pi else float(f"{value:.{digits}g}")


def rounded(expr: Expr, digits: int) -> Expr:
    """The tree that its text with so many digits stands for."""
    return map_leaves(expr, lambda n: Const(_round(n.value, digits)) if isinstance(n, Const) else n)


def short_decimal(value: float, error: float) -> float:
    """The value's shortest form within 3 errors whose last digit is 300 errors wide, if any."""
    for digits in range(1, 9):
        short = _round(value, digits)
        if short and abs(short - value) < 3 * error:
            step = 10.0 ** (math.floor(math.log10(abs(short))) + 1 - digits)
            return short if step > 300 * error else value
    return value


def digits_needed(expr: Expr, problem: Problem, floor: float) -> int:
    """The fewest digits, from 4, that show typed numbers in full and keep the error to 0.1%."""
    error = mse(expr, problem)
    values = [node.value for _, node in nodes(expr) if isinstance(node, Const)]
    typed = [value for value in values if _round(value, 12) == value]
    for digits in range(4, 17):
        if all(_round(value, digits) == value for value in typed):
            gap = abs(mse(rounded(expr, digits), problem) - error)
            if error == math.inf or gap <= 1e-3 * error + floor:
                return digits
    return 17


def with_tidy_signs(expr: Expr) -> Expr:
    """`a - 2*x` for `a + -2*x`, which a fit may leave. Every node stays at its path."""

    def positive(term: Expr) -> Expr | None:
        if isinstance(term, Const) and term.value < 0:
            return -term
        if (
            isinstance(term, Call)
            and term.op in ("mul", "div")
            and (lead := positive(term.args[0]))
        ):
            return Call(term.op, (lead, term.args[1]))
        return None

    def branch(node: Call, args: list[Expr]) -> Expr:
        if node.op in _OPPOSITE and (term := positive(args[1])):
            return Call(_OPPOSITE[node.op], (args[0], term))
        return Call(node.op, tuple(args))

    return fold(expr, lambda leaf: leaf, branch)


def _narrowed(step: Step) -> Step:
    """The step about the smallest part whose form changed. Constants around it may have moved."""
    before, after = step.before, step.after
    while isinstance(before, Call) and isinstance(after, Call) and before.op == after.op:
        pairs = zip(before.args, after.args, strict=True)
        if len(changed := [(a, b) for a, b in pairs if outline(a) != outline(b)]) != 1:
            break
        before, after = changed[0]
    return Step(before, after, step.how)


def _functions(expr: Expr) -> Counter[str]:
    ops = (node.op for _, node in nodes(expr) if isinstance(node, Call))
    return Counter(op for op in ops if op not in SYMBOLS and op != "neg")


def told(steps: Sequence[Step], answer: Expr) -> tuple[Step, ...]:
    """The steps without detours: two in a row on the same part are one.

    There are none if the last one leaves a function that the answer lacks, as one is then missing.
    """
    if steps and _functions(steps[-1].after) - _functions(answer):
        return ()
    joined: list[Step] = []
    for step in steps:
        if joined and outline(joined[-1].after) == outline(step.before):
            last = joined.pop()
            step = Step(last.before, step.after, step.how if last.how == "refit" else last.how)
        joined.append(step)
    return tuple(_narrowed(step) for step in joined if step.before != step.after)
