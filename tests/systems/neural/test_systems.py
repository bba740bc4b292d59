"""The three systems with the shipped weights."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from red_bench import component
from red_bench.bench.contract import check_system
from red_bench.errors import UserError
from red_bench.expr import Const, evaluate, variables
from red_bench.problem import Problem
from red_bench.systems import SYSTEMS
from red_bench.systems.neural import sources
from red_bench.systems.neural.presets import PRESETS
from red_bench.systems.neural.systems import E2E, NeSymReS, SymbolicGPT

each = pytest.mark.parametrize("kind", [NeSymReS, SymbolicGPT, E2E])
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the neural extra")
X = np.random.default_rng(0).uniform(1, 4, (120, 2))
PRODUCT = Problem(X, 2.5 * X[:, 0] * X[:, 1])


def is_exact(expr, problem):
    return np.allclose(evaluate(expr, problem.X), problem.y, rtol=1e-6, atol=0)


def test_the_systems_and_the_command_load_without_torch():
    code = (
        "import sys, red_bench.cli.pretrain, red_bench.systems.neural.systems as s;"
        "s.E2E().missing(), s.E2E().version();"
        "sys.exit(bool({'torch', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@each
def test_a_missing_extra_is_named(kind, monkeypatch):
    monkeypatch.setattr(component, "find_spec", lambda _: None)
    assert "[neural]" in kind().missing()


@needs_torch
def test_missing_weights_say_what_to_do(tmp_path, monkeypatch):
    assert "is not a file" in E2E(weights=str(tmp_path)).missing()
    monkeypatch.setattr(sources, "SHIPPED", tmp_path)
    assert "red-bench pretrain e2e" in E2E().missing()


@needs_torch
def test_a_missing_gpu_is_reported(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(UserError, match="no GPU"):
        NeSymReS(device="cuda").warm_up()


@needs_torch
@each
def test_the_shipped_weights_are_those_of_the_small_preset(kind):
    assert SYSTEMS.find(kind.name) is kind
    assert "not the published ones" in kind().version()
    model, plan = kind().model(), PRESETS["small"][kind.name]
    assert model.network.config == model.network.sizes_type(**plan.sizes)
    assert (model.notes["steps"], model.notes["batch_size"]) == (plan.steps, plan.batch_size)
    assert sources.locate(kind.name, "shipped").stat().st_size < 10**7


@needs_torch
@each
def test_the_contract_of_all_systems_holds(kind):
    assert [broken for broken in check_system(kind()) if broken[1]] == []


@needs_torch
@each
def test_the_prompt_decides_the_answer(kind):
    other = Problem(X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2)
    ratio = Problem(X, X[:, 0] / X[:, 1])
    assert is_exact(kind().fit(ratio, 0), ratio)
    assert not is_exact(kind().alternatives(ratio, 0, other)[0], ratio)


@needs_torch
@each
def test_physical_scales_and_rows_that_are_not_finite(kind):
    clean = Problem(X * [1e14, 1], PRODUCT.y * 1e-20)
    y = clean.y.copy()
    y[:3] = np.nan, np.inf, -np.inf
    assert is_exact(kind().fit(Problem(clean.X, y), 0), clean)


@needs_torch
@each
def test_extreme_rows_give_a_defined_answer(kind):
    for extreme in 1e308, -1e150, 5e-324:
        y = np.where(np.arange(len(X)) < 2, extreme, PRODUCT.y)
        assert np.isfinite(evaluate(kind().fit(Problem(X, y), 0), X)).all()
    assert kind().fit(PRODUCT.take(slice(1)), 0) == Const(PRODUCT.y[0])


@needs_torch
@each
def test_a_long_wide_table_is_answered_in_its_own_columns(kind):
    wide = np.random.default_rng(1).uniform(1, 4, (5000, 12))
    problem = Problem(wide, wide[:, 3] * wide[:, 7] * wide[:, 11])
    expr = kind().fit(problem, 0)
    assert variables(expr) == {3, 7, 11}
    assert is_exact(expr, problem)


@needs_torch
def test_without_a_usable_draft_the_answer_is_the_mean():
    assert SymbolicGPT(steps=2).fit(PRODUCT, 0).value == pytest.approx(PRODUCT.y.mean())


@needs_torch
def test_e2e_refines_unless_told_not_to():
    assert is_exact(E2E(decoding="search").fit(PRODUCT, 0), PRODUCT)
    assert 1e-6 < PRODUCT.nmse(evaluate(E2E(trees=0).fit(PRODUCT, 0), X)) < 0.5
