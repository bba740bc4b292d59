import json
import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from red_bench import REDRegressor
from red_bench.refine import srbench

FRAME = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (60, 2)), columns=["gamma", "E"])
TARGET = (3 * FRAME.gamma / FRAME.E**2).rename("force")


@pytest.mark.slow
@parametrize_with_checks([REDRegressor(effort=0.05)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_data_frames_pickling_and_sympy():
    model = REDRegressor("force = gamma/E", random_state=1).fit(FRAME, TARGET)
    copy = pickle.loads(pickle.dumps(model))  # noqa: S301
    assert copy.predict(FRAME) == pytest.approx(TARGET)
    assert copy.sympy() == 3 * sympy.Symbol("gamma") / sympy.Symbol("E") ** 2
    assert model.summary().startswith("force = 3*gamma/E**2")
    assert json.loads(model.to_json())["inputs"] == ["gamma", "E"]
    with pytest.raises(ValueError, match="feature names"):
        model.predict(FRAME[["E", "gamma"]])


def test_weights():
    X, y = FRAME.to_numpy(), TARGET.to_numpy().copy()
    y[:5] = 99
    model = REDRegressor("k*x0/x1^2", only="refit").fit(X, y, sample_weight=y < 99)
    assert model.equation_ == "3*x0/x1**2"


def test_the_srbench_entry():
    model = clone(srbench.est).fit(FRAME.to_numpy(), TARGET.to_numpy())
    assert srbench.model(model, FRAME) == "3*gamma/E**2"
    assert srbench.complexity(model) == 7
