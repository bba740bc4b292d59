"""The RED+ loop: take the most promising equation, edit it or query its residuals, keep the front."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from red_bench.expr import Call, Const, Expr, Var, nodes, subtree, variables
from red_bench.methods.base import Context, Step
from red_bench.methods.red_plus.choice import refitted
from red_bench.methods.red_plus.edits import Edit, Editor
from red_bench.methods.red_plus.pool import Pool, State
from red_bench.methods.red_plus.queries import Queue
from red_bench.problem import Problem
from red_bench.systems.sieve.bank import Bank
from red_bench.systems.sieve.judge import Fit, Judge, relative, reweighted
from red_bench.systems.sieve.length import length, parameter_count
from red_bench.systems.sieve.polish import polish, prune_and_round, settle
from red_bench.systems.sieve.search import relevant
from red_bench.tune import T

if TYPE_CHECKING:
    from red_bench.methods.red_plus.method import REDPlus

_SECOND = 1e6  # units of work
_QUERY = 0.25 * _SECOND  # what a query is taken to cost, whatever the system
_BATCH = 2  # queries that are asked together
_LONGEST = 90.0  # no edit makes an equation longer than this, unless it beats the best


class Loop:
    def __init__(self, settings: "REDPlus", context: Context, judge: Judge, start: Expr | None):
        self.settings, self.context, self.start = settings, context, start
        self.plain = judge
        rows = judge.problem
        self.judge = judge if rows.weights is not None else judge.on(relative(rows, rows.y, 1.0))
        self.pool, self.queue = Pool(self.judge), Queue(self.judge)
        #: The best polished equation of each length that no shorter one matches.
        self.front: list[State] = []
        self.best: State | None = None
        self._improved_at = self._greedy_work = self._asked = 0.0
        self._columns, self._learned = list[int](), dict[Expr, None]()
        self._banks: set[tuple[object, ...]] = set()

    def run(self) -> Iterator[State]:
        """Yield each equation that joins the front."""
        yield from self._begin()
        while not self._finished() and (state := self._next()):
            if not state.polished:
                self.pool.retire(state)
                yield from self._admit(prune_and_round(self._settled(state), self.judge), state)
            else:
                yield from self._expand(state)
            if self._query_is_due():
                yield from self._ask()

    def _begin(self) -> Iterator[State]:
        """Fit the start, and unless that is enough, ask the system for the whole target."""
        seeds: list[tuple[Expr, tuple[Step, ...]]] = []
        if self.start is not None:
            fit = refitted(self.start, self.judge)
            seeds.append((fit.expr, (Step(self.start, fit.expr, "refit"),)))
            yield from self._admit(prune_and_round(fit, self.judge), State(fit, 0, seeds[0][1]))
            if self._finished():
                return
        answers = [self.judge.fit(Const(0.0)).expr]
        if self.settings.queries and not self.context.out_of_time():
            answers += self._answers([self.plain.problem])[0]
        for required in self.judge.required:
            answers = [a if required in variables(a) else a + 0.0 * Var(required) for a in answers]
        for answer in answers:
            seeds.append((answer, (Step(self.start or answers[0], answer, "search"),)))

        # Now that there is a fair equation, its misfit can say how to weight the rows.
        fits = [self.judge.fit(expr, 20, 1e-3) for expr, _ in seeds]
        leader, spent = min(fits, key=self.judge.score), self.judge.work
        if not self.judge.exact(leader):
            self.judge = reweighted(self.plain, leader.expr)
        self.judge.work = self._improved_at = spent
        self.pool, self.queue = Pool(self.judge), Queue(self.judge)
        self.front, self.best, self._columns = [], None, relevant(self.judge)
        for family, (fit, (_, steps)) in enumerate(zip(fits, seeds, strict=True)):
            state = State(fit, family, steps)
            if fit is leader or not family:
                yield from self._admit(prune_and_round(self._settled(state), self.judge), state)
            else:
                yield from self._offer(self.judge.fit(fit.expr, 20, 1e-3), family, steps)
            if self._finished():
                return

    def _answers(self, problems: list[Problem]) -> list[list[Expr]]:
        from red_bench.expr import unguard

        self._asked += len(problems)
        self.judge.work += _QUERY * len(problems)
        found = self.context.search_many(problems)
        return [[self.judge.tidy(unguard(e, self.judge.X)) for e in answers] for answers in found]

    def _settled(self, state: State) -> Fit:
        return settle(state.fit.expr, self.judge)

    def _next(self) -> State | None:
        """Mostly the pool's choice; a share of the work goes to the best, however long it is."""
        if self._greedy_work < T("greedy", 0.15) * self.judge.work:
            if state := self.pool.most_accurate(
                T("gprice", 0.1) if self._is_smooth() else self.judge.price / self.judge.rows
            ):
                self._greedy_work += (
                    (30 + state.polished * 500)
                    * (state.fit.expr.size + 20)
                    * (0.5 + self.judge.rows / 360)
                )
                return state
        return self.pool.next()

    def _is_smooth(self) -> bool:
        return self.best is not None and self.best.fit.error < 1e-3 * self.judge.variance

    def _finished(self) -> bool:
        """Out of time or work, or the best equation has stood for long enough."""
        if self.context.out_of_time() or self.judge.work > self.settings.effort * _SECOND:
            return True
        if self.best is None:
            return False
        size, count = length(self.best.fit.expr), parameter_count(self.best.fit.expr)
        if self.judge.exact(self.best.fit):
            # Many parameters can match a smooth function to the last digit, so look for fewer.
            patience = 0.04 * max(count - 4, 0) ** 2 + 0.02 * max(size - 35, 0)
        elif self.best.fit.error > 0.2 * self.judge.variance and count:
            return False
        else:
            patience = 0.3 + (size / T("patience", 13)) ** 2
        return self.judge.work - self._improved_at >= patience * _SECOND * self.settings.effort / 7

    def _offer(self, fit: Fit, family: int, steps: tuple[Step, ...]) -> Iterator[State]:
        """Queue a fitted equation. One that may be the best is polished at once."""
        if not self.pool.is_new(fit):
            return
        fit = Fit(self.judge.tidy(fit.expr), fit.error)
        if not self.judge.allows(fit.expr):
            return
        state = State(fit, family, steps)
        if fit.error < 1e-17 * self.judge.variance and not (
            self.best
            and self.best.fit.error < fit.error
            and self.best.fit.expr.size < fit.expr.size
        ):
            fit = settle(fit.expr, self.judge, 300)
            if fit.error <= self.judge.floor:
                yield from self._admit(prune_and_round(fit, self.judge), state)
                return
        if length(fit.expr) <= _LONGEST or not self.best or self.judge.score(fit) < self.best.score:
            self.pool.add(state)

    def _admit(self, fit: Fit, origin: State) -> Iterator[State]:
        """Put a pruned and rounded equation in the pool, and on the front if it belongs there."""
        if not self.pool.is_new(fit, length(fit.expr)) or not self.judge.allows(fit.expr):
            return
        score = self.judge.score(fit)
        close = self.best is None or score < self.best.score + 12
        if close and (fit.error <= self.judge.floor or length(fit.expr) < 35):
            score = self.judge.score(fit := polish(fit, self.judge))
        steps = origin.steps
        if fit.expr.size < origin.fit.expr.size:
            steps = (*steps, Step(origin.fit.expr, fit.expr, "tidy"))
        state = State(fit, origin.family, steps, polished=True, score=score)
        self.pool.add(state)
        if self.best is None or score < self.best.score:
            if self.best is None or score < self.best.score - 1:
                self._improved_at = self.judge.work
            self.best = state
        size = length(fit.expr)
        rivals = [s for s in self.front if length(s.fit.expr) <= size]
        if state is self.best or (score < np.inf and all(fit.error < s.fit.error for s in rivals)):
            kept = [s for s in self.front if length(s.fit.expr) < size or s.fit.error < fit.error]
            self.front = [*kept, state]
            yield state

    def _try(self, edits: Iterable[Edit], parent: State) -> Iterator[State]:
        for edit in edits:
            fit = self.judge.fit(edit.expr, int(T("evals", 25)), T("tol", 1e-3))
            step = Step(edit.before, subtree(fit.expr, edit.path), edit.how)
            yield from self._offer(fit, parent.family, (*parent.steps, step))
            if self._finished():
                return

    def _bank(self, level: int) -> list[Bank]:
        """The system's own terms, if it offers any, over the columns that seem to matter."""
        if (offer := getattr(self.context.system, "bank", None)) is None or not self._columns:
            return []
        if self.best and self.best.fit.error < 1e-3 * self.judge.variance:
            used = sorted(variables(self.best.fit.expr))
            if len(used) < len(self._columns) and self.judge.work > _SECOND and used:
                self._columns = used
        bank = offer(self.judge.X, self._columns, level)
        if (key := (*self._columns, None, level)) not in self._banks:
            self._banks.add(key)
            self.judge.work += len(bank) * len(self.judge.y) / 30
        return [bank]

    def _expand(self, state: State) -> Iterator[State]:
        again = state.visits > 0
        self.pool.visit(state, last=again or not self.settings.edits)
        editor = Editor(state.fit.expr, self.judge)
        if self.settings.edits:
            if not again:
                yield from self._try(editor.adjustments(), state)
            if self._finished():
                return
            more = [*map(Var, range(self.judge.X.shape[1])), *list(self._learned)[-30:]]
            banks = self._bank(2 if again else 1)
            banks += [editor.own_terms(more)] if T("own", 1) or not banks else []
            count = int(T("count", 30))
            yield from self._try(
                editor.additions(banks, *((2 * count, 3) if again else (count, 2))), state
            )
        if not again:
            self.queue.offer(state, editor)

    def _query_is_due(self) -> bool:
        """Queries are spread over the work, so that later ones are about better equations."""
        left = self.settings.queries - self._asked
        share = self.judge.work / (self.settings.effort * _SECOND)
        due = not self.settings.edits or self._asked < share * self.settings.queries
        return left > 0 and due and not self._finished()

    def _ask(self) -> Iterator[State]:
        if not (queries := self.queue.take(min(_BATCH, int(self.settings.queries - self._asked)))):
            return
        for query, answers in zip(
            queries, self._answers([q.problem for q in queries]), strict=True
        ):
            for answer in answers:
                yield from self._try(query.edits(answer), query.state)
            if not hasattr(self.context.system, "bank"):
                parts = [node for _, node in nodes(answers[0]) if isinstance(node, Call)]
                self._learned |= dict.fromkeys(part for part in parts if part.size < 8)
