import numpy as np
import pytest
from sklearn.linear_model import Ridge

from red_bench.systems.it.scorer import Scorer


def score(columns, y, ridge):
    model = Ridge(alpha=ridge, fit_intercept=False).fit(columns.T[:30], y[:30])
    return np.mean((model.predict(columns.T[30:]) - y[30:]) ** 2)


@pytest.mark.parametrize(("seed", "ridge", "room", "gain"), [(0, 0.1, 99, 0), (1, 5.0, 3, 0.01)])
def test_walks_equal_those_made_by_refitting(seed, ridge, room, gain):
    rng = np.random.default_rng(seed)
    bank = rng.normal(size=(24, 6)) @ rng.normal(size=(6, 60)) + 0.5 * rng.normal(size=(24, 60))
    y = rng.normal(size=24) @ bank
    node, candidates = bank[:3], bank[3:]

    wanted, left = [], list(range(len(candidates)))
    while True:
        taken, best = [], score(node, y, ridge)
        for i in left:
            trial = score(np.vstack([node, candidates[[*taken, i]]]), y, ridge)
            if trial < best * (1 - gain) and len(taken) < room:
                taken, best = [*taken, i], trial
        if not taken:
            break
        wanted.append(taken)
        left = [i for i in left if i not in taken]

    assert len(wanted) > 1
    assert [w.tolist() for w in Scorer(node, y, ridge).walks(candidates, room, gain)] == wanted
