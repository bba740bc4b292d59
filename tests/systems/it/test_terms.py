from itertools import product

import numpy as np
import pytest

from red_bench.expr import evaluate, nodes, parse, text
from red_bench.problem import Problem
from red_bench.systems.it import terms as it

ALL = it.codes(*it.FUNCTIONS)


def test_the_example_of_the_slides():
    terms = np.array([[2, 1, *it.codes("sin")], [-1, 3, *it.codes("log")]])
    model = it.Model(terms, np.array([3.5, -5.0]), 0.0)
    assert text(model.expr()) == "3.5*sin(x0**2*x1) - 5*log(x1**3/x0)"


@pytest.mark.parametrize("seed", range(5))
def test_the_printed_equation_is_the_fitted_one(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform([1, -3, 0, 100], [9, 3, 1, 900], (40, 4))
    terms = it.distinct(it.combine(rng.integers(-3, 4, (300, 4)), ALL))
    terms = terms[(it.reach(terms, X) < np.inf) & terms[:, :-1].any(axis=1)]
    values = it.columns(terms, X)
    weights = rng.normal(size=len(terms)) / np.abs(values).max(axis=1)
    expr = it.Model(terms, weights, 2.0).expr()
    assert len(terms) > 500
    assert max(len(path) for path, _ in nodes(expr)) < 80
    assert evaluate(parse(text(expr)), X) == pytest.approx(weights @ values + 2, abs=1e-6)


def test_the_reach_is_the_range_over_the_whole_box():
    low, high = np.array([0.1, -0.5, 0.0]), np.array([2.0, 0.7, 1.0])
    terms = it.combine(np.array(list(product(range(-2, 3), repeat=3))), ALL)
    grid = np.array(list(product(*np.linspace(low, high, 13).T.round(9))))
    reach = it.reach(terms, np.array([low, high]))
    kept = reach < np.inf
    seen = np.ptp(it.columns(terms[kept], grid), axis=1)
    assert np.all(seen <= reach[kept] + 1e-12)
    smooth = ~np.isin(terms[kept, -1], it.codes("sin", "cos"))  # a grid can miss a wave's peaks
    assert seen[smooth] == pytest.approx(reach[kept][smooth])
    assert kept.sum() > 250


def test_a_term_that_is_flat_on_the_rows_but_not_between_them_is_not_tame():
    X = np.array([[1.0, 9.0], [9.0, 1.0], [9.0, 9.0]])  # no row lies near (1, 1)
    terms = it.combine(np.array([[1, 1]]), it.codes("id", "tanh"))
    assert it.tame(terms, it.columns(terms, X), X).tolist() == [True, False]


@pytest.mark.parametrize(
    ("function", "power", "ends", "wanted"),
    [
        ("id", -1, (-1, 2), False),
        ("id", -1, (-3, -2), True),
        ("tan", 1, (1, 2), False),
        ("tan", 1, (2, 4), True),
        ("log", 2, (-1, 2), False),
        ("log1p", 2, (-3, 2), True),
        ("sqrt", 3, (-1, 2), False),
        ("sin", 3, (1, 1e4), False),
    ],
)
def test_poles_between_rows_are_seen(function, power, ends, wanted):
    term = np.array([[power, *it.codes(function)]])
    assert np.isfinite(it.reach(term, np.array(ends, dtype=float)[:, None])[0]) == wanted


def test_keys_sort_as_tuples_do():
    terms = np.random.default_rng(0).integers(-300, 300, (200, 3)) // [100, 1, 50]
    assert terms[np.argsort(it.keys(terms))].tolist() == sorted(terms.tolist())


def test_an_exact_fit_keeps_only_the_terms_that_it_needs():
    X = np.random.default_rng(0).uniform(1, 2, (60, 2))
    terms = it.combine(np.array([[1, 1], [1, 0], [0, 1], [2, -1]]), it.codes("id", "log"))
    y = 3 * X[:, 0] ** 2 / X[:, 1] - np.log(X[:, 0])
    assert text(it.exact_fit(terms, Problem(X, y)).expr()) == "3*x0**2/x1 - log(x0)"
    assert it.exact_fit(terms, Problem(X, y + 1e-6 * np.sin(99 * X[:, 0]))) is None
