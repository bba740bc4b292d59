"""The figures of docs/neural.md. Times are CPU times on one thread."""

import time

import click
import numpy as np
import torch
import yaml
from threadpoolctl import threadpool_limits

from red_bench.bench.build import configure
from red_bench.data.catalogue import paper_sets
from red_bench.data.holdout import dso_development, dso_set_aside, laws_development, laws_set_aside
from red_bench.data.sources import FormulaSource
from red_bench.data.split import Sampling, split
from red_bench.expr import mse, text
from red_bench.problem import Problem
from red_bench.seeds import rng_for, seed_for
from red_bench.systems import SYSTEMS
from red_bench.systems.neural.batches import Chunks
from red_bench.systems.neural.decoding import beam_search
from red_bench.systems.neural.presets import PRESETS
from red_bench.systems.neural.weights import NETWORKS

THRESHOLD = 0.001
SUITES = {
    "feynman": paper_sets,
    "development": lambda: dso_development() | laws_development(),
    "set-aside": lambda: dso_set_aside() | laws_set_aside(),
}
systems = click.argument("names", nargs=-1, type=click.Choice(list(NETWORKS)))


@click.group()
def main() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)


@main.command()
@systems
@click.option("--suite", type=click.Choice(list(SUITES)), default="feynman")
@click.option("--seeds", default=3, help="How many.")
@click.option("--settings", default="{}", help="YAML, such as '{weights: FILE, beam: 8}'.")
@click.option("--control/--no-control", default=True)
@click.option("--verbose", is_flag=True)
def solve(
    names: tuple[str, ...], suite: str, seeds: int, settings: str, control: bool, verbose: bool
) -> None:
    """Sets with a test MSE of at most 0.001, from their own rows and from a wrong prompt.

    The wrong prompt is a random other set with as many columns, if there is one.
    """
    formulas = {key: f for key, f in SUITES[suite]().items() if len(f.names) <= 3}
    for name in names or NETWORKS:
        system = configure(SYSTEMS.find(name), yaml.safe_load(settings))
        system.warm_up()
        solved, exact, wrong = np.zeros((3, seeds), int)
        seconds = []
        for seed in range(seeds):
            splits = {k: split(FormulaSource(f), k, Sampling(), seed) for k, f in formulas.items()}
            seen = {key: rows.train.join(rows.validation) for key, rows in splits.items()}
            for key, rows in splits.items():
                query, started = seed_for(seed, key, name), time.process_time()
                expr = system.fit(seen[key], query)
                seconds.append(time.process_time() - started)
                error = mse(expr, rows.test)
                solved[seed] += error <= THRESHOLD
                exact[seed] += error <= 1e-12 * rows.test.variance()
                if verbose:
                    print(
                        f"{error:8.1e}",
                        *[text(e, digits=3) for e in (rows.truth.expr, expr)],
                        sep=" | ",
                    )
                if control:
                    alike = [k for k in seen if k != key and seen[k].X.shape == seen[key].X.shape]
                    prompt = seen[rng_for(seed, key, "prompt").choice(alike or [key])]
                    expr = system.alternatives(seen[key], query, prompt)[0]
                    wrong[seed] += mse(expr, rows.test) <= THRESHOLD
        print(f"{name}: {system.version()}")
        print(f"  of {len(formulas)} sets, per seed: solved {solved}, exactly {exact}", end="")
        print(f", with a wrong prompt {wrong}" if control else "")
        print(f"  a query: median {np.median(seconds):.3f} s, longest {max(seconds):.3f} s")


@main.command()
@systems
@click.option("--tokens", default=59)
def cache(names: tuple[str, ...], tokens: int) -> None:
    """Beam search with and without cached keys and values: published sizes, random weights."""
    widths = {"nesymres": (2, 8), "symbolicgpt": (1, 8), "e2e": (10,)}
    X = np.random.default_rng(0).uniform(1, 5, (200, 3))
    for name in names or NETWORKS:
        network = NETWORKS[name].of().eval().requires_grad_(False)
        network.end = -1  # so that every sequence has the full length
        memory = network.read(X, X.prod(1))
        for width in widths[name]:
            seconds = []
            for cached in (True, False):
                started = time.process_time()
                beam_search(network, memory, width, tokens, cached=cached)
                seconds.append(time.process_time() - started)
            print(
                f"{name}, {width} x {tokens} tokens: cached {seconds[0]:.2f} s, "
                f"uncached {seconds[1]:.2f} s, {seconds[1] / seconds[0]:.1f} times"
            )


@main.command()
@systems
def scale(names: tuple[str, ...]) -> None:
    """The time of a query on larger tables."""
    for name in names or NETWORKS:
        system = SYSTEMS.find(name)()
        system.warm_up()
        for rows, columns in (24, 3), (2_400, 3), (24_000, 10), (240_000, 10):
            X = np.random.default_rng(0).uniform(1, 5, (rows, columns))
            started = time.process_time()
            system.fit(Problem(X, X[:, 0] * np.sqrt(X[:, 1] + X[:, 2])), 0)
            print(f"{name}, {rows:,} x {columns}: {time.process_time() - started:.2f} s")


@main.command()
@systems
@click.option("--preset", type=click.Choice(list(PRESETS)), default="small")
def generate(names: tuple[str, ...], preset: str) -> None:
    """Training examples made per second."""
    for name in names or NETWORKS:
        plan = PRESETS[preset][name]
        network = NETWORKS[name].of(**plan.sizes)
        chunks, started = Chunks(network, plan, 8192 // plan.batch_size, 0), time.process_time()
        count = sum(chunks[i][1][..., 0].size for i in range(len(plan.rows)))
        print(f"{name}: {count / (time.process_time() - started):,.0f} examples a second")


if __name__ == "__main__":
    main()
