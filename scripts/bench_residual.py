"""What a residual costs, in evaluations of the whole tree."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from red_bench.data.catalogue import catalogue
from red_bench.expr import evaluate, nodes, residual


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    print("Residual / evaluation, over the nodes of the 119 Feynman formulas that have one")
    for rows, repeats in ((180, 15), (20_000, 3)):
        costs, evaluations = [], []
        for formula in catalogue("feynman").values():
            expr, data = formula.expr, formula.sample(rows, np.random.default_rng(0))
            once = seconds(partial(evaluate, expr, data.X), repeats)
            for path, _ in nodes(expr):
                work = partial(residual, expr, path, data.X, data.y)
                if path and np.isfinite(work()).any():
                    costs.append(seconds(work, repeats))
                    evaluations.append(once)
        median, high = np.quantile(np.divide(costs, evaluations), [0.5, 0.9])
        print(
            f"{rows:>7,} rows: {sum(costs) / sum(evaluations):.2f} in all; "
            f"median {median:.2f}, 90th percentile {high:.2f}"
        )


if __name__ == "__main__":
    main()
