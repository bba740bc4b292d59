import numpy as np
import pytest
from sklearn.utils.random import sample_without_replacement

from red_bench.systems.gp import twister

SEEDS = np.array([0, 1, 12345, 2**31 - 2], dtype=np.uint32)


def streams():
    lanes = twister.new_lanes()
    twister.seed_lanes(lanes, SEEDS)
    for lane, seed in enumerate(SEEDS):
        stream = twister.new_stream()
        twister.restart(stream, lanes, lane)
        yield stream, np.random.RandomState(seed)


def test_draws_are_numpys_across_several_blocks():
    for stream, numpy in streams():
        for n in [1, 2, 3, 16, 17, 5000, 2**31 - 1] * 100:
            assert twister.below(stream, n) == numpy.randint(n)
            assert twister.uniform(stream) == numpy.uniform()


@pytest.mark.parametrize(
    ("n", "count"),
    [(1, 0), (2, 1), (100, 1), (100, 99), (240, 24), (256, 128), (3000, 30), (3000, 300)],
)
def test_a_sample_is_scikit_learns(n, count):
    chosen = np.ones(2 * n, dtype=np.int32)
    for stream, numpy in streams():
        twister.sample(stream, n, count, chosen)
        expected = sample_without_replacement(n, count, random_state=numpy)
        assert sorted(chosen[:count]) == sorted(expected)
