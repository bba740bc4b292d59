import numpy as np
import pytest

from red_bench.data.formula import Formula
from red_bench.data.recovery import recovered, srbench_solution
from red_bench.expr import parse

RANGES = {"x": (1, 5), "y": (1, 5)}


@pytest.mark.parametrize(
    ("truth", "found", "clean", "noisy", "srbench"),
    [
        ("x*y", "y*x", True, True, True),
        ("x*y", "1.1*x*y", False, True, True),
        ("x*y", "x*y + 1.5", False, False, True),
        ("x*y", "1.0001*x*y", False, True, True),
        ("x*y", "1.01*x*y + 0.01*x", False, False, False),
        ("sqrt(x*y)", "sqrt(x)*sqrt(y)", True, True, True),
        ("x/(4*pi*y)", "0.0795775*x/y", True, True, True),
        ("x - y", "1.000001*x - y", True, True, True),
        ("x/y", "x/y**1.01", False, True, False),
        ("x + y", "abs(x - 0.9) + 0.9 + y", False, False, True),  # right only inside the ranges
        ("sin(x/50)", "x/50 - (x/50)**3/6", False, False, False),
        ("x*y", "sqrt(x - 3)**2*y + 3*y", False, False, False),
    ],
)
def test_verdicts(truth, found, clean, noisy, srbench):
    formula, expr = Formula.parse(truth, RANGES), parse(found, list(RANGES))
    assert recovered(expr, formula) is clean
    assert recovered(expr, formula, noisy=True) is noisy
    assert srbench_solution(expr, formula, formula.sample(60, np.random.default_rng(0))) is srbench
