import numpy as np
import pytest

from red_bench.expr import Const, evaluate, parse, text
from red_bench.methods import METHODS, Context
from red_bench.problem import Problem
from red_bench.systems import System

X = np.random.default_rng(0).uniform(1, 3, (80, 2))


def context(truth, start, answers=(), **fields):
    """A context whose system gives whichever answer fits exactly, and notes what it was asked."""
    asked = []

    class Oracle(System):
        def fit(self, problem, seed):
            asked.append((problem, seed))
            fits = (
                e for e in map(parse, answers) if np.allclose(evaluate(e, problem.X), problem.y)
            )
            return next(fits, Const(-1e6))

    rows = Problem(X, evaluate(parse(truth), X))
    parts = rows.take(slice(60)), rows.take(slice(60, None))
    return Context(*parts, Oracle(), start=start and parse(start), **fields), asked


def propose(name, context, **settings):
    return list(METHODS.find(name)(**settings).propose(context))


def test_red_goes_breadth_first_and_stops_when_exact():
    given, asked = context("x0*x1**2 + sin(x0)", "x0*x1 + sin(x0)", ["x1**2"])
    tries = propose("red", given)
    x0, x1 = X[:60].T
    wanted = [x0 * x1**2, x0 * x1**2 + np.sin(x0) - x0 * x1, x0 * x1, x1**2]
    np.testing.assert_allclose([problem.y for problem, _ in asked], wanted)
    assert [t.kept for t in tries] == [False, False, False, True]
    assert text(tries[-1].expr) == "x0*x1**2 + sin(x0)"
    assert [(text(s.before), text(s.after)) for s in tries[-1].steps] == [("x1", "x1**2")]
    assert len({seed for _, seed in asked}) == 4


def test_red_leaves_out_the_changed_node_and_its_ancestors():
    given, asked = context("2*x0 + x1", "1*x0 + x1", ["2*x0"])
    assert [t.kept for t in propose("red", given, target=0)] == [True, False, False, False]
    np.testing.assert_allclose([p.y for p, _ in asked[1:]], [X[:60, 1], np.full(60, 2), X[:60, 0]])


@pytest.mark.parametrize(
    ("truth", "start", "queries"),
    [
        ("x0", "x1", 0),
        ("x0", "sin(x0 + x1)", 0),
        ("-x0", "sqrt(x0 + x1)", 0),
        ("x0", "x1" + "+1" * 9, 10),
    ],
)
def test_red_pays_only_for_nodes_with_a_residual(truth, start, queries):
    given, _ = context(truth, start)
    assert len(propose("red", given)) == given.queries == queries


def test_permute_asks_as_often_as_red_did_on_the_same_rows():
    given, asked = context("x0", "x1", spent={"red": 3})
    propose("permute", given)
    assert len({problem.y.tobytes() for problem, _ in asked}) == 3
    for problem, _ in asked:
        np.testing.assert_array_equal(problem.y, problem.X[:, 0])
        np.testing.assert_array_equal(np.sort(problem.y), np.sort(X[:, 0]))


def test_hyper_asks_each_variant():
    class Fixed(System):
        value: float

        def fit(self, problem, seed):
            return Const(self.value)

    given, _ = context("x0", "x1", variants=[Fixed(value=1.0), Fixed(value=2.0)])
    assert propose("hyper", given) == [Const(1), Const(2)]


def test_refit_fits_every_constant():
    given, _ = context("2.5*x0**1.5 + 0.25", "1*x0**2 + 1")
    assert text(*propose("refit", given), digits=8) == "2.5*x0**1.5 + 0.25"


def test_a_system_that_returns_no_tree_is_named():
    class Sloppy(System):
        def fit(self, problem, seed):
            return "x0"

    given, _ = context("x0", None)
    with pytest.raises(TypeError, match="Sloppy gave a str"):
        given.search(given.seen, Sloppy())
