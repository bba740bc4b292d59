import numpy as np
import pytest

from red_bench.data.formula import Formula
from red_bench.data.recovery import recovered
from red_bench.errors import UserError
from red_bench.methods import Context
from red_bench.methods.cvgp import CVGP
from red_bench.methods.cvgp.trials import Trials
from red_bench.methods.cvgp.variation import CONSTANT, Node, Variation
from red_bench.problem import Problem
from red_bench.systems.gp.prefix import from_prefix

LINE = (Node("add"), Node("mul"), CONSTANT, Node(0), CONSTANT)  # c1*x0 + c2


def formula(text, names="ab"):
    return Formula.parse(text, dict.fromkeys(names, (1, 5)))


def trials(text, free=1):
    return Trials(formula(text), free, 5, 256, np.random.default_rng(0))


def run(truth, seed, **settings):
    # It is given no rows and no system: all that it knows comes from its own experiments.
    (expr,) = CVGP(**settings).propose(Context(None, None, None, (seed,), truth=truth))
    return expr


def test_a_standalone_constant_freezes_and_a_summary_constant_stays_open():
    tree = trials("a*b + 2").score(LINE).freeze(0.001, 0.01)
    assert [node.frozen for node in tree] == [True, True, False, True, True]
    assert tree[-1].token == pytest.approx(2)


def test_a_lone_summary_constant_stays_open():
    tree = trials("a*b").score(LINE[1:4]).freeze(0.001, 0.01)
    assert [node.frozen for node in tree] == [True, False, True]


def test_a_tree_that_does_not_fit_stays_open():
    assert not any(node.frozen for node in trials("a**3*b").score(LINE).freeze(0.001, 0.01))


def test_a_frozen_constant_is_not_refitted():
    scored = trials("a*b + 2").score((*LINE[:-1], Node(7.0, frozen=True)))
    assert scored.tree[-1] == Node(7.0, frozen=True)
    assert scored.mean_error > 1


def test_an_experiment_holds_the_later_variables_and_avoids_undefined_rows():
    stage, held = trials("sqrt(b - a - 1)"), set()
    for _ in range(50):
        rows = Problem.join(*stage.experiment())
        assert len(set(rows.X[:, 1])) == 1
        np.testing.assert_allclose(rows.y**2, rows.X[:, 1] - rows.X[:, 0] - 1, atol=1e-12)
        held.add(rows.X[0, 1])
    assert len(held) == 50
    with pytest.raises(UserError, match="undefined"):
        trials("sqrt(-a*b)").experiment()


def test_changes_give_whole_trees_and_add_only_the_stages_variable():
    variation = Variation(CVGP().operators, 1, np.random.default_rng(0))
    a = b = tuple(Node(node.token, node != CONSTANT) for node in LINE)
    for _ in range(300):
        a, b = variation.cross(variation.mutate(a), variation.mutate(b))
        for tree in (a, b):
            assert from_prefix([node.token for node in tree]).size == len(tree)
            assert all(n.token == 1 for n in tree if type(n.token) is int and not n.frozen)


def test_a_frozen_tree_changes_only_by_insertion():
    variation = Variation(CVGP().operators, 1, np.random.default_rng(0))
    tree = tuple(Node(node.token, True) for node in LINE)
    assert variation.cross(tree, LINE) == (tree, LINE)
    changed = {variation.mutate(tree) for _ in range(100)}
    assert len(changed) > 5
    assert all(tuple(node for node in new if node.frozen) == tree for new in changed)


@pytest.mark.parametrize(
    ("text", "names"), [("3*a", "a"), ("a*b/(2*pi)", "ab"), ("a*b*c/2", "abc")]
)
def test_it_recovers_products(text, names):
    truth = formula(text, names)
    assert sum(recovered(run(truth, seed), truth) for seed in range(3)) >= 2


def test_a_seed_repeats_even_with_more_variables_than_generations():
    truth = formula("a*b + c", "abc")
    assert run(truth, 0, generations=2) == run(truth, 0, generations=2)
