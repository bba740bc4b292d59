"""Long sums, for measurements that follow no short law.

As in MARS (Friedman, 1991), each new term is an earlier term, or a part of one, times a function of
one variable. Terms that later ones make idle are dropped again.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from red_bench.expr import OPERATORS, Const, Expr, Var, total
from red_bench.problem import Array
from red_bench.systems.sieve.bank import Bank, listed, shaped
from red_bench.systems.sieve.judge import Judge
from red_bench.systems.sieve.length import PARAMETER, loosened
from red_bench.systems.sieve.linearised import beyond, span
from red_bench.systems.sieve.shapes import ALL, BENDS

#: Indices into the bank of factors.
Term = tuple[int, ...]
_MOST_FACTORS = 3
_MOST_COLUMNS = 100
_SPREAD = 0.004  # the least share of the rows that a term must rest on


class _Sum:
    """A linear fit, and what each factor times each parent would add to it."""

    def __init__(self, judge: Judge, bank: Bank):
        self.judge, self.bank = judge, bank
        self.terms: list[Term] = [()]
        self.parents: dict[Term, tuple[Array, Array, Array]] = {}
        self.basis = span([judge.scale], np.empty((0, len(judge.y))))
        self.fourth = np.square(bank.squares)

    def column(self, term: Term) -> Array:
        return self.judge.scale * np.prod(self.bank.values[list(term)], axis=0)

    def length(self, term: Term) -> float:
        return PARAMETER + 1 + sum(self.bank.lengths[i] + 1 for i in term)

    def _adopt(self, parents: list[Term]) -> None:
        """Keep, for each parent, its products' squared norms and how much of them is new."""
        for parent in parents:
            if parent not in self.parents and len(parent) < _MOST_FACTORS:
                column = self.column(parent)
                whole = self.bank.squares @ np.square(column)
                new = whole - np.square((self.basis * column) @ self.bank.values.T).sum(axis=0)
                # A term that rests on a few rows would fit their noise.
                rows = np.square(whole) / (self.fourth @ column**4)
                least = np.where(rows > 3 + _SPREAD * len(column), 1e-9 * whole, np.inf)
                self.parents[parent] = column, new, least

    def grow(self, price: float) -> bool:
        """Add the term that most lowers the log error plus `price` times its length."""
        last = self.terms[-1]
        self._adopt([last, *[last[:i] + last[i + 1 :] for i in range(len(last))]])
        self._adopt([(i,) for i in last])
        misfit = beyond(self.basis, self.judge.y * self.judge.scale)
        columns, new, least = map(np.array, zip(*self.parents.values(), strict=True))
        gains = np.square((columns * misfit) @ self.bank.values.T) / (new * (misfit @ misfit))
        sizes = np.array([self.length(p) for p in self.parents])[:, None] + self.bank.lengths + 1
        worth = np.where(new > least, gains / sizes**0.7, 0.0)
        parent, factor = np.unravel_index(worth.argmax(), worth.shape)
        term = tuple(sorted([*list(self.parents)[parent], int(factor)]))
        basis = span([self.column(term)], self.basis)
        gain = gains[parent, factor]
        if len(basis) == len(self.basis) or not gain > price * sizes[parent, factor]:
            return False
        taken = np.square((columns * basis[-1]) @ self.bank.values.T)
        for (_, own, _), share in zip(self.parents.values(), taken, strict=True):
            own -= share
        self.terms, self.basis = [*self.terms, term], basis
        return True

    def pruned(self) -> Iterator[dict[Term, float]]:
        """The weights of the sum, then again after each removal of its least useful term."""
        terms, target = list(self.terms), self.judge.y * self.judge.scale
        columns = np.array([self.column(term) for term in terms]) @ self.basis.T
        while len(terms) > 1:
            inverse = np.linalg.pinv(columns.T, 1e-14)
            weights = inverse @ (self.basis @ target)
            yield dict(zip(terms, weights.tolist(), strict=True))
            sizes = np.array([self.length(term) for term in terms])
            worst = 1 + int((weights**2 / np.vecdot(inverse, inverse) / sizes)[1:].argmin())
            del terms[worst]
            columns = np.delete(columns, worst, axis=0)

    def factored(self, weights: dict[Term, float]) -> Expr:
        """The sum, with the factor that saves most taken out, and so on."""
        counts = Counter(factor for term in weights for factor in set(term))
        if not counts:
            return loosened(weights[()]) if weights else Const(0.0)
        factor = max(counts, key=lambda i: (counts[i] - 1) * (self.bank.lengths[i] + 1))
        inside, outside = {}, {}
        for term, weight in weights.items():
            if factor in term:
                at = term.index(factor)
                inside[term[:at] + term[at + 1 :]] = weight / self.bank.scales[factor]
            else:
                outside[term] = weight
        product = self.factored(inside) * self.bank.term(factor)
        return total([product, self.factored(outside)]) if outside else product


def long_sums(judge: Judge, most: int) -> Iterator[Expr]:
    """Sums of up to `most` terms, and of a few smaller numbers."""
    columns = np.flatnonzero(np.ptp(judge.X, axis=0) > 0)
    spreads = judge.X[:, columns].std(axis=0)
    related = np.abs(
        beyond(judge.scale[None], judge.y * judge.scale) * judge.scale @ judge.X[:, columns]
    )
    columns = np.sort(columns[np.argsort(-related / spreads)[:_MOST_COLUMNS]])
    if not len(columns):
        return
    bare = listed([Var(int(column)) for column in columns], judge.X.T[columns])
    allowed = OPERATORS if judge.operators is None else judge.operators
    found = _Sum(judge, Bank([bare, *shaped(bare, BENDS, ALL, allowed)]))
    while len(found.terms) < 2 * most and found.grow(0.5 / judge.rows):
        pass
    sizes = {min(most, len(found.terms) - 1)}
    while min(sizes) > 3:
        sizes.add(min(sizes) * 3 // 4)
    for weights in found.pruned():
        if len(weights) - 1 in sizes:
            yield found.factored(weights)
