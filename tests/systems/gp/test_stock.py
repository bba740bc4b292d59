import numpy as np
import pytest

from red_bench.errors import UserError
from red_bench.expr import Call, evaluate, nodes
from red_bench.problem import Problem
from red_bench.systems.gp.settings import FUNCTIONS
from red_bench.systems.gp.stock import StockGPLearn, to_expr


def test_a_converted_program_predicts_what_the_library_predicts():
    X = np.random.default_rng(0).uniform(-3, 3, (40, 2))
    X[:4] = [[0, 0], [1e-3, -1e-3], [2e-3, 1e-4], [2e6, 0.5]]  # where the guards act
    system = StockGPLearn(population_size=400, generations=1)
    used = set()
    for program in system.regressor(Problem(X, X[:, 0] ** 2), 0)._programs[0]:
        expr = to_expr(program)
        used |= {node.op for _, node in nodes(expr) if isinstance(node, Call)}
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(evaluate(expr, X), program.execute(X), rtol=1e-6)
    assert used == set(FUNCTIONS.values())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"p_point_mutation": 0.2}, "add up to at most 1"),
        ({"init_depth": (6, 2)}, "init_depth"),
        ({"const_range": (1.0, -1.0)}, "const_range"),
        ({"const_range": (0.0, np.inf)}, "const_range"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(settings, cause):
    with pytest.raises(UserError, match=cause):
        StockGPLearn(**settings)
