import numpy as np
import pytest

from red_bench.data.formula import Formula
from red_bench.data.recovery import recovered
from red_bench.systems.pysr import PySR
from red_bench.systems.pysr_worker import arguments


def test_arguments_follow_the_installed_version():
    options = PySR(weights=1).arguments()
    old = arguments(options, {"ncyclesperiteration", "procs"})
    assert (old["ncyclesperiteration"], old["procs"], old["multithreading"]) == (550, 0, False)
    assert not {"weight_swap_operands", "parallelism", "ncycles_per_iteration"} & set(old)
    new = arguments(options, {"ncycles_per_iteration", "parallelism", "weight_swap_operands"})
    assert (new["parallelism"], new["weight_swap_operands"]) == ("serial", 0.15)
    assert not {"multithreading", "ncyclesperiteration"} & set(new)


@pytest.mark.slow
@pytest.mark.skipif(PySR().missing() is not None, reason="needs `make pysr`")
def test_a_real_fit_recovers_a_formula():
    truth = Formula.parse("2.5e-3*a*sin(b)", {"a": (100, 500), "b": (1, 5)})
    assert recovered(PySR().fit(truth.sample(100, np.random.default_rng(0)), 0), truth)
