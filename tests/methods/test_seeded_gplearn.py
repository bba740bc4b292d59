import numpy as np

from red_bench.data.formula import Formula
from red_bench.expr import OPERATORS, Var, call, mse, parse, total
from red_bench.methods import Context
from red_bench.methods.seeded_gplearn import SeededGPLearn
from red_bench.systems import System


def context_for(formula, start, **options):
    truth = Formula.parse(formula, {"a": (1, 3), "b": (1, 3)})
    rows = truth.sample(120, np.random.default_rng(0))
    return Context(
        rows.take(slice(90)), rows.take(slice(90, None)), System(), start=start, **options
    )


def test_it_repairs_a_start_whose_operators_gplearn_lacks():
    start = parse("exp(a)*arctan(b) + a", ["a", "b"])
    context = context_for("exp(a)*arctan(b) + b", start)
    found = list(SeededGPLearn().propose(context))
    assert len(found) == context.queries == start.size
    assert min(mse(expr, context.seen) for expr in found) < 1e-20


def test_an_undefined_start_never_wins():
    terms = [call(name, *[-Var(0), Var(1)][: op.arity]) for name, op in OPERATORS.items()]
    context = context_for("a + b**2", total(terms))
    assert mse(context.start, context.seen) == np.inf
    found = SeededGPLearn(population_size=60, generations=3).propose(context)
    assert all(mse(expr, context.seen) < np.inf for expr in found)


def test_a_start_without_an_operator_gets_one_run():
    assert len(list(SeededGPLearn().propose(context_for("a*b", Var(0))))) == 1


def test_it_stops_at_the_deadline():
    context = context_for("a*b", Var(0) + 1, deadline=0.0)
    assert list(SeededGPLearn().propose(context)) == []
    assert context.cut_short
