import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trees import trees

from red_bench.expr import OPERATORS, Call, Var, evaluate, nodes, parse, replace, residual

rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, (60, 3))


@settings(max_examples=600)
@given(trees(), st.data(), st.booleans())
def test_a_residual_in_its_nodes_place_gives_y(tree, data, unfold):
    path = data.draw(st.sampled_from([path for path, _ in nodes(tree)]))
    y = np.random.default_rng(data.draw(st.integers(0, 9))).uniform(-2, 2, len(X))
    wanted = residual(tree, path, X, y, unfold=unfold)
    usable = ~np.isnan(wanted)
    assert np.isfinite(wanted[usable]).all()

    def with_node(values):
        return evaluate(replace(tree, path, Var(3)), np.column_stack([X, values]))[usable]

    np.testing.assert_allclose(with_node(wanted), y[usable], rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("name", OPERATORS)
def test_each_inverse_finds_the_child_that_made_y(name):
    op = OPERATORS[name]
    tree, rows = Call(name, tuple(map(Var, range(op.arity)))), np.abs(X) / 2.1 + 0.01
    for child in range(op.arity):
        found = residual(tree, (child,), rows, evaluate(tree, rows), unfold=True)
        np.testing.assert_allclose(found, rows[:, child], rtol=1e-9)


def test_the_papers_example():
    y = X[:, 0] * X[:, 1] ** 2 + np.sin(X[:, 0])
    np.testing.assert_allclose(residual(parse("x0*x1 + sin(x0)"), (0, 1), X, y), X[:, 1] ** 2)


def test_no_residual_below_a_periodic_function_unless_asked():
    tree = parse("sin(3*x0)")
    assert np.isnan(residual(tree, (0,), X, evaluate(tree, X))).all()
    np.testing.assert_allclose(residual(tree, (0,), X, evaluate(tree, X), unfold=True), 3 * X[:, 0])


@pytest.mark.parametrize(
    ("equation", "x", "y", "expected"),
    [
        ("x0**2", -1, 9, -3),
        ("x0**2", 1, -9, np.nan),
        ("x0**3", 1, -8, -2),
        ("x0**0.5", 1, -2, np.nan),
        ("sqrt(x0)", 1, -2, np.nan),
        ("sqrt(abs(x0))", -1, 2, -4),
        ("exp(x0)", 1, -1, np.nan),
        ("where(abs(x0) > 0.001, 1/x0, 0)", 1, 1e4, np.nan),
    ],
)
def test_signs_and_unusable_rows(equation, x, y, expected):
    found = residual(parse(equation), (0,), np.array([[float(x)]]), np.array([y]))
    np.testing.assert_allclose(found, [expected])
