"""Trying every term of a bank at once, with all other parameters refitted to first order.

This is the score test of statistics. One matrix product serves many scans, at a few nanoseconds
for each term and parameter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from red_bench.compiled import kernel
from red_bench.problem import Array
from red_bench.systems.sieve.bank import Bank
from red_bench.systems.sieve.judge import Judge

_BATCH = 400_000  # products held at once
_STEEP = 0.25  # the log of the error that a unit of length must gain, when short terms are sought


class Scan(NamedTuple):
    """Which term, times `slope`, best explains `misfit` with the help of the orthonormal `basis`?"""

    slope: Array
    basis: Array
    #: Orthogonal to the basis.
    misfit: Array


class Hit(NamedTuple):
    term: int
    #: The sum of squares that is left.
    error: float


@kernel(fastmath={"reassoc", "contract"})
def _best(
    products: Array, whole: Array, families: Array, handicaps: Array, terms: Array, left: Array
) -> None:
    """For each row of handicaps, the terms that leave the least of the misfit, one per family."""
    share = whole.copy()
    for k in range(1, len(products)):
        row = products[k]
        for g in range(len(whole)):
            share[g] -= row[g] * row[g]
    row = products[0]
    for g in range(len(whole)):
        new = share[g]
        rest = max(1 - row[g] * row[g] / new, 1e-15 * whole[g] / new)
        share[g] = rest if new > 1e-13 * whole[g] else 1.0
    top = terms.shape[1]
    ranks = np.empty(top)
    for h in range(len(handicaps)):
        handicap = handicaps[h]
        for k in range(top):
            ranks[k], terms[h, k] = np.inf, -1
        for g in range(len(whole)):
            rank = share[g] * handicap[g]
            if rank < ranks[top - 1] and share[g] < 0.98:
                k = 0  # the place to give up: that of the same family, or else the last
                while k < top - 1 and terms[h, k] >= 0 and families[terms[h, k]] != families[g]:
                    k += 1
                if rank < ranks[k]:
                    while k and rank < ranks[k - 1]:
                        ranks[k], terms[h, k] = ranks[k - 1], terms[h, k - 1]
                        k -= 1
                    ranks[k], terms[h, k] = rank, g
        for k in range(top):
            left[h, k] = share[terms[h, k]]


def screen(bank: Bank, scans: Sequence[Scan], top: int, judge: Judge) -> list[list[Hit]]:
    """For each scan, its `top` terms by gain alone, and its `top` by gain against length."""
    hits: list[list[Hit]] = []
    if not len(bank):
        return [[] for _ in scans]
    handicaps = np.exp(np.outer([2 * judge.price / max(judge.rows, 40), _STEEP], bank.lengths))
    terms, left = np.empty((2, top), dtype=np.int64), np.empty((2, top))
    while len(hits) < len(scans):
        rows, slopes, errors = [], [], []
        for slope, basis, misfit in scans[len(hits) :]:
            slopes.append(slope := slope / (np.abs(slope).max() or 1.0))
            errors.append(float(misfit @ misfit))
            rows.append(np.vstack([misfit / (errors[-1] ** 0.5 or 1.0), basis]) * slope)
            if (count := sum(map(len, rows))) > max(_BATCH / len(bank), 48):
                break
        products, wholes = np.vstack(rows) @ bank.values.T, np.square(slopes) @ bank.squares.T
        judge.work += 25 * len(rows) + (count + 16) * len(bank) * (len(judge.y) + 30) / 35_000
        start = 0
        for own, whole, error in zip(rows, wholes, errors, strict=True):
            _best(products[start : start + len(own)], whole, bank.families, handicaps, terms, left)
            found = dict(zip(terms.ravel().tolist(), left.ravel().tolist(), strict=True))
            hits.append([Hit(term, error * share) for term, share in found.items() if term >= 0])
            start += len(own)
    return hits
