"""One query: cheap forms first, then dearer ones, until one is exact."""

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from red_bench.expr import Const, Expr, Var, call, evaluate, variables
from red_bench.problem import Array, Problem
from red_bench.systems.sieve import pairs
from red_bench.systems.sieve.exponentials import exponentials, power_laws
from red_bench.systems.sieve.bank import MEDIUM, SMALL, WAVES, Bank, bank_for, exponents, listed, monomial_block
from red_bench.systems.sieve.beam import Beam, grow
from red_bench.systems.sieve.judge import Fit, Judge, relative, reweighted, spread
from red_bench.systems.sieve.length import length, loosened, parameter_count
from red_bench.systems.sieve.links import links
from red_bench.systems.sieve.polish import finished, on_all_rows, polish, prune_and_round, settle
from red_bench.systems.sieve.ratios import polynomials, ratios
from red_bench.systems.sieve.vocabulary import spelled

ROWS = 256  # that the search looks at
SKETCH = 100  # of those rows, on which terms are screened
_LOGARITHMIC = "log", "logit", "hazard"
_POWERS = "plain", "square", "inverse", "inverse square"
MOST_COLUMNS = 9  # that a bank is built on
_MOST_ANSWERS = 32
#: An equation, and the name of the way in which it was found.
Lead = tuple[str, Expr]


def _with_values(terms: Sequence[Expr], X: Array) -> list[tuple[Expr, Array]]:
    pairs = [(term, evaluate(term, X)) for term in terms]
    return [(term, values) for term, values in pairs if np.isfinite(values).all()]


def _logarithms(columns: Sequence[int], X: Array) -> list[tuple[Expr, Array]]:
    return _with_values([call("log", call("abs", Var(column))) for column in columns], X)


def relevant(judge: Judge) -> list[int]:
    """The columns that vary; of many, those that sums and products of simple terms take first."""
    columns = np.flatnonzero(np.ptp(judge.X, axis=0) > 0).tolist()
    if len(columns) <= MOST_COLUMNS:
        return columns
    bases, X = [Var(column) for column in columns], judge.X[:, columns]
    simple = _logarithms(columns, judge.X)
    simple += _with_values([call(op, base) for op in ("sin", "cos") for base in bases], judge.X)
    products = monomial_block(X, bases, exponents(len(columns), 6000, (1, -1), 2))
    bank, votes = Bank([listed(*zip(*simple, strict=True)), products]), np.zeros(judge.X.shape[1])
    beams = [Beam(judge, link) for link in links(judge).values() if link.name in ("plain", "log")]
    for _, choices in grow(bank, beams, MOST_COLUMNS, 1):
        votes[list({v for c in choices for term in c for v in variables(bank.term(term))})] += 1
    return sorted(sorted(columns, key=lambda column: -votes[column])[:MOST_COLUMNS])


def _sums(bank: Bank, beams: Sequence[Beam], depth: int, width: int) -> Iterator[Lead]:
    for beam, choices in grow(bank, beams, depth, width):
        for choice in choices[: width if choices and len(choices[0]) < 3 else 2]:
            kind = f"{beam.link.name} {len(beam.given)} {len(choice)}"
            yield kind, beam.equation(bank, choice)


def _libraries(judge: Judge, columns: list[int]) -> Iterator[Lead]:
    X, bases = judge.X[:, columns], [Var(column) for column in columns]
    for name, link in links(judge).items():
        if name in ("plain", "log", "square"):
            yield from ((f"{name} ratio", expr) for expr in ratios(judge, link, X, bases))
        if name in ("log", *_POWERS):
            for signs in [(1,), (1, -1)] if name == "plain" else [(1, -1)]:
                found = polynomials(judge, link, X, bases, signs)
                yield from ((f"{name} polynomial", expr) for expr in found)
        if name == "plain" and X.min() > 0 and len(bases) < 3:
            found = ratios(judge, link, np.sqrt(X), [call("sqrt", x) for x in bases])
            yield from (("ratio of roots", expr) for expr in found)
        if name in ("plain", "log", "inverse") and X.min() > 0:
            found = polynomials(judge, link, np.log(X), [call("log", x) for x in bases], (1,))
            yield from ((f"{name} polynomial of logs", expr) for expr in found)


