"""Long sums, for measurements that follow no short law.

As in MARS (Friedman, 1991), each new term is an earlier term, or a part of one, times a function of
one variable. The sum starts as a plane, since correlated columns may help only together, and then
grows and shrinks in turn, so that later terms can replace earlier ones.
"""

from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np

from red_bench.expr import OPERATORS, Expr, Var
from red_bench.systems.sieve.bank import Bank, Block, joined, listed, shaped
from red_bench.systems.sieve.judge import Judge
from red_bench.systems.sieve.linearised import beyond
from red_bench.systems.sieve.relevance import with_values
from red_bench.systems.sieve.shapes import ALL, BENDS
from red_bench.systems.sieve.stepwise import Stage, Sum

_MOST_COLUMNS = 100
_PAIRED, _PAIRS = 12, 6  # columns whose products and ratios are tried, and how many of those stay
_TERM_LENGTH = 7  # on average, in a sum with as many terms as it may have
_ROUNDS, _MOST_ROUNDS = 2, 10
_WORK = 2.5e7  # rounds times the size of the bank: some seconds


def _bent(bare: Block, allowed: Collection[str]) -> list[Block]:
    return [bare, *shaped(bare, BENDS, ALL, allowed)]


def _pairs(found: Sum, columns: list[Var], allowed: Collection[str]) -> list[Block]:
    """Bends of the products and ratios of two columns that would help the sum most."""
    judge, misfit = found.judge, found.misfit()
    terms = [term for a, b in combinations(columns, 2) for term in (a * b, a / b, b / a)]
    gains = {}
    for term, values in with_values(list(filter(judge.allows_only, terms)), judge.X):
        bent = joined(_bent(listed([term], [values]), allowed)).values * judge.scale
        whole = np.vecdot(bent, bent)
        new = whole - np.square(bent @ found.basis.T).sum(axis=1)
        gains[term] = np.where(new > 1e-6 * whole, np.square(bent @ misfit) / new, 0).max()
    best = with_values(sorted(gains, key=lambda term: -gains[term])[:_PAIRS], judge.X)
    return [block for term, values in best for block in _bent(listed([term], [values]), allowed)]


def _grown(found: Sum, steps: int, demand: float, most: int) -> list[Stage]:
    """The stages of the grown sum, from the best one down."""
    for _ in range(steps):
        if not found.grow(demand):
            break
    longest = _TERM_LENGTH * (most + 1)
    stages = [s for s in found.stages() if len(s.weights) <= most + 1 and s.length <= longest]
    return stages[int(np.argmin([stage.cost for stage in stages])) :]


def _seeded(judge: Judge, thorough: bool) -> Sum | None:
    """A plane in the columns that vary; of many, in those most related to the target."""
    varying = np.flatnonzero(np.ptp(judge.X, axis=0) > 0)
    if not len(varying):
        return None
    related = beyond(judge.scale[None], judge.y * judge.scale) * judge.scale @ judge.X[:, varying]
    order = varying[np.argsort(-np.abs(related) / judge.X[:, varying].std(axis=0))][:_MOST_COLUMNS]
    columns = [Var(column) for column in order.tolist()]
    allowed = OPERATORS if judge.operators is None else judge.operators
    bank = Bank(blocks := _bent(listed(columns, judge.X.T[order]), allowed))
    plane = np.flatnonzero(bank.lengths == 1).tolist()
    found = Sum(judge, bank, [(), *[(i,) for i in plane if 3 * len(plane) < judge.rows]])
    if not thorough:
        return found
    _grown(found, 6, 0.25, len(plane))
    # Further blocks leave the indices of the first ones as they are.
    return Sum(judge, Bank(blocks + _pairs(found, columns[:_PAIRED], allowed)), found.terms)


def long_sums(judge: Judge, most: int, thorough: bool = False) -> Iterator[Expr]:
    """The best sum of up to `most` terms, and then ever shorter ones."""
    if (found := _seeded(judge, thorough)) is None:
        return
    best, rng = _grown(found, most, 0.25, most), np.random.default_rng(0)
    rounds = max(_ROUNDS, thorough * min(int(_WORK / found.bank.values.size), _MOST_ROUNDS))
    for turn in range(rounds):
        # Later rounds first lose up to half of the terms, to leave a local optimum.
        constant, *terms = best[0].weights
        lost = int(rng.random() * len(terms) / 2) if turn >= _ROUNDS else 0
        found.keep([constant, *[terms[i] for i in np.sort(rng.permutation(len(terms))[lost:])]])
        stages = _grown(found, lost + max(6, len(terms) // 2), 0.075, most)
        best = min(best, stages, key=lambda way: way[0].cost)
    size = np.inf
    for stage in best:
        if 1 < len(stage.weights) <= size:
            size = len(stage.weights) * 3 // 4
            yield found.factored(stage.weights)
