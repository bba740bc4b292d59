from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from red_bench.data.real import REAL_SETS
from red_bench.expr import Call, evaluate, mse, parse, text, variables
from red_bench.methods import Context
from red_bench.methods.red import RED
from red_bench.paths import BUNDLED
from red_bench.problem import Problem
from red_bench.systems import SYSTEMS
from red_bench.systems.it import elm, search
from red_bench.systems.it import terms as it
from red_bench.systems.it.symtree import SymTree

pytest_plugins = ["real_data"]

each_system = pytest.mark.parametrize("system", [SymTree(), elm.OmpElm(), elm.LassoElm()])


def sample(formula, rows=200, inputs=3, seed=0):
    X = np.random.default_rng(seed).uniform(1, 3, (rows, inputs))
    return Problem(X, evaluate(parse(formula), X))


def summands(expr):
    if isinstance(expr, Call) and expr.op in ("add", "sub", "neg"):
        return [part for arg in expr.args for part in summands(arg)]
    return [expr] if variables(expr) else []


@each_system
@pytest.mark.parametrize("formula", ["x0*x1/x2", "2.5*x0*x1 + 4"])
def test_a_simple_law_comes_out_exactly(system, formula):
    assert text(system.fit(sample(formula), 0)) == formula


@each_system
def test_limits_hold(system):
    problem = sample("x0*x1*x2/(x3 + x4) + exp(x0)", inputs=5)
    parts = summands(replace(system, max_terms=4, max_variables=2).fit(problem, 0))
    assert 2 <= len(parts) <= 4
    assert all(len(variables(part)) <= 2 for part in parts)


@each_system
@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_the_unit_of_the_target_does_not_matter(system, unit):
    problem = sample("x0/(x1 + x2)")
    expr = system.fit(Problem(problem.X, problem.y * unit), 0)
    assert problem.nmse(evaluate(expr, problem.X) / unit) < 1e-3


@each_system
def test_awkward_tables_give_finite_equations(system):
    X, y = sample("x0").X, sample("x0*x1").y
    for A, b in [(X[:1], y[:1]), (X[:4], y[:4]), (0 * X, y), (X, 0 * y), (X * 1e200, y)]:
        assert mse(system.fit(Problem(A, b), 0), Problem(A, b)) <= np.var(b) * (1 + 1e-9)


@each_system
def test_no_pole_lies_between_the_rows(system):
    X = np.random.default_rng(0).uniform(-2, 2, (5100, 2))
    whole = Problem(X, np.abs(X[:, 0]) + np.tanh(3 * X[:, 1]))
    assert np.abs(evaluate(system.fit(whole.take(slice(100)), 0), X)).max() < 10


@each_system
def test_a_long_table_is_thinned_without_losing_its_extremes(system):
    problem = sample("1/x0", rows=1000, inputs=1)
    problem.X[1], problem.y[1] = 0.0, 1.0
    assert mse(replace(system, max_rows=100).fit(problem, 0), problem) < np.inf


@each_system
def test_red_repairs_an_equation(system):
    truth = "x0/x1 + exp(x2)"
    context = Context(sample(truth), sample(truth, seed=1), system, start=parse("x0 + exp(x2)"))
    assert min(mse(found.expr, context.validation) for found in RED().propose(context)) < 1e-20


def test_candidates_are_those_of_the_slides():
    plain, sine = it.codes("id", "sin")
    node = np.array([[1, 0, plain], [0, 1, plain], [0, 2, sine]])

    def made(phase):
        return {tuple(term) for term in search.offspring(node, phase, 99) if term[:2].any()}

    products = {(2, 0, plain), (1, 1, plain), (0, 2, plain), (0, 4, sine)}
    assert made(search.PRODUCTS) == products
    assert made(search.QUOTIENTS) == products | {(1, -1, plain), (-1, 1, plain)}
    changed = {(a, b, f) for a, b, own in node for f in search.FUNCTIONS if f != own}
    assert made(search.TRANSFORMS) == made(search.QUOTIENTS) | changed


def test_symtree_with_raw_columns_is_the_published_ridge_fit():
    from sklearn.linear_model import Ridge

    problem = sample("x0/(x1 + x2)")
    settings = SymTree(scaled=False, ridge=0.1, quotient_rounds=0, transform_rounds=1)
    model = search.Search(settings, problem).run()
    design = np.c_[it.columns(model.terms, problem.X).T, np.ones(len(problem))]
    wanted = Ridge(alpha=0.1, fit_intercept=False).fit(design, problem.y).coef_
    assert [*model.weights, model.intercept] == pytest.approx(wanted)


def test_draws_keep_to_their_range_and_avoid_division_by_zero():
    X = sample("x0", inputs=6).X
    X[0, 0] = 0
    system = elm.OmpElm(ranges=((-2, 1),), max_variables=2, safe=False)
    exponents = system.draw(X, np.random.default_rng(0))[:, :-1]
    assert set(exponents[:, 0]) == {0, 1, 2}
    assert set(exponents[:, 1:].ravel()) == {-2, -1, 0, 1}
    assert np.count_nonzero(exponents, axis=1).max() == 2


def test_the_grid_picks_the_range_that_fits(monkeypatch):
    assert len(elm.GRID) == 60
    monkeypatch.setattr(elm, "GRID", ((200, (0, 2), 3), (200, (-1, 1), 3), (200, (0, 3), 1)))
    assert text(elm.OmpElm(grid=True).fit(sample("x0*x1/x2"), 0)) == "x0*x1/x2"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["symtree", "it-elm", "it-elm-lasso"])
def test_errors_are_no_worse_than_the_published_ones(name, real_rows):
    published = pd.read_csv(BUNDLED / "datasets" / "it_published.csv").query("system == @name")
    system, ratios = SYSTEMS.find(name)(), []
    for dataset, rmse in zip(published.dataset, published.rmse, strict=True):
        rows, errors = real_rows(dataset), []
        for run in range(1 if name == "symtree" and REAL_SETS[dataset].folds == 1 else 5):
            test = rows.fold == run % REAL_SETS[dataset].folds
            errors.append(mse(system.fit(rows.problem.take(~test), run), rows.problem.take(test)))
        ratios.append(np.median(np.sqrt(errors)) / rmse)
    assert np.mean(np.log(ratios)) <= 0
