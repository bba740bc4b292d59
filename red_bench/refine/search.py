"""Running one of the benchmark's methods on a user's rows."""

import _thread
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
from threadpoolctl import threadpool_limits

from red_bench.errors import UserError
from red_bench.expr import Expr, evaluate, text, unguard
from red_bench.expr.parse import operator_named
from red_bench.methods import METHODS, Candidate, Context, Method
from red_bench.refine.request import Request
from red_bench.refine.split import Split
from red_bench.systems import SYSTEMS, System

#: Called with each equation that the search keeps.
Progress = Callable[[Expr], None]
_GRACE = 2.0  # seconds that a method has to wind up


@dataclass(frozen=True)
class Found:
    #: The method's pick, if there is anything to pick.
    pick: Candidate | None
    others: list[Expr]
    stopped: Literal["finished", "time", "interrupted"]


def engines(request: Request) -> tuple[System, Method]:
    """The system and the method, with the user's restrictions as their settings."""
    options = request.options
    system, method = SYSTEMS.find(options.system), METHODS.find(options.method)
    if not issubclass(system, System):
        raise UserError(f"{options.system} gives no equation, so it cannot refine one")
    if method.needs_truth or set(method.needs) - {"classic"}:
        raise UserError(f"the method {options.method} runs only in a benchmark")
    wishes: dict[str, Any] = {}
    if options.operators is not None:
        wishes["operators"] = tuple(dict.fromkeys(map(operator_named, options.operators)))
    if request.fixed:
        wishes["fixed"] = tuple(map(text, request.fixed))
    if options.effort != 1:
        wishes["effort"] = options.effort * getattr(method, "effort", 1)
    if unmet := set(wishes) - {setting.name for setting in fields(method)}:
        raise UserError(f"the method {options.method} has no setting {unmet.pop()!r}; use red-plus")
    # Another system's `operators` may be in its own terms; the method holds its answers to ours.
    own = (
        {"operators": wishes["operators"]}
        if "operators" in wishes and options.system == "sieve"
        else {}
    )
    pair = system(**own), method(**wishes)
    for name, part in zip((options.system, options.method), pair, strict=True):
        if reason := part.missing():
            raise UserError(f"{name} is unavailable: {reason}")
    return pair


def search(
    request: Request, rows: Split, start: Expr | None, progress: Progress | None = None
) -> Found:
    """Search until the method ends, the time is up or the user presses Ctrl-C."""
    system, method = engines(request)
    options, X = request.options, request.data.problem.X
    context = Context(rows.train, rows.validation, system, ("refine", options.seed), start)
    if not len(rows.validation) and not method.self_sufficient:
        context.validation = rows.train
    context.jobs = options.jobs
    kept = [] if start is None else [Candidate(start)]
    stopped: Any = "finished"
    system.warm_up()
    method.warm_up()
    context.deadline = time.monotonic() + options.seconds
    try:
        # Warming up may have loaded libraries that the caller's limit on threads did not know.
        with threadpool_limits(1), _interrupted_after(options.seconds + _GRACE):
            if start is None and method.needs and not method.self_sufficient:
                context.start = context.search(context.seen)
                kept.append(Candidate(context.start))
            for proposal in method.propose(context):
                candidate = proposal if isinstance(proposal, Candidate) else Candidate(proposal)
                if candidate.kept:
                    kept.append(candidate)
                    if progress:
                        progress(candidate.expr)
                if not context.cut_short and context.out_of_time():  # else the method is winding up
                    break
        stopped = "time" if context.cut_short else "finished"
    except (KeyboardInterrupt, SystemError) as error:
        # Ctrl-C that arrives within compiled code comes out wrapped.
        if not isinstance(error.__cause__ or error, KeyboardInterrupt):
            raise
        stopped = "time" if context.out_of_time() else "interrupted"

    def pick() -> Candidate | None:
        return kept[method.pick([each.expr for each in kept], context)] if kept else None

    def is_defined(candidate: Candidate) -> bool:
        return bool(np.isfinite(evaluate(candidate.expr, X)).all())

    # The inputs of all rows, but never their targets, veto an equation that lacks a value there.
    if (best := pick()) and not is_defined(best):
        if not is_defined(kept[0]):
            context.start = None  # a method takes the first equation for the start
        kept = list(filter(is_defined, kept))
        best = pick()
    plain = best and Candidate(unguard(best.expr, X), steps=best.steps)
    return Found(plain, [candidate.expr for candidate in kept], stopped)


@contextmanager
def _interrupted_after(seconds: float) -> Iterator[None]:
    """Press Ctrl-C for the user, where that is ours to handle: one query may outlast the limit."""
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), _thread.interrupt_main)
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
