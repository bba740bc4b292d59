"""Speed and agreement of `gplearn` against `gplearn-stock`, at the RED paper's settings.

The targets are Feynman sets and, for each that the library leaves unsolved, the residual that RED
would ask about first. The library's programs and CPU times are kept in results/, so it fits each
target once; `--again N` times its first N fits anew. `--rows N` instead times one fit of
200 programs on that many rows.
"""

import argparse
import json
import time
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from red_bench.data.catalogue import paper_sets
from red_bench.expr import Expr, mse, nodes, residual
from red_bench.paths import write_whole
from red_bench.problem import Problem
from red_bench.seeds import digest, rng_for, seed_for
from red_bench.systems import System
from red_bench.systems.gp.prefix import from_prefix, to_prefix
from red_bench.systems.gp.stock import StockGPLearn
from red_bench.systems.gp.system import GPLearn

CACHE = Path(__file__).resolve().parents[1] / "results" / "bench-gplearn"
FORMAT = 1


def timed(system: System, problem: Problem, seed: int) -> tuple[Expr, float]:
    start = time.process_time()
    expr = system.fit(problem, seed)
    return expr, time.process_time() - start


def library_fit(problem: Problem, seed: int, again: bool) -> tuple[Expr, float]:
    stock = StockGPLearn()
    stock.warm_up()
    rows = problem.X.tolist(), problem.y.tolist()
    path = CACHE / f"{digest(FORMAT, stock.version(), asdict(stock), rows, seed)}.json"
    if again or not path.exists():
        expr, seconds = timed(stock, problem, seed)
        CACHE.mkdir(parents=True, exist_ok=True)
        write_whole(path, json.dumps({"program": to_prefix(expr), "seconds": seconds}))
    saved = json.loads(path.read_text())
    return from_prefix(saved["program"]), saved["seconds"]


def first_residual(start: Expr, train: Problem) -> Problem | None:
    for path, _ in islice(nodes(start), 1, None):
        wanted = residual(start, path, train.X, train.y)
        if 2 * np.isfinite(wanted).sum() >= len(train):
            return Problem(train.X, wanted).take(np.isfinite(wanted))
    return None


def cases(again: int = 0) -> Iterator[tuple[str, str, Problem, int, Expr, float]]:
    """Each target's set, kind, rows and seed, with the library's program and seconds."""
    sets, done = paper_sets(), 0
    for name in sorted(sets, key=seed_for):
        problem: Problem | None = sets[name].sample(240, rng_for(name))
        for kind in ("formula", "residual"):
            if problem is not None:
                seed = seed_for(name, kind)
                expr, seconds = library_fit(problem, seed, done < again)
                yield name, kind, problem, seed, expr, seconds
                done += 1
                solved = mse(expr, problem) <= 0.001
                problem = None if solved else first_residual(expr, problem.take(slice(180)))


def one_large_fit(rows: int) -> None:
    problem = paper_sets()["feynman_I_27_6"].sample(rows, rng_for(rows))
    systems = StockGPLearn(population_size=200), GPLearn(population_size=200)
    for system in systems:
        system.warm_up()
    (expected, slow), (expr, fast) = (timed(system, problem, 0) for system in systems)
    verdict = "the same" if expr == expected else "another"
    print(
        f"{slow:.2f} s against {fast:.3f} s: {slow / fast:.0f} times the speed; {verdict} program"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=40)
    parser.add_argument("--again", type=int, default=0, metavar="N")
    parser.add_argument("--rows", type=int, metavar="N")
    options = parser.parse_args()
    if options.rows:
        one_large_fit(options.rows)
        return
    engine, results = GPLearn(), []
    engine.warm_up()
    print(f"{'set':20}{'target':10}{'library s':>10}{'engine s':>10}{'ratio':>7}  program")
    for name, kind, problem, seed, expected, slow in islice(cases(options.again), options.fits):
        expr, fast = timed(engine, problem, seed)
        results.append((kind, slow, fast, expr == expected))
        verdict = "same" if expr == expected else "differs"
        print(
            f"{name:20}{kind:10}{slow:10.2f}{fast:10.3f}{slow / fast:7.0f}  {verdict}", flush=True
        )
    print()
    for label in ("formula", "residual", "all"):
        if rows := [row[1:] for row in results if label in (row[0], "all")]:
            library, ours, same = np.array(rows).T
            print(
                f"{label:9}{library.mean():6.2f} s against {ours.mean():.3f} s a fit: "
                f"{library.sum() / ours.sum():.0f} times the speed "
                f"(at worst {(library / ours).min():.0f}); "
                f"the same program in {same.sum():.0f} of {len(same)}"
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
