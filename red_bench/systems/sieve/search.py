"""One query: cheap forms first, then dearer ones, until one is exact."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from red_bench.expr import Const, Expr, Var, call, evaluate, variables
from red_bench.problem import Array, Problem
from red_bench.systems.sieve.bank import Bank, bank_for, exponents, listed, monomial_block
from red_bench.systems.sieve.beam import Beam
from red_bench.systems.sieve.judge import Fit, Judge, relative, reweighted, spread
from red_bench.systems.sieve.length import length, loosened, parameter_count
from red_bench.systems.sieve.links import Link, links
from red_bench.systems.sieve.polish import finished, on_all_rows, polish, prune_and_round, settle
from red_bench.systems.sieve.ratios import polynomials, ratios
from red_bench.systems.sieve.vocabulary import spelled

ROWS = 256  # that the search looks at
MOST_COLUMNS = 9  # that a bank is built on
_MOST_ANSWERS = 24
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
    for link in links(judge).values():
        if link.name in ("plain", "log"):
            beam = Beam(judge, link)
            found = [choices[0] for choices in beam.choices(bank, MOST_COLUMNS, 1)]
            for choice in found:
                votes[list({v for term in choice for v in variables(bank.term(term))})] += 1
    return sorted(sorted(columns, key=lambda column: -votes[column])[:MOST_COLUMNS])


def _leads(judge: Judge) -> Iterator[Lead]:
    X, usable = judge.X, links(judge)
    plain, log = usable["plain"], usable.get("log")

    def sums(
        link: Link, level: int, depth: int, width: int, given: Sequence = ()
    ) -> Iterator[Lead]:
        beam, bank = Beam(judge, link, given), bank_for(X, columns, level, judge.operators)
        for size, choices in enumerate(beam.choices(bank, depth, width)):
            for choice in choices[: (4, 3, 1)[min(size, 2)]]:
                yield f"{link.name} {len(given)} {size}", beam.equation(bank, choice)

    varying = np.flatnonzero(np.ptp(X, axis=0) > 0).tolist()
    if not varying:
        return
    if 2 * len(varying) < judge.rows:
        if log:
            yield "power law", Beam(judge, log, _logarithms(varying, X)).equation()
        yield "linear", Beam(judge, plain, _with_values(list(map(Var, varying)), X)).equation()
    columns = relevant(judge)
    bases, logarithms = [Var(column) for column in columns], _logarithms(columns, X)
    if log:
        yield from sums(log, 0, 2, 6, logarithms)
    for polynomial in polynomials(judge, plain, X[:, columns], bases, (1,)):
        yield "polynomial", polynomial
    yield from sums(plain, 0, 5, 6)
    for name, link in usable.items():
        if name in ("plain", "log", "square"):
            for ratio in ratios(judge, link, X[:, columns], bases):
                yield f"{name} ratio", ratio
        if name in ("plain", "log", "square", "inverse", "inverse square"):
            for polynomial in polynomials(judge, link, X[:, columns], bases, (1, -1)):
                yield f"{name} polynomial", polynomial
    for name, link in usable.items():
        if name in ("log", "logit", "hazard"):
            yield from sums(link, 1, 3 if link is log else 1, 6, logarithms)
        yield from sums(link, 1, 3 if link is plain else 2, 6 if link is plain else 3)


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
    for kind, lead in _leads(judge):
        fit = judge.fit(judge.tidy(lead), 20, 1e-3)
        if not fit.error < judge.variance or (mark := f"{fit.error:.5e}") in seen:
            continue
        seen.add(mark)
        if fit.error < 1e-14 * judge.variance:
            fit = settle(fit.expr, judge, 200)
            if judge.exact(fit):
                fit = polish(fit, judge)
                if parameter_count(fit.expr) <= 5 and judge.allows(fit.expr):
                    return [fit]
        if judge.allows(fit.expr):
            fits.append(fit)
            rank = np.log(fit.error) + 0.2 * length(fit.expr)
            kinds[kind] = min(kinds.get(kind, (np.inf, fit)), (rank, fit), key=lambda pair: pair[0])
    best = [fit for _, fit in sorted(kinds.values(), key=lambda pair: pair[0])]
    return list(dict.fromkeys([*front(fits), *best]))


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
        others = [spelled(f.expr, operators) for f in found[:_MOST_ANSWERS] if len(found) > 1]
        return [finished(final, whole), *[expr for expr in others if expr is not None]]
