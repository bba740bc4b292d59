"""Which rows search, which choose and which only test."""

from dataclasses import dataclass

import numpy as np

from red_bench.problem import Problem
from red_bench.seeds import rng_for

#: With fewer distinct rows than this, none are held out.
FEW_ROWS = 25
#: The search sees no more rows than this; constants are still fitted on all.
SEARCH_ROWS = 20_000


@dataclass(frozen=True)
class Split:
    train: Problem
    validation: Problem
    #: All rows but the test rows: also mere copies, and any beyond `SEARCH_ROWS`.
    seen: Problem
    #: Empty if there are too few rows.
    test: Problem

    @property
    def sample(self) -> Problem:
        return self.seen.take(slice(SEARCH_ROWS))


def split(problem: Problem, seed: int) -> Split:
    """Three fifths, one fifth and one fifth, at random.

    The order of the rows does not matter, and copies of a row stay together: a test row's twin
    would give it away.
    """
    order = np.lexsort((*problem.X.T, problem.y))
    is_new = np.diff(problem.y[order]) != 0
    for column in problem.X.T:
        is_new |= np.diff(column[order]) != 0
    kind = np.concatenate([[0], np.cumsum(is_new)])
    kinds = int(kind[-1]) + 1
    rng = rng_for(seed, "refine", "split")
    rank = rng.permutation(kinds)[kind]
    shuffled = problem.take(order[np.argsort(rank, kind="stable")])
    rank.sort()
    counts = np.diff(rank, prepend=-1) > 0
    # Where equal inputs never differ in their target, copies are no further evidence.
    if kinds < len(problem) and len(np.unique(shuffled.X[counts], axis=0)) < kinds:
        counts[:] = True

    def searched(part: slice) -> Problem:
        return shuffled.take(part).take(counts[part])

    if kinds < FEW_ROWS:
        none, order = shuffled.take(slice(0)), rng.permutation(len(shuffled))
        train = shuffled.take(order[counts[order]][:SEARCH_ROWS])
        return Split(train, none, shuffled.take(order), none)
    end = int(np.searchsorted(rank, kinds - kinds // 5))
    last = min(end, SEARCH_ROWS)
    middle = int(np.searchsorted(rank, rank[last * 3 // 4])) or last * 3 // 4
    seen, test = shuffled.take(slice(end)), shuffled.take(slice(end, None))
    return Split(searched(slice(middle)), searched(slice(middle, last)), seen, test)
