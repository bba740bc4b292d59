import numpy as np
import pytest

from red_bench.expr import evaluate
from red_bench.problem import Problem
from red_bench.systems.operon import Operon

sklearn_api = pytest.importorskip("pyoperon.sklearn")
X = np.random.default_rng(0).uniform(1, 5, (100, 2))
SMALL = Operon(evaluations=20_000, population=200)


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1, 1), (1, 1e-3), (1e15, 1e-34), (1e-40, 1e60)])
def test_any_scale_gives_the_exact_fit(x_scale, y_scale):
    problem = Problem(X * x_scale, y_scale * X[:, 0] / X[:, 1])
    assert problem.nmse(evaluate(SMALL.fit(problem, 0), problem.X)) < 1e-12


def test_our_trees_predict_what_operon_predicts(monkeypatch):
    fitted, fit = [], sklearn_api.SymbolicRegressor.fit
    monkeypatch.setattr(sklearn_api.SymbolicRegressor, "fit", lambda *a: fitted.append(fit(*a)))
    front = SMALL.front(Problem(X, np.sin(X[:, 0] * X[:, 1]) + X[:, 0] ** 2), 0)
    [model] = fitted
    assert len(front) == len(model.pareto_front_) > 3
    for expr, member in zip(front, model.pareto_front_, strict=True):
        theirs = np.ravel(model.evaluate_model(member["tree"], X))
        np.testing.assert_allclose(evaluate(expr, X), theirs, rtol=1e-3, atol=1e-3)
