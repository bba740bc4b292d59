"""SymTree, de França's greedy search for Interaction-Transformation expressions."""

from typing import Annotated

from annotated_types import Ge, Gt, Le, Lt

from red_bench.expr import Expr
from red_bench.problem import Problem
from red_bench.systems.it.base import ITSystem

Rounds = Annotated[int, Ge(0), Le(12)]


class SymTree(ITSystem):
    """SymTree: grows a linear model by products, quotients and functions of its terms."""

    hyper = ({"product_rounds": 2, "width": 4}, {"ridge": 1e-6, "safe": False})

    max_variables: Annotated[int, Ge(1)] = 6
    #: The rounds that try products of terms,
    product_rounds: Rounds = 1
    #: those that then try quotients too,
    quotient_rounds: Rounds = 1
    #: and those that then try other functions too.
    transform_rounds: Rounds = 2
    #: The most nodes expanded in a round.
    width: Annotated[int, Ge(1)] = 2
    #: The most candidate terms tried for a node. Those made from its strongest terms come first.
    candidates: Annotated[int, Ge(1)] = 10_000
    #: The most candidates kept for a node's walks.
    shortlist: Annotated[int, Ge(1), Le(5000)] = 500
    #: The most children of a node.
    children: Annotated[int, Ge(1)] = 16
    #: The share by which a term must lower the score to be added.
    gain: Annotated[float, Ge(0), Lt(1)] = 0.005
    #: Whether `ridge` and `threshold` act on standardised columns and target, so that units do not
    #: matter. The published algorithm has raw columns, ridge 0.1 and threshold 1e-4.
    scaled: bool = True
    ridge: Annotated[float, Gt(0)] = 1e-3
    #: A term whose weight is no larger is dropped.
    threshold: Annotated[float, Ge(0)] = 1e-4

    def search(self, problem: Problem, seed: int) -> Expr:
        from red_bench.systems.it.search import Search

        return Search(self, problem).run().expr()
