from collections.abc import Iterator

from red_bench.expr import Expr
from red_bench.methods.base import Context, Method


class Refit(Method):
    """All constants of the start, refitted by Levenberg-Marquardt."""

    def warm_up(self) -> None:
        from red_bench.expr.constants import warm_up

        warm_up()

    def propose(self, context: Context) -> Iterator[Expr]:
        from red_bench.expr.constants import fit_constants

        assert context.start is not None
        yield fit_constants(context.start, context.seen)
