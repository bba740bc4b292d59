"""Residuals for Equation Discovery, as in Brugger et al. (doi 10.1007/978-3-032-05461-6_7)."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from annotated_types import Ge

from red_bench.expr import Expr, Path, mse, nodes, replace, residual, subtree
from red_bench.methods.base import Candidate, Context, Method, Step, best
from red_bench.problem import Problem


class RED(Method):
    """Fits each node's residual in turn, and keeps what lowers the validation error."""

    #: The most queries.
    iterations: Annotated[int, Ge(1)] = 10
    #: The validation MSE below which it stops.
    target: Annotated[float, Ge(0)] = 1e-10

    def propose(self, context: Context) -> Iterator[Candidate]:
        assert context.start is not None
        tree, train = context.start, context.train
        error, queue = mse(tree, context.validation), _open_nodes(tree, changed=())
        steps: tuple[Step, ...] = ()
        while queue and context.queries < self.iterations and error >= self.target:
            path = queue.popleft()
            wanted = residual(tree, path, train.X, train.y)
            usable = np.isfinite(wanted)
            if 2 * usable.sum() < len(train):
                continue
            found = context.search(Problem(train.X[usable], wanted[usable]))
            trial, step = replace(tree, path, found), Step(subtree(tree, path), found, "residual")
            trial_error = mse(trial, context.validation)
            yield Candidate(trial, kept=trial_error < error, steps=(*steps, step))
            if trial_error < error:
                tree, error, steps = trial, trial_error, (*steps, step)
                queue = _open_nodes(tree, changed=path)

    def pick(self, equations: Sequence[Expr], context: Context) -> int:
        return best(equations, lambda expr: mse(expr, context.validation))


def _open_nodes(tree: Expr, changed: Path) -> deque[Path]:
    """All nodes but the changed one and its ancestors, whose residuals are as they were."""
    return deque(path for path, _ in nodes(tree) if path != changed[: len(path)])
