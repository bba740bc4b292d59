from collections.abc import Iterator

from red_bench.expr import Expr
from red_bench.methods.base import Context, Method


class Permute(Method):
    """As many queries as RED made, each on the rows in a new order."""

    needs = ("classic", "red")

    def propose(self, context: Context) -> Iterator[Expr]:
        for attempt in range(context.spent["red"]):
            order = context.rng("order", attempt).permutation(len(context.seen))
            yield context.search(context.seen.take(order))
