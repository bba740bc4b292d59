from collections.abc import Iterator

from red_bench.expr import Expr
from red_bench.methods.base import Context, Method


class Classic(Method):
    """One query. Its equation is the other methods' start."""

    needs = ()

    def propose(self, context: Context) -> Iterator[Expr]:
        yield context.search(context.seen)
