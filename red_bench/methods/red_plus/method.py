"""RED+ as a method."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Gt

from red_bench.expr import Call, Expr, nodes, parse, unguard
from red_bench.methods.base import Candidate, Context, Method, Step
from red_bench.systems.sieve.vocabulary import check_operators

if TYPE_CHECKING:
    from red_bench.methods.red_plus.fixed import Fixed


class REDPlus(Method):
    """RED with a ranked queue, new terms and factors, refitting, pruning and rounding."""

    always: ClassVar[bool] = True

    #: The most queries.
    queries: Annotated[int, Ge(0)] = 10
    #: The most work, in units of about one second of one core. A query counts as a quarter.
    effort: Annotated[float, Gt(0)] = 7.0
    #: Whether to edit equations directly between queries.
    edits: bool = True
    #: The operators that equations may use, besides those of the start; None allows all.
    operators: tuple[str, ...] | None = None
    #: Subtrees of the start, as text over x0, x1..., that must stay as they are.
    fixed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_operators(self.operators)

    def warm_up(self) -> None:
        from red_bench.methods.red_plus import loop  # noqa: F401
        from red_bench.systems.sieve.system import Sieve

        Sieve().warm_up()  # the two share their compiled kernels

    def _fixed(self, context: Context) -> "Fixed":
        from red_bench.methods.red_plus.fixed import Fixed

        columns = context.train.X.shape[1]
        names = [f"x{i}" for i in range(columns)]
        return Fixed([parse(text, names) for text in self.fixed], columns)

    def propose(self, context: Context) -> Iterator[Candidate]:
        """Each equation that joins the front; at the end, the front fitted on all seen rows."""
        candidates = self._candidates(context)
        while True:
            with np.errstate(all="ignore"):  # not around the yield, where the caller's code runs
                candidate = next(candidates, None)
            if candidate is None:
                return
            yield candidate

    def _candidates(self, context: Context) -> Iterator[Candidate]:
        from red_bench.methods.red_plus.choice import ROWS, ranking
        from red_bench.methods.red_plus.loop import Loop
        from red_bench.systems.sieve.judge import Fit, Judge, reweighted, spread
        from red_bench.systems.sieve.polish import finished, on_all_rows, polish, settle
        from red_bench.systems.sieve.search import search_rows

        fixed, start, operators = self._fixed(context), context.start, self.operators
        train, validation = fixed.extend(context.train), fixed.extend(context.validation)
        required, seen = fixed.required(start), train.join(validation)
        if start is not None:
            start = unguard(fixed.hide(start), seen.X)
            if operators is not None:
                operators = (*operators, *[n.op for _, n in nodes(start) if isinstance(n, Call)])
        whole = Judge(seen, operators, required)
        loop = Loop(self, context, whole.on(search_rows(train, start)), start)

        def shown(fit: Fit, judge: Judge, steps: Sequence[Step]) -> Candidate:
            def part(expr: Expr) -> Expr:
                return fixed.reveal(judge.normal.rewrite(expr))

            told = [Step(part(step.before), part(step.after), step.how) for step in steps]
            told = [step for step in told if step.before != step.after]
            return Candidate(fixed.reveal(finished(fit, judge)), steps=tuple(told))

        found = []
        for state in loop.run():
            found.append(state)
            yield shown(state.fit, loop.judge, state.steps)
        if not found:
            return

        order = ranking([state.fit.expr for state in found], train, validation)
        leaders = [found[i] for i in order[:3]]
        sample = whole.on(spread(seen, 2 * ROWS))
        for state in loop.front:
            if state not in leaders and (fit := sample.fit(state.fit.expr, 20)).error < np.inf:
                yield shown(fit, sample, state.steps)
        judge = reweighted(sample, leaders[0].fit.expr)
        for state in reversed(leaders):
            forms = [state.fit.expr]
            if not judge.exact(judge.measure(state.fit.expr)):
                forms.append(polish(settle(state.fit.expr, judge), judge).expr)
            for form in forms:
                if (fit := on_all_rows(form, whole)).error < np.inf:
                    yield shown(fit, whole, state.steps)

    def pick(self, equations: Sequence[Expr], context: Context) -> int:
        from red_bench.methods.red_plus.choice import choose

        fixed = self._fixed(context)
        rows = fixed.extend(context.train), fixed.extend(context.validation)
        return choose([fixed.hide(expr) for expr in equations], *rows)
