import numpy as np
import pytest

from red_bench.data.catalogue import catalogue, paper_sets
from red_bench.data.dataset import Rows, TableSource
from red_bench.data.formula import Formula
from red_bench.data.recovery import recovered
from red_bench.data.sources import named
from red_bench.data.split import Sampling, split
from red_bench.errors import UserError
from red_bench.problem import Problem

NAME = "feynman_I_12_1"  # mu*Nn


def rows(seed=0, **fields):
    return split(named(NAME), NAME, Sampling(**fields), seed)


def test_the_catalogues_are_whole():
    assert [len(catalogue("feynman")), len(paper_sets()), len(catalogue("dso"))] == [119, 53, 152]
    for formula in [*catalogue("feynman").values(), *catalogue("dso").values()]:
        sample = formula.sample(50, np.random.default_rng(0))
        assert len(sample) == 50
        assert np.isfinite(sample.y).all()
        assert ((formula.low <= sample.X) & (formula.high >= sample.X)).all()
        assert recovered(formula.expr, formula)


def test_the_papers_split():
    parts = rows()
    assert [len(parts.train), len(parts.validation), len(parts.test)] == [180, 60, 60]
    assert len(np.unique(parts.train.join(parts.validation).join(parts.test).y)) == 300
    np.testing.assert_array_equal(parts.test.y, parts.test.X.prod(axis=1))
    np.testing.assert_array_equal(parts.test.X, rows().test.X)
    assert not np.array_equal(parts.test.X, rows(seed=1).test.X)


def test_relative_noise_is_on_every_value():
    clean, noisy = rows().test, rows(noise=0.3).test
    for change in (noisy.X / clean.X - 1, noisy.y / clean.y - 1):
        assert 0.25 < np.abs(change).max() <= 0.3


def test_target_noise_is_srbenchs():
    clean, noisy = rows(rows=5000), rows(rows=5000, noise=0.1, noise_kind="target")
    np.testing.assert_array_equal(noisy.train.X, clean.train.X)
    np.testing.assert_array_equal(noisy.test.y, clean.test.y)
    rms = np.sqrt(np.mean(clean.train.y**2))
    assert np.std(noisy.train.y - clean.train.y) == pytest.approx(0.1 * rms, rel=0.05)


def test_folds_keep_file_order():
    class Ten(TableSource):
        rows = Rows(Problem(np.ones((10, 1)), np.arange(10.0)), ("x",), fold=np.arange(10) % 5)

    parts = split(Ten(), "ten", Sampling(protocol="folds"), seed=3, fold=1)
    assert parts.test.y.tolist() == [1, 6]
    assert parts.train.join(parts.validation).y.tolist() == [0, 2, 3, 4, 5, 7, 8, 9]


def test_a_formula_that_is_undefined_is_refused():
    with pytest.raises(UserError, match="undefined on nearly all"):
        Formula.parse("log(x)", {"x": (-2, -1)}).sample(10, np.random.default_rng(0))