def _leads(judge: Judge, unexplained: Callable[[], float]) -> Iterator[Lead]:
    varying = np.flatnonzero(np.ptp(judge.X, axis=0) > 0).tolist()
    if varying and 2 * len(varying) < judge.rows:
        usable = links(judge)
        if "log" in usable:
            yield "power law", Beam(judge, usable["log"], _logarithms(varying, judge.X)).equation()
        linear = _with_values(list(map(Var, varying)), judge.X)
        yield "linear", Beam(judge, usable["plain"], linear).equation()
    if not (columns := relevant(judge)):
        return
    small = judge.sketch(SKETCH)
    usable, logarithms = links(small), _logarithms(columns, small.X)
    bare = [Beam(small, link) for link in usable.values()]
    laws = [Beam(small, usable[name], logarithms) for name in _LOGARITHMIC if name in usable]
    main = [beam for beam in laws if beam.link.name == "log"] + bare[:1]

    def bank(level: int) -> Bank:
        return bank_for(small.X, columns, level, judge.operators)

    yield from _sums(bank(SMALL), main, 3, 6)
    yield from _libraries(judge, columns)
    yield from _sums(bank(MEDIUM), main, 4, 8)
    positive = [column for column in columns if judge.X[:, column].min() > 0]
    for name, link in usable.items():
        if name in _POWERS and positive == columns:
            yield from ((f"{name} power laws", e) for e in power_laws(small, link, positive))
        if name in ("plain", "inverse") and len(columns) < 3:
            yield from ((f"{name} exponentials", e) for e in exponentials(small, link, columns))
    common = pairs.commonest(bank(MEDIUM), 600, 400)
    for beam in main:
        yield from ((f"{beam.link.name} pair", e) for e in pairs.sums(bank(MEDIUM), common, beam))
    yield from (("product", e) for e in pairs.products(bank(MEDIUM), common, bare[0]))
    others = [beam for beam in bare + laws if beam not in main]
    yield from _sums(bank(MEDIUM), [b for b in others if b.link.name in _POWERS], 3, 4)
    yield from _sums(bank(MEDIUM), [b for b in others if b.link.name not in _POWERS], 2, 2)
    if unexplained() > 0.05:
        yield from _sums(bank(WAVES), main, 1, 6)
        common = pairs.commonest(bank(WAVES), 50, 900)
        yield from (("waves", e) for e in pairs.products(bank(WAVES), common, bare[0]))


def front(fits: Sequence[Fit]) -> list[Fit]:
    """The fits that no shorter one matches, shortest first."""
    found: list[Fit] = []
    for fit in sorted(fits, key=lambda fit: (length(fit.expr), fit.error)):
        if not found or fit.error < 0.999 * found[-1].error:
            found.append(fit)
    return found


def _candidates(judge: Judge) -> list[Fit]:
    """The first exact equation, or else the front and the best of each kind."""
    mean = judge.fit(loosened(float(judge.y @ judge.scale**2)))
    if judge.exact(mean):
        return [mean]
    fits, kinds, seen = [mean], dict[str, tuple[float, Fit]](), set()
    for kind, lead in _leads(judge, lambda: min(fit.error for fit in fits) / judge.variance):
        fit = judge.fit(lead, 20, 1e-3)
        if not fit.error < judge.variance or (mark := f"{fit.error:.5e}") in seen:
            continue
        seen.add(mark)
        if fit.error < 1e-14 * judge.variance:
            fit = settle(fit.expr, judge, 200)
            if judge.exact(fit):
                fit = polish(fit, judge)
                if parameter_count(fit.expr) <= 5 and judge.allows(fit.expr):
                    return [fit]
        if judge.operators is None or judge.allows(judge.tidy(fit.expr)):
            fits.append(fit)
            rank = np.log(fit.error) + 0.2 * length(fit.expr)
            kinds[kind] = min(kinds.get(kind, (np.inf, fit)), (rank, fit), key=lambda pair: pair[0])
    best = [fit for _, fit in sorted(kinds.values(), key=lambda pair: pair[0])]
    chosen = dict.fromkeys([*best[:4], *front(fits), *best[4:]])
    return [Fit(judge.tidy(fit.expr), fit.error) for fit in list(chosen)[:_MOST_ANSWERS]]


def search_rows(problem: Problem, start: Expr | None) -> Problem:
    return spread(problem, ROWS)


def search(problem: Problem, operators: Collection[str] | None) -> list[Expr]:
    """The equation with the lowest description length, then others worth building on."""
    rows = spread(problem, ROWS)
    tempered = rows if rows.weights is not None else relative(rows, rows.y, 1.0)
    with np.errstate(all="ignore"):
        seeker, judge = Judge(tempered, operators), Judge(rows, operators)
        found = _candidates(seeker)
        judge = reweighted(judge, min(found, key=seeker.score).expr)
        fits = sorted([judge.fit(fit.expr, 10, 1e-3) for fit in found], key=judge.score)
        leaders = [prune_and_round(settle(fit.expr, judge), judge) for fit in fits[:3]]
        best = polish(min(leaders, key=judge.score), judge)
        whole = judge.on(problem) if len(problem) > len(rows) else judge
        if (final := on_all_rows(best.expr, whole)).error == np.inf:
            final = whole.fit(Const(0.0))
        others = [spelled(f.expr, operators) for f in found if len(found) > 1]
        return [finished(final, whole), *[expr for expr in others if expr is not None]]
