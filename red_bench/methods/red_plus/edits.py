"""One-step changes to an equation: a term or a factor added at a part, or a part replaced,
wrapped in a function or removed.

Each part's residual is taken to first order, so that a whole bank of terms is tried against it at
once, with all constants free to move. Only the most promising changes are built and fitted.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from red_bench.expr import (
    OPERATORS,
    Call,
    Const,
    Expr,
    Path,
    call,
    evaluate,
    replace,
    subtree,
    variables,
)
from red_bench.methods.base import Step
from red_bench.problem import Array
from red_bench.systems.sieve.algebra import is_call, is_sum
from red_bench.systems.sieve.bank import Bank, listed, shaped
from red_bench.systems.sieve.judge import Judge
from red_bench.systems.sieve.length import is_parameter, length, loosened, parameter_count
from red_bench.systems.sieve.linearised import (
    Linearised,
    Part,
    beyond,
    factors,
    loosen,
    regress,
    span,
)
from red_bench.systems.sieve.links import raised
from red_bench.systems.sieve.polish import removals
from red_bench.systems.sieve.screen import RARITY, Scan, screen
from red_bench.systems.sieve.shapes import FEW, SHAPES, SOME, WRAPPERS
from red_bench.tune import T

ADD, MULTIPLY, REPLACE, WRAP = "new term", "new factor", "replacement", "new function"
_ZERO = Const(0.0)
_LONGEST_PART = 24  # in nodes, that is wrapped or used again
_MOST_SITES = 60


class Site(NamedTuple):
    """A way to change a part."""

    part: Part
    how: str
    #: Whether a constant is added too.
    offset: bool
    scan: Scan


class Edit(NamedTuple):
    """The equation with the part at `path` changed; its constants are still to be fitted."""

    expr: Expr
    path: Path
    before: Expr
    how: str

    def step(self, fitted: Expr) -> Step:
        return Step(self.before, subtree(fitted, self.path), self.how)


class _Option(NamedTuple):
    site: Site
    bank: Bank
    term: int
    log_error: float
    growth: float
    #: Its place among those of its site.
    place: int


def _separated(expr: Expr) -> Expr:
    """The equation with terms, or factors, that read the same variables gathered into one part.

    One edit can then replace them all. A gathering is marked as a first power.
    """
    if not isinstance(expr, Call):
        return expr
    if expr.op not in ("add", "sub", "mul", "div"):
        return Call(expr.op, tuple(map(_separated, expr.args)))
    plus, minus = ("add", "sub") if is_sum(expr) else ("mul", "div")

    def members(node: Expr, direct: bool) -> Iterator[tuple[Expr, bool]]:
        if isinstance(node, Call) and node.op in (plus, minus):
            yield from members(node.args[0], direct)
            yield from members(node.args[1], direct == (node.op == plus))
        elif isinstance(node, Call) and (plus, node.op) == ("mul", "exp"):
            if is_sum(inner := node.args[0]) and isinstance(inner, Call):
                halves = [call("exp", arg) for arg in inner.args]
                yield from members(call("mul" if inner.op == "add" else "div", *halves), direct)
            else:
                yield _separated(node), direct
        else:
            yield _separated(node), direct

    def joined(items: list[tuple[Expr, bool]]) -> Expr:
        (whole, direct), *rest = sorted(items, key=lambda item: not item[1])
        whole = whole if direct else -whole if plus == "add" else 1 / whole
        for node, direct in rest:
            whole = Call(plus if direct else minus, (whole, node))
        return whole

    groups: dict[frozenset[int], list[tuple[Expr, bool]]] = {}
    for member in members(expr, True):
        groups.setdefault(frozenset(variables(member[0])), []).append(member)
    if len(groups.keys() - {frozenset()}) < 2 or all(len(g) < 2 for k, g in groups.items() if k):
        return Call(expr.op, tuple(map(_separated, expr.args)))
    return joined(
        [
            item
            for used, group in groups.items()
            for item in ([(joined(group) ** 1, True)] if used and len(group) > 1 else group)
        ]
    )


class Editor:
    """The edits of one equation."""

    def __init__(self, expr: Expr, judge: Judge):
        self.judge, self.state = judge, Linearised(_separated(loosen(expr)) if T("sep", 1) else loosen(expr), judge)
        self.basis, self.plain = self.state.basis(), expr
        self.allowed = OPERATORS if judge.operators is None else judge.operators
        self.parts = [
            part
            for part in self.state.parts
            if (part.is_term or part.is_factor or part.is_argument)
            and not (isinstance(part.node, Const) and part.is_argument and part.path)
            and np.isfinite(part.slope @ part.values)
            and part.slope.any()
        ]
        self.sites = [site for part in self.parts for site in self._sites(part)]
        if len(self.sites) > _MOST_SITES:
            order = sorted(self.sites, key=lambda s: (len(s.part.path) > 0, s.how != MULTIPLY))
            self.sites = order[:_MOST_SITES]
        judge.work += len(self.sites) * (15 + len(self.basis) ** 2 * len(judge.y) / 4000)
        #: Per part and kind of change, the lowest log error that a single term promised.
        self.promise: dict[tuple[Path, str], float] = {}

    def _sites(self, part: Part) -> Iterator[Site]:
        node, slope, misfit = part.node, part.slope, self.state.misfit
        whole = slope * part.values

        def with_and_without_offset(how: str, basis: Array, target: Array) -> Iterator[Site]:
            yield Site(part, how, False, Scan(slope, basis, beyond(basis, target)))
            if len(wider := span([slope], basis)) > len(basis):
                yield Site(part, how, True, Scan(slope, wider, beyond(wider, target)))

        if not part.is_term and not is_call(part.parent, "exp"):
            yield from with_and_without_offset(ADD, self.basis, misfit)
        scales = part.is_argument and not is_call(part.parent, "pow", "sqrt", "log")
        if (part.is_term and not isinstance(node, Const)) or scales:
            yield Site(part, MULTIPLY, False, Scan(whole, self.basis, beyond(self.basis, misfit)))
        if part.path:
            basis = self.state.basis(without=part.path)
            if part.is_factor or is_call(part.parent, "pow", "sqrt"):
                basis = self._without_scale(part, whole)
            yield from with_and_without_offset(REPLACE, basis, misfit + whole)

    def _without_scale(self, part: Part, whole: Array) -> Array:
        """The basis without the part's parameters, nor a coefficient that could restore it."""
        unit = whole / np.linalg.norm(whole)
        kept = [
            p.slope
            for p in self.state.parameters
            if p.path[: len(part.path)] != part.path
            and abs(p.slope @ unit) < (1 - 1e-9) * np.linalg.norm(p.slope)
        ]
        return span(kept, self.basis[:0])

    def own_terms(self, more: Sequence[Expr]) -> Bank:
        """The equation's own parts and those in `more`, bare and in the commonest shapes."""
        known = {part.node: part.values for part in self.parts if isinstance(part.node, Call)}
        known = {node: values for node, values in known.items() if node.size <= _LONGEST_PART}
        known |= {term: evaluate(term, self.judge.X) for term in more}
        bare = listed(list(known), list(known.values()), 1.0)
        blocks = [bare, *shaped(bare, SHAPES, FEW, self.allowed)]
        for power in -1.0, 2.0:
            blocks.append(listed([term**power for term in known], bare.values**power, 1.0))
        self.judge.work += 500 + len(known) * len(self.judge.y) / 2
        return Bank(blocks)

    def _options(self, bank: Bank, sites: list[Site], top: int) -> Iterator[_Option]:
        found = screen(bank, [site.scan for site in sites], top, self.judge)
        for site, hits in zip(sites, found, strict=True):
            lost = length(site.part.node) + 3 if site.how in (REPLACE, WRAP) else 0
            for place, (term, error) in enumerate(sorted(hits, key=lambda hit: hit.error)):
                log_error, key = np.log(error + self.judge.floor), (site.part.path, site.how)
                self.promise[key] = min(self.promise.get(key, np.inf), log_error)
                growth = bank.lengths[term] + 4 * site.offset - lost
                yield _Option(site, bank, term, log_error, growth, place)

    def _wrappings(self, top: int) -> Iterator[_Option]:
        parts = [p for p in self.parts if p.node.size <= _LONGEST_PART and np.ptp(p.values) > 0]
        if not (parts := parts[:12]):
            return
        bare = listed([part.node for part in parts], [part.values for part in parts])
        bare.rarities[:] = 1.0
        blocks = shaped(bare, WRAPPERS, SOME, self.allowed)
        self.judge.work += 500 + len(parts) * (150 + len(self.judge.y))
        for i, part in enumerate(parts if blocks else ()):
            own = [b.take(np.arange(i * b.family, (i + 1) * b.family), b.family) for b in blocks]
            basis = span([part.slope, part.slope * part.values], self.basis)
            site = Site(part, WRAP, True, Scan(part.slope, basis, beyond(basis, self.state.misfit)))
            yield from self._options(Bank(own, distinct=False), [site], top)

    def _built(self, option: _Option) -> Iterator[Expr]:
        """What the part may become. New coefficients start at 0, where the fit is the present one."""
        (part, how, offset, scan), bank = option.site, option.bank
        term, node = bank.term(option.term), part.node
        column = bank.values[option.term] * bank.scales[option.term] * scan.slope
        if how == ADD:
            yield node + _ZERO * term + _ZERO if offset else node + _ZERO * term
        elif how == MULTIPLY:
            if is_call(term, "log"):
                [weight] = regress([beyond(scan.basis, column)], scan.misfit)
                power = raised(term, weight, self.judge)
                assert isinstance(power, Call)
                real = is_parameter(power.args[1])
                yield node * (power.args[0] ** _ZERO if real else power)
                if option.place:
                    return
            numbers = [(path, f) for path, f in factors(node) if is_parameter(f)]
            yield (
                replace(node, numbers[0][0], numbers[0][1] + _ZERO * term)
                if numbers
                else node * (1 + _ZERO * term)
            )
            if not is_call(term, "log") and not parameter_count(term):
                yield node * call("exp", _ZERO * term)
                yield node / (1 + _ZERO * term)
        else:
            wanted = part.slope * part.values + self.state.misfit
            if offset:
                weight, level = regress([column, part.slope], wanted)
                yield loosened(weight) * term + loosened(level)
            if not offset or how == WRAP:
                yield loosened(regress([column], wanted)[0]) * term

    def _edit(self, part: Part, new: Expr, how: str) -> Edit:
        return Edit(replace(self.state.expr, part.path, new), part.path, part.node, how)

    def additions(self, banks: Sequence[Bank], count: int, top: int) -> Iterator[Edit]:
        """About `count` edits: half for their gain alone, half for their gain against length."""
        options = [option for bank in banks for option in self._options(bank, self.sites, top)]
        options += self._wrappings(top) if T("wrap", 1) else []
        price = 2 * self.judge.rate(0)

        def by_gain(option: _Option) -> float:
            return option.log_error + price * (option.growth + 2 * option.place)

        def by_rarity(option: _Option) -> float:
            rarity = option.bank.rarities[option.term]
            return option.log_error + RARITY * rarity + T("steep", 0.15) * option.growth

        queues = sorted(options, key=by_gain), sorted(options, key=by_rarity)
        seen = set()
        for option in (option for pair in zip(*queues, strict=True) for option in pair):
            if count <= 0:
                return
            if (mark := (round(option.log_error, 4), option.site.how == MULTIPLY)) not in seen:
                seen.add(mark)
                self.judge.work += 60
                for new in self._built(option):
                    count -= 1
                    yield self._edit(option.site.part, new, option.site.how)

    def adjustments(self) -> Iterator[Edit]:
        """Edits that need no new term: real exponents, constants added, parts removed."""
        expr = self.state.expr
        yield Edit(expr, (), expr, "refit")
        if T("relax", 1) and (free := loosen(self.plain, self.judge)) != expr:
            yield Edit(free, (), expr, "real exponents")
        misfit, gains = beyond(self.basis, self.state.misfit), []
        for site in self.sites:
            if site.how == ADD and site.offset:
                gains.append((site.scan.misfit @ site.scan.misfit / (misfit @ misfit), site.part))
        for share, part in sorted(gains, key=lambda pair: pair[0])[:3]:
            if share < 0.95:
                yield self._edit(part, part.node + _ZERO, ADD)
        for _, part, without in removals(self.state)[: int(T("removals", 6))]:
            path = part.path[:-1]  # the part itself may be gone
            yield Edit(without, path, subtree(expr, path), "removal")
