from collections.abc import Iterator

from red_bench.expr import Expr
from red_bench.methods.base import Context, Method


class Hyper(Method):
    """One query with each of the system's other parameter sets."""

    def propose(self, context: Context) -> Iterator[Expr]:
        for variant in context.variants:
            yield context.search(context.seen, variant)
