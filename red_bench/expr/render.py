"""Tree to text. A notation says how things look; one walk places the parentheses."""

import keyword
import math
import re
from collections.abc import Sequence

from red_bench.expr.guards import spell_out
from red_bench.expr.operators import OPERATORS
from red_bench.expr.parse import INFIX, SIGN, SYMBOLS
from red_bench.expr.tree import Call, Const, Expr, Var, fold

ATOM = 9
#: Text, and how tightly its outermost operator binds.
Piece = tuple[str, int]


class Notation:
    """Python syntax with NumPy's function names. Other notations override its parts."""

    pi = "pi"
    minus = "-"

    def __init__(self, names: Sequence[str] | None = None, digits: int | None = None):
        self.names, self.digits = names, digits

    def render(self, expr: Expr) -> str:
        return fold(spell_out(expr), self._leaf, self._branch)[0]

    def name(self, name: str) -> str:
        bare = re.fullmatch(r"\w+", name) and name.isidentifier() and not keyword.iskeyword(name)
        return name if bare else "`" + name.replace("`", "``") + "`"

    def number(self, value: float) -> Piece:
        """A number without its sign."""
        shown = repr(value) if self.digits is None else f"{value:.{self.digits}g}"
        if "e+" in shown and value < 1e6:  # 12000, not 1.2e+04
            shown = repr(float(shown))
        return shown.removesuffix(".0"), ATOM

    def group(self, piece: Piece, needed: int) -> str:
        """The piece's text, in parentheses unless it binds at least as tightly as `needed`."""
        return piece[0] if piece[1] >= needed else f"({piece[0]})"

    def after(self, piece: Piece, needed: int) -> str:
        """`group` for what follows an operator, where a leading minus needs parentheses too."""
        return self.group(piece, ATOM if piece[0].startswith(self.minus) else needed)

    def negate(self, piece: Piece) -> Piece:
        return "-" + self.group(piece, SIGN + 1), SIGN

    def infix(self, symbol: str, left: Piece, right: Piece) -> Piece:
        power = INFIX[symbol]
        if symbol == "**":
            return f"{self.group(left, ATOM)}**{self.group(right, SIGN)}", power
        joint = symbol if symbol in "*/" else f" {symbol} "
        return self.group(left, power) + joint + self.after(right, power + 1), power

    def function(self, name: str, args: list[str]) -> str:
        return f"{name}({', '.join(args)})"

    def _leaf(self, leaf: Const | Var) -> Piece:
        if isinstance(leaf, Var):
            return self.name(self.names[leaf.index] if self.names else f"x{leaf.index}"), ATOM
        size = abs(float(leaf.value))
        is_pi = size == math.pi and "pi" not in (self.names or ())
        piece = (self.pi, ATOM) if is_pi else self.number(size)
        if math.copysign(1, leaf.value) > 0:
            return piece
        return self.minus + piece[0], min(piece[1], SIGN)

    def _branch(self, node: Call, args: list[Piece]) -> Piece:
        if node.op in SYMBOLS:
            return self.infix(SYMBOLS[node.op], *args)
        if node.op == "neg":
            return self.negate(args[0])
        return self.function(node.op, [arg[0] for arg in args]), ATOM


GREEK = frozenset(
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi rho sigma tau phi "  # noqa: SIM905
    "chi psi omega Gamma Delta Theta Lambda Sigma Phi Psi Omega".split()
)
SUBSCRIPTED = re.compile(r"([A-Za-z]+)(?:_([A-Za-z0-9]+)|([0-9]+))")
_LATEX_ESCAPES = {char: "\\" + char for char in "#$%&_{} "}
_LATEX_ESCAPES |= {"\\": r"\backslash{}", "^": r"\hat{}", "~": r"\sim{}", "°": r"{}^{\circ}"}
_LATEX_GUARDS = {
    "where": r"\begin{{cases}} {1} & {0} \\ {2} & \mathrm{{otherwise}} \end{{cases}}",
    "logical_and": r"{0} \land {1}",
    "isfinite": r"\mathrm{{finite}}\left({0}\right)",
}


class _Latex(Notation):
    pi = r"\pi"

    def name(self, name: str) -> str:
        if parts := SUBSCRIPTED.fullmatch(name):
            return f"{self.name(parts[1])}_{{{self.name(parts[2] or parts[3])}}}"
        if name in GREEK:
            return "\\" + name
        escaped = "".join(_LATEX_ESCAPES.get(char, char) for char in name)
        return escaped if len(name) == 1 or name.isdigit() else rf"\mathrm{{{escaped}}}"

    def number(self, value: float) -> Piece:
        digits, _, exponent = super().number(value)[0].partition("e")
        if not exponent:
            return digits, ATOM
        return rf"{digits} \times 10^{{{int(exponent)}}}", INFIX["*"]

    def group(self, piece: Piece, needed: int) -> str:
        return piece[0] if piece[1] >= needed else rf"\left({piece[0]}\right)"

    def negate(self, piece: Piece) -> Piece:
        return "-" + self.after(piece, INFIX["*"]), INFIX["*"]

    def infix(self, symbol: str, left: Piece, right: Piece) -> Piece:
        if symbol == "/":
            return rf"\frac{{{left[0]}}}{{{right[0]}}}", INFIX["**"]
        if symbol == "**":
            return f"{self.group(left, ATOM)}^{{{right[0]}}}", INFIX["**"]
        if symbol == "*":
            after = self.after(right, INFIX["*"])
            joint = r" \cdot " if after[0].isdigit() else r" \, "
            return self.group(left, INFIX["*"]) + joint + after, INFIX["*"]
        return super().infix(symbol, left, right)

    def function(self, name: str, args: list[str]) -> str:
        form = _LATEX_GUARDS.get(name) or OPERATORS[name].latex
        return form.format(*args) if form else rf"\{name}\left({args[0]}\right)"


_SHEET_GUARDS = {
    "where": "IF({0},{1},{2})",
    "logical_and": "AND({0},{1})",
    "isfinite": "ISNUMBER({0})",
}


class _Sheet(Notation):
    """A spreadsheet reads -A2^2 as (-A2)^2 and A2^B2^C2 as (A2^B2)^C2, unlike Python."""

    pi = "PI()"

    def name(self, name: str) -> str:
        return name

    def number(self, value: float) -> Piece:
        return super().number(value)[0].upper(), ATOM

    def negate(self, piece: Piece) -> Piece:
        return "-" + self.group(piece, ATOM), SIGN

    def infix(self, symbol: str, left: Piece, right: Piece) -> Piece:
        if symbol == "**":
            return f"{self.group(left, ATOM)}^{self.group(right, ATOM)}", INFIX["**"]
        power = INFIX[symbol]
        return self.group(left, power) + symbol + self.after(right, power + 1), power

    def function(self, name: str, args: list[str]) -> str:
        form = _SHEET_GUARDS.get(name) or OPERATORS[name].sheet
        return form.format(*args) if form else f"{name.upper()}({args[0]})"


def text(expr: Expr, names: Sequence[str] | None = None, digits: int | None = None) -> str:
    """Python syntax over `names` (default `x0`, `x1`...). Without `digits` it parses back exactly.

    A name that Python would not accept stands in backticks.
    """
    return Notation(names, digits).render(expr)


def latex(expr: Expr, names: Sequence[str] | None = None, digits: int | None = None) -> str:
    return _Latex(names, digits).render(expr)


def sheet(expr: Expr, cells: Sequence[str]) -> str:
    """A spreadsheet formula, with input i in the cell named `cells[i]`."""
    return "=" + _Sheet(cells).render(expr)
