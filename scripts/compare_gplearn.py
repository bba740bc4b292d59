"""Where `gplearn` parts from `gplearn-stock`: their whole last generations, on the paper's 53 sets.

With NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR", NumPy takes tan, log and pow from the
C library, as the engine does. `--nan` instead counts the fits that NaN takes over if it may.
"""

import argparse
from collections import Counter

import numpy as np

from red_bench.data.catalogue import paper_sets
from red_bench.expr import mse
from red_bench.seeds import rng_for, seed_for
from red_bench.systems.gp.engine import generations, member
from red_bench.systems.gp.stock import StockGPLearn, to_expr
from red_bench.systems.gp.system import GPLearn


def compare(**settings: float) -> None:
    same: Counter[str] = Counter()
    for name, formula in paper_sets().items():
        problem, seed = formula.sample(240, rng_for(name)), seed_for(name)
        library = StockGPLearn(**settings).regressor(problem, seed)
        *_, ours = generations(GPLearn(**settings), problem, seed)
        programs = library._programs[-1]
        same["answer"] += member(ours, int(ours.errors.argmin())) == to_expr(library._program)
        same["programs"] += all(member(ours, i) == to_expr(p) for i, p in enumerate(programs))
        same["errors, to the bit"] += ours.errors.tolist() == [p.raw_fitness_ for p in programs]
    for what, count in same.items():
        print(f"the same {what}: {count} of {len(paper_sets())} fits")


def count_nan() -> None:
    for nan_wins in (True, False):
        undefined = []
        for name, formula in paper_sets().items():
            for seed in range(3):
                problem = formula.sample(240, rng_for(name, seed))
                expr = GPLearn(nan_wins=nan_wins).fit(problem, seed_for(name, seed))
                undefined.append(mse(expr, problem) == np.inf)
        print(f"{nan_wins=}: no finite training error in {sum(undefined)} of {len(undefined)} fits")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--population", type=int, default=200)
    parser.add_argument("--max-samples", type=float, default=0.9)
    parser.add_argument("--nan", action="store_true")
    options = parser.parse_args()
    if options.nan:
        count_nan()
    else:
        compare(population_size=options.population, max_samples=options.max_samples)
