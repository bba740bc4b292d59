"""SymTree's speed: against refitting from scratch on the same search, and against `itea`.

    python scripts/bench_symtree.py refit [SET ...]
    python scripts/bench_symtree.py itea [SET ...]     # docs/it.md says how to install it
    python scripts/bench_symtree.py largest            # time and memory on the largest sets

Times are CPU seconds on one thread, for whole fits.
"""

import argparse
import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from red_bench.data.real import REAL_SETS
from red_bench.errors import UserError
from red_bench.expr import mse
from red_bench.problem import Array, Problem
from red_bench.systems.it.scorer import Scorer
from red_bench.systems.it.search import Search
from red_bench.systems.it.symtree import SymTree
from red_bench.systems.linear import solve


class Refit(Scorer):
    """Solves each trial's normal equations anew. It is given the columns already evaluated."""

    def __init__(self, columns: Array, y: Array, ridge: float):
        self.columns, self.y, self.ridge, self.half = columns, y, ridge, len(y) // 2
        self.error = self.score(columns)

    def score(self, design: Array) -> float:
        half = self.half
        weights = solve(design[:, :half], self.y[:half], self.ridge)
        misses = weights @ design[:, half:] - self.y[half:]
        return float(misses @ misses) / half

    def errors(self, candidates: Array) -> Array:
        design, errors = np.vstack([self.columns, candidates[:1]]), np.empty(len(candidates))
        for i, design[-1] in enumerate(candidates):
            errors[i] = self.score(design)
        return errors

    def walks(self, candidates: Array, room: int, gain: float) -> Iterator[Array]:
        left, size = list(range(len(candidates))), len(self.columns)
        design = np.vstack([self.columns, candidates])
        while True:
            taken, best = [], self.error
            for i in left:
                design[size + len(taken)] = candidates[i]
                if (trial := self.score(design[: size + len(taken) + 1])) < best * (1 - gain):
                    taken, best = [*taken, i], trial
                if len(taken) == room:
                    break
            if not taken:
                return
            left = [i for i in left if i not in taken]
            yield np.array(taken)


def folds(name: str) -> Iterator[tuple[Problem, Problem]]:
    rows = REAL_SETS[name].load(0, np.random.default_rng(0))
    for fold in range(REAL_SETS[name].folds):
        yield rows.problem.take(rows.fold != fold), rows.problem.take(rows.fold == fold)


def timed(work: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    start = time.process_time()
    with np.errstate(all="ignore"):
        return work(*args), time.process_time() - start


def against_refit(names: list[str]) -> None:
    print("| Set (first fold) | Updating, s | Refitting, s | Ratio | Same equation |\n|-|-|-|-|-|")
    times = []
    for name in names:
        train, _ = next(folds(name))
        ours, fast = timed(Search(SymTree(), train).run)
        theirs, slow = timed(Search(SymTree(), train, Refit).run)
        times.append((fast, slow))
        same = "yes" if ours.expr() == theirs.expr() else "no"
        print(f"| {name} | {fast:.2f} | {slow:.2f} | {slow / fast:.1f} | {same} |", flush=True)
    fast, slow = np.sum(times, axis=0)
    print(f"| All | {fast:.2f} | {slow:.2f} | {slow / fast:.1f} | |")


def against_itea(names: list[str]) -> None:
    try:
        from itea.regression import ITEA_regressor
    except ImportError as error:
        raise UserError(f"{error}; docs/it.md says how to install itea") from error
    # SymTree's functions. Given their derivatives, itea spends no time on tracing them with JAX.
    table = {
        "id": (lambda z: z, np.ones_like),
        "sin": (np.sin, np.cos),
        "cos": (np.cos, lambda z: -np.sin(z)),
        "tan": (np.tan, lambda z: np.cos(z) ** -2),
        "sqrt": (lambda z: np.sqrt(np.abs(z)), lambda z: np.sign(z) / (2 * np.sqrt(np.abs(z)))),
        "log": (np.log, np.reciprocal),
        "log1p": (np.log1p, lambda z: 1 / (1 + z)),
    }
    functions, slopes = ({name: pair[i] for name, pair in table.items()} for i in (0, 1))
    warnings.simplefilter("ignore")
    print("| Set | SymTree, s | RMSE | With 15 terms | `itea`, s | RMSE |\n|-|-|-|-|-|-|")
    for name in names:
        results = []
        for train, test in folds(name):
            expr, ours = timed(SymTree().fit, train, 0)
            library = ITEA_regressor(
                tfuncs=functions, tfuncs_dx=slopes, max_terms=15, random_state=0
            )
            _, theirs = timed(library.fit, train.X, train.y)
            short = SymTree(max_terms=15).fit(train, 0)
            errors = np.sqrt([mse(expr, test), mse(short, test), test.mse(library.predict(test.X))])
            results.append((ours, *errors[:2], theirs, errors[2]))
        print(f"| {name} |", " | ".join(f"{v:.3g}" for v in np.median(results, axis=0)), "|")


def largest(names: list[str]) -> None:
    print("| Set | Slowest fit, s | Peak memory so far, MB |\n|-|-|-|")
    for name in names:
        seconds = max(timed(SymTree().fit, train, 0)[1] for train, _ in folds(name))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        print(f"| {name} | {seconds:.1f} | {megabytes:.0f} |")


BENCHMARKS = {
    "refit": (against_refit, [name for name in REAL_SETS if name != "cpu-prp"]),
    "itea": (against_itea, ["cpu", "yacht", "concrete", "airfoil"]),
    "largest": (largest, ["wineWhite", "Chemical-I", "Tower", "towerData"]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("sets", nargs="*")
    options = parser.parse_args()
    if unknown := set(options.sets) - set(REAL_SETS):
        parser.error(f"unknown set {min(unknown)}; choose from {', '.join(REAL_SETS)}")
    benchmark, default_sets = BENCHMARKS[options.benchmark]
    SymTree().warm_up()
    try:
        with threadpool_limits(1):
            benchmark(options.sets or default_sets)
    except UserError as error:
        parser.error(str(error))
