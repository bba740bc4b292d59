"""Trees as gplearn lists them: in prefix order, a column as an int and a constant as a float."""

from collections.abc import Sequence

from red_bench.expr import OPERATORS, Call, Const, Expr, Var

Token = str | int | float


def from_prefix(tokens: Sequence[Token]) -> Expr:
    stack: list[Expr] = []
    for token in reversed(tokens):
        if isinstance(token, str):
            stack.append(Call(token, tuple([stack.pop() for _ in range(OPERATORS[token].arity)])))
        else:
            stack.append(Const(float(token)) if isinstance(token, float) else Var(int(token)))
    return stack.pop()


def to_prefix(expr: Expr) -> list[Token]:
    tokens: list[Token] = []
    stack = [expr]
    while stack:
        node = stack.pop()
        if isinstance(node, Call):
            tokens.append(node.op)
            stack.extend(reversed(node.args))
        else:
            tokens.append(int(node.index) if isinstance(node, Var) else float(node.value))
    return tokens
