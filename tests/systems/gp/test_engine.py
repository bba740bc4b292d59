"""The engine against the gplearn library."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from red_bench.data.catalogue import paper_sets
from red_bench.expr import Var, call, mse
from red_bench.problem import Problem
from red_bench.systems.gp import engine
from red_bench.systems.gp.stock import StockGPLearn, to_expr
from red_bench.systems.gp.system import GPLearn

# IEEE 754 fixes every bit of these, so the two must agree exactly on any machine.
EXACT = ("add", "sub", "mul", "div", "sqrt", "abs", "neg", "inv")
SMALL = {"population_size": 100, "generations": 4}


def rows(count, columns=2, weighted=False):
    rng = np.random.default_rng(count)
    X = rng.uniform(-3, 3, (count, columns))
    weights = rng.uniform(-0.2, 2, count).clip(0) if weighted else None
    return Problem(X, X[:, 0] ** 2 / 3 + np.exp(X[:, -1]), weights)


def assert_same_population(ours, programs):
    assert [engine.member(ours, i) for i in range(len(programs))] == [to_expr(p) for p in programs]
    assert ours.errors.tolist() == [program.raw_fitness_ for program in programs]


@pytest.mark.parametrize(
    ("problem", "settings"),
    [
        (rows(240), {}),
        (rows(180, 1), GPLearn.hyper[0]),
        (rows(131, 30), GPLearn.hyper[1] | {"p_point_replace": 0.5}),
        (rows(240, weighted=True), {}),
        (rows(2501), {}),
        (rows(1), {}),
        (rows(7), {"population_size": 64, "tournament_size": 700}),
        (rows(50), {"population_size": 1, "generations": 30} | GPLearn.hyper[1]),
        (rows(300), {"max_samples": 1.0, "tournament_size": 1, "p_crossover": 0.3}),
        (rows(300), {"max_samples": 0.995, "const_range": (-5, 20), "init_depth": (1, 1)}),
        (rows(300), {"max_samples": 0.005, "function_set": ("neg",)}),
        (rows(20), {"init_depth": (7, 9), "parsimony_coefficient": 0, "population_size": 30}),
        (rows(100), {"stopping_criteria": 2.5, "generations": 50}),
    ],
)
def test_the_last_generation_is_the_librarys_to_the_bit(problem, settings):
    settings = SMALL | {"function_set": EXACT} | settings
    library = StockGPLearn(**settings).regressor(problem, 7)
    ours = list(engine.generations(GPLearn(**settings), problem, 7))
    assert len(ours) == len(library._programs)
    assert_same_population(ours[-1], library._programs[-1])
    assert GPLearn(**settings).fit(problem, 7) == to_expr(library._program)


def agreement(sets, **settings):
    same = []
    for seed, formula in enumerate(sets):
        problem = formula.sample(240, np.random.default_rng(seed))
        ours, theirs = (kind(**settings).fit(problem, seed) for kind in (GPLearn, StockGPLearn))
        same.append(ours == theirs)
    return sum(same)


def test_all_the_papers_functions_give_the_librarys_program():
    assert agreement(list(paper_sets().values())[:20], **SMALL) >= 19


@pytest.mark.slow
def test_the_papers_settings_give_the_librarys_program():
    assert agreement(list(paper_sets().values())[:2]) == 2


def test_seeding_is_the_librarys_warm_start():
    problem, settings = rows(60), SMALL | {"function_set": EXACT}
    library = StockGPLearn(**settings | {"generations": 1}).regressor(problem, 3)
    functions = {function.name: function for function in library._function_set}
    for program in library._programs[0][:50]:
        program.program = [functions["add"], functions["mul"], 0, 0, 1.0]
        weights = np.isin(np.arange(60), program.indices_).astype(float)
        program.raw_fitness_ = program.raw_fitness(problem.X, problem.y, weights)
        program.fitness_ = program.fitness()
    library.set_params(generations=4, warm_start=True).fit(problem.X, problem.y)
    seeding = engine.Seeding(call("add", Var(0) * Var(0), 1), 50, ())
    *_, last = engine.generations(GPLearn(**settings), problem, 3, seeding)
    assert_same_population(last, library._programs[-1])


@pytest.mark.parametrize("nan_wins", [False, True])
def test_an_overflow_wins_only_on_request(nan_wins):
    X = np.random.default_rng(0).uniform(1, 2, (30, 2)) * [1, 1e100]
    problem = Problem(X, np.exp(X[:, 0]))
    settings = SMALL | {"function_set": EXACT[:4], "nan_wins": nan_wins}
    expr = GPLearn(**settings).fit(problem, 0)
    assert expr == StockGPLearn(**settings).fit(problem, 0)
    assert (mse(expr, problem) == np.inf) == nan_wins


def test_a_generation_made_in_several_calls_is_the_same(monkeypatch):
    expected = GPLearn(**SMALL).fit(rows(100), 0)
    monkeypatch.setattr(engine, "_ROWS_PER_CALL", 700)
    assert GPLearn(**SMALL).fit(rows(100), 0) == expected


def test_fits_in_threads_do_not_disturb_each_other():
    problem, system = rows(240), GPLearn(population_size=1000)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(system.fit, [problem] * 4, range(4)))
    assert together == [system.fit(problem, seed) for seed in range(4)]
