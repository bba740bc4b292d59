import numpy as np
import pandas as pd
import pytest

from red_bench.data.real import REAL_SETS
from red_bench.paths import BUNDLED
from red_bench.problem import Problem
from red_bench.systems import baselines

pytest_plugins = ["real_data"]


@pytest.fixture(scope="module")
def published(shared):
    return pd.read_csv(shared / "data" / "it" / "published_results.csv")


@pytest.mark.parametrize("dataset", [name for name in REAL_SETS if name != "cpu-prp"])
@pytest.mark.parametrize("name", ["Ridge", "Lasso", "ElasticNet"])
def test_every_fold_has_the_published_error(name, dataset, published, real_rows):
    rows, runs = real_rows(dataset), published.query("dataset == @dataset and algorithm == @name")
    for fold in range(REAL_SETS[dataset].folds):
        model = getattr(baselines, name)().fit(rows.problem.take(rows.fold != fold), 0)
        test = rows.problem.take(rows.fold == fold)
        wanted = runs[runs.fold == fold].iloc[0]
        assert test.mse(model.predict(test.X)) ** 0.5 == pytest.approx(wanted.rmse, rel=1e-4)


def test_the_bundled_medians_are_those_of_the_published_runs(published):
    wanted = published.groupby(["dataset", "algorithm"]).rmse.median()
    bundled = pd.read_csv(BUNDLED / "datasets" / "it_published.csv")
    assert sorted(bundled.rmse) == pytest.approx(sorted(wanted), rel=1e-5)


@pytest.mark.parametrize(
    ("system", "size"),
    [(baselines.MLP(units=10), 2 * 10 + 10), (baselines.GradientBoosting(trees=50), 50 * 2)],
)
def test_nonlinear_baselines_learn_and_repeat(system, size):
    X = np.random.default_rng(0).uniform(100, 300, (500, 2))
    whole = Problem(X, np.sin(X[:, 0] / 40) * X[:, 1])
    train, test = whole.take(slice(400)), whole.take(slice(400, None))
    model = system.fit(train, 1)
    assert test.nmse(model.predict(test.X)) < 0.05
    assert model.size == pytest.approx(size, abs=3)
    assert np.array_equal(system.fit(train, 1).predict(X), model.predict(X))


def test_lars_ignores_the_units_of_the_inputs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)) * [1e-6, 1, 1e6]
    problem = Problem(X, 1e6 * X[:, 0] + 1e-6 * X[:, 2])
    model = baselines.Lars().fit(problem, 0)
    assert problem.nmse(model.predict(X)) < 1e-9
    assert model.size == 2


def test_a_constant_target_gives_that_constant():
    X = np.random.default_rng(0).random((20, 2))
    assert set(baselines.Lars().fit(Problem(X, np.full(20, 3.0)), 0).predict(X)) == {3.0}
