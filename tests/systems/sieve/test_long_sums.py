import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

from red_bench.expr import evaluate, operator_count
from red_bench.problem import Problem
from red_bench.systems.sieve import smoother
from red_bench.systems.sieve.growth import long_sums
from red_bench.systems.sieve.judge import Judge
from red_bench.systems.sieve.system import Sieve


def test_the_smoother_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(120, 3)), rng.normal(size=(20, 3))
    rows = Problem(X, np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] + rng.normal(0, 0.1, 120))
    scales, (curve, plane, noise) = smoother._tuned(rows)
    assert noise**0.5 == pytest.approx(0.1, rel=0.3)
    assert scales[0] > 5 * scales[1:].max()

    kernel = curve * Matern(5**0.5 / scales, nu=2.5) + plane / 3 * DotProduct(3**0.5)
    library = GaussianProcessRegressor(kernel + WhiteKernel(noise), optimizer=None).fit(X, rows.y)
    mean, deviation = library.predict(new, return_std=True)
    ours, worth = smoother._predicted(rows, new)
    assert ours == pytest.approx(mean, abs=1e-6)
    assert worth == pytest.approx((noise / deviation**2) ** 0.7, rel=1e-4)


def test_made_up_rows_keep_each_columns_sign_and_weigh_less_than_the_real_ones():
    rng = np.random.default_rng(0)
    X = np.c_[rng.lognormal(0, 2, 80), -rng.uniform(0, 1, 80), np.full(80, 7.0)]
    judge = smoother.padded(Judge(Problem(X, rng.normal(size=80))))
    assert judge.rows == 80 < len(judge.y)
    assert (np.sign(judge.X) == [1, -1, 1]).all()
    assert judge.problem.weights[80:].sum() < judge.problem.weights[:80].sum() / 3


def test_a_long_sum_stays_tame_between_the_levels_of_an_experiment():
    rng = np.random.default_rng(0)

    def trend(X):
        return np.log(X[:, 0]) + np.sqrt(X[:, 1]) * np.exp(-X[:, 2] / X[:, 0])

    # Sixteen runs, each with an offset of its own and settings that drift a little.
    runs = np.array([(a, b) for a in (1, 3, 5, 7) for b in (1, 2, 4, 6)], dtype=float)
    X = np.c_[runs.repeat(20, axis=0) + rng.normal(0, 0.003, (320, 2)), rng.uniform(0, 3, 320)]
    y = trend(X) + rng.normal(0, 0.1, 16).repeat(20) + rng.normal(0, 0.005, 320)
    between = rng.uniform([1, 1, 0], [7, 6, 3], (500, 3))
    found = Sieve().fit(Problem(X, y), 0)
    assert Problem(between, trend(between)).mse(evaluate(found, between)) ** 0.5 < 0.15


def test_columns_that_help_only_together_are_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 1)) + rng.normal(0, 0.02, (300, 12))
    clean = Problem(X, 50 * X @ np.resize([1, -1], 12))
    with np.errstate(all="ignore"):
        found = next(long_sums(Judge(Problem(X, clean.y + rng.normal(0, 0.3, 300))), 48))
    assert clean.nmse(evaluate(found, X)) < 0.002


@pytest.mark.parametrize("terms", [1, 4, 16])
def test_sums_get_shorter_and_keep_to_the_limit(terms):
    X = np.random.default_rng(0).uniform(1, 3, (200, 4))
    judge = Judge(Problem(X, np.sin(X[:, 0] * X[:, 1]) + X[:, 2] ** X[:, 3]))
    with np.errstate(all="ignore"):
        sums = list(long_sums(judge, terms))
    sizes, errors = list(map(operator_count, sums)), [judge.measure(s).error for s in sums]
    assert sizes == sorted(sizes, reverse=True) and sizes[0] <= 3 * (terms + 1)
    assert errors == sorted(errors) and errors[-1] < judge.variance
