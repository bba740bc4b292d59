import numpy as np
import pytest
from sklearn.linear_model import LassoLarsCV, OrthogonalMatchingPursuitCV

from red_bench.systems.it import paths
from red_bench.systems.it.terms import standardise


def regression(seed, count, rows):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(count, rows)) + rng.normal(size=(count, 4)) @ rng.normal(
        size=(4, rows)
    )
    y = rng.normal(size=6) @ columns[:6] + rng.normal(size=rows) + 5
    standardise(columns)
    return columns, y


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", [(201, 100), (31, 200)])
def test_pursuit_equals_scikit_learn(seed, shape):
    columns, y = regression(seed, *shape)
    wanted = OrthogonalMatchingPursuitCV(cv=3, max_iter=20).fit(columns.T, y).coef_
    assert paths.cross_validated(paths.Pursuit, columns, y, 20, 20, 99) == pytest.approx(wanted)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", [(121, 60), (31, 200)])
@pytest.mark.parametrize("patience", [60, 500])
def test_lasso_equals_scikit_learn(seed, shape, patience):
    columns, y = regression(seed, *shape)
    wanted = LassoLarsCV(cv=3).fit(columns.T, y).coef_
    found = paths.cross_validated(paths.Lars, columns, y, 500, patience, 999)
    assert found == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("kind", [paths.Pursuit, paths.Lars])
def test_repeated_and_empty_columns_change_nothing(kind):
    columns, y = regression(0, 30, 90)
    plain = paths.cross_validated(kind, columns, y, 200, 200, 99)
    padded = paths.cross_validated(
        kind, np.vstack([columns, -columns, 0 * columns]), y, 200, 200, 99
    )
    assert padded[:30] - padded[30:60] == pytest.approx(plain)
    assert np.count_nonzero(padded) == np.count_nonzero(plain)
