"""Short sums of a bank's terms, by orthogonal least squares with a beam and exchanges."""

from collections.abc import Iterator, Sequence

import numpy as np

from red_bench.expr import Const, Expr
from red_bench.problem import Array
from red_bench.systems.sieve.bank import Bank
from red_bench.systems.sieve.judge import Judge
from red_bench.systems.sieve.linearised import beyond, span
from red_bench.systems.sieve.links import Link, equation
from red_bench.systems.sieve.screen import Scan, screen

Choice = frozenset[int]
_PRICE = 0.08  # the log of the error that a unit of length must gain to lead the beam


def weights_of(columns: Array, link: Link) -> list[float]:
    """Least-squares weights of the columns (one per row) for the link's values."""
    scaled = columns * link.scale
    sizes = np.abs(scaled).max(axis=1) + 1e-300
    if not np.isfinite(sizes).all():
        return [0.0] * len(columns)
    return (np.linalg.lstsq(scaled.T / sizes, link.values * link.scale)[0] / sizes).tolist()


class Beam:
    """Sums for one link. Each holds a constant and the `given` terms, and more from the bank."""

    def __init__(self, judge: Judge, link: Link, given: Sequence[tuple[Expr, Array]] = ()):
        self.judge, self.link = judge, link
        self.given = [(Const(1.0), np.ones(len(judge.y))), *given]
        scaled = [values * link.scale for _, values in self.given]
        self.basis = span(scaled, np.empty((0, len(judge.y))))

    def equation(self, bank: Bank | None = None, choice: Choice = frozenset()) -> Expr:
        pairs = list(self.given)
        if bank is not None:
            pairs += [(bank.term(i), bank.values[i] * bank.scales[i]) for i in sorted(choice)]
        weights = weights_of(np.array([values for _, values in pairs]), self.link)
        self.judge.work += 150
        return equation(self.link, [term for term, _ in pairs], weights, self.judge)

    def _grown(self, bank: Bank, choices: list[Choice], top: int) -> dict[Choice, float]:
        """Each choice with each of its best further terms, and the ranks of the results."""
        scale, scans, ranks = self.link.scale, [], {}
        for choice in choices:
            basis = span([bank.values[i] * scale for i in sorted(choice)], self.basis)
            scans.append(Scan(scale, basis, beyond(basis, self.link.values * scale)))
        for choice, hits in zip(choices, screen(bank, scans, top, self.judge), strict=True):
            for term, error in hits:
                grown = choice | {term}
                size = sum(bank.lengths[i] for i in grown)
                ranks[grown] = np.log(error + self.judge.floor) + _PRICE * size
        return ranks

    def choices(self, bank: Bank, depth: int, width: int) -> Iterator[list[Choice]]:
        """For each number of terms from 1 up, the best choices, best first."""
        beam: list[Choice] = [frozenset()]
        for size in range(1, min(depth, self.judge.rows - len(self.basis) - 3) + 1):
            ranks = self._grown(bank, beam, width if size == 1 else 3)
            if size > 1 and ranks:
                best = sorted(ranks, key=ranks.__getitem__)[:2]
                smaller = dict.fromkeys(c - {i} for c in best for i in sorted(c))
                ranks |= self._grown(bank, [c for c in smaller if c not in beam], 2)
            if not (beam := sorted(ranks, key=ranks.__getitem__)[:width]):
                return
            yield beam
