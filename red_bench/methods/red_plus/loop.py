"""The RED+ loop: take the most promising equation, edit it or query its residuals, keep the front."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from red_bench.expr import Call, Const, Expr, Var, nodes, text, variables
from red_bench.methods.base import Context, Step
from red_bench.methods.red_plus.choice import refitted
from red_bench.methods.red_plus.edits import Edit, Editor
from red_bench.methods.red_plus.pool import Pool, State
from red_bench.methods.red_plus.queries import Queue
from red_bench.methods.red_plus.symmetry import reduction
from red_bench.problem import Problem
from red_bench.systems.sieve.bank import LARGE, MEDIUM, WAVES, Bank
from red_bench.systems.sieve.judge import Fit, Judge, relative, reweighted
from red_bench.systems.sieve.length import length, parameter_count
from red_bench.systems.sieve.polish import polish, prune_and_round, settle
from red_bench.systems.sieve.search import SKETCH, relevant
from red_bench.tune import T

if TYPE_CHECKING:
    from red_bench.methods.red_plus.method import REDPlus

_SECOND = 1e6  # units of work
_QUERY = 0.25 * _SECOND  # what a query is taken to cost, whatever the system
_BATCH = 2  # queries that are asked together
_LONGEST = 70.0  # no edit makes an equation longer than this, unless it beats the best


class Loop:
    def __init__(self, settings: "REDPlus", context: Context, judge: Judge, start: Expr | None, budget: float | None = None):
        self.settings, self.context, self.start = settings, context, start
        self.plain, self.budget = judge, budget or settings.effort * _SECOND
        self._reductions, self._reduced_at = set[str](), np.inf
        self._last_look: State | None = None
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
        while not self._spent():
            if self._finished():
                if (best := self.best) is None or best is self._last_look or self.judge.exact(best.fit):
                    return
                # Before the misfit is taken for noise, the best equation gets the widest search.
                self._last_look, self._improved_at = best, self._improved_at + _SECOND
                while best.visits < 2:
                    yield from self._expand(best)
                self._improved_at -= _SECOND * (self.best is best)
                continue
            yield from self._reduce()
            before, greedy = self.judge.work, self._greedy()
            if (state := greedy or self.pool.next()) is None:
                if self._asked < self.settings.queries and self.queue:
                    yield from self._ask()
                    continue
                return
            if state.polished:
                yield from self._expand(state)
            else:
                self.pool.retire(state)
                yield from self._admit(prune_and_round(self._settled(state), self.judge), state)
            self._greedy_work += (self.judge.work - before) * (greedy is not None)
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
        self.sketch = self.judge.sketch(int(T("sketch", SKETCH)))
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

    def _greedy(self) -> State | None:
        """A share of the work goes to the most accurate equations, however long they are."""
        if self._greedy_work > T("greedy", 0.15) * self.judge.work:
            return None
        smooth = self.best is not None and self.best.fit.error < 1e-5 * self.judge.variance
        price = T("gprice", 0.15) if smooth else self.judge.price / self.judge.rows
        return self.pool.most_accurate(price)

    def _reduce(self) -> Iterator[State]:
        """If an accurate equation shows that fewer variables do, search in those for a while."""
        state = self.pool.most_accurate(self.judge.price / self.judge.rows, untried=False)
        if state is None or not T("reduce", 1) or self.judge.required or len(self._columns) < 2 or len(self._reductions) > 3:
            return
        if not state.fit.error < min(0.03 * self.judge.variance, self._reduced_at / 10):
            return
        if self.best is None or length(self.best.fit.expr) < 14 or self.judge.exact(self.best.fit):
            return
        self._reduced_at = state.fit.error
        found = reduction(state.fit, self.judge)
        if found is None or len(found.groups) >= len(self._columns):
            return
        name = " ".join(text(expr, digits=1) for expr in (found.factor, *found.groups))
        name += str(state.fit.error < 1e-5 * self.judge.variance)
        if name in self._reductions or (rows := found.problem(self.judge.problem)) is None:
            return
        if T("debug", 0): print("reduce", self.judge.work, state.fit.error / self.judge.variance, text(found.factor), [text(g) for g in found.groups])
        self._reductions.add(name)
        sure = state.fit.error < 1e-5 * self.judge.variance
        budget = (T("rshare", 0.6) if sure else T("rshare2", 0.2)) * (self.budget - self.judge.work)
        settings = replace(self.settings, queries=min(int(self.settings.queries - self._asked), 3))
        inner = Loop(settings, self.context, self.judge.on(rows), None, budget)
        for _ in inner.run():
            pass
        self.judge.work += inner.judge.work
        self._asked += inner._asked
        family = self.pool.families
        for other in sorted(inner.front, key=lambda other: other.score):
            fit = self.judge.fit(self.judge.tidy(found.restore(other.fit.expr)), 30, 1e-4)
            steps = (*state.steps, Step(state.fit.expr, fit.expr, "fewer variables"))
            if other is inner.best:
                yield from self._admit(prune_and_round(fit, self.judge), State(fit, family, steps))
            elif not self._finished():
                yield from self._offer(fit, family, steps)

    def _spent(self) -> bool:
        return self.context.out_of_time() or self.judge.work > self.budget

    def _finished(self) -> bool:
        """Out of time or work, or the best equation has stood for long enough."""
        if self._spent():
            return True
        if self.best is None:
            return False
        size, count = length(self.best.fit.expr), parameter_count(self.best.fit.expr)
        if self.judge.exact(self.best.fit):
            # Many parameters can match a smooth function to the last digit, so look for fewer.
            patience = 0.04 * max(count - 4, 0) ** 2 + 0.02 * max(size - 35, 0)
        else:
            patience = 0.3 + (size / T("patience", 13)) ** 2
            patience += 3 * (self.best.fit.error > 0.2 * self.judge.variance)
        return self.judge.work - self._improved_at >= patience * _SECOND

    def _offer(self, fit: Fit, family: int, steps: tuple[Step, ...]) -> Iterator[State]:
        """Queue a fitted equation. One that may be the best is polished at once."""
        if not self.pool.is_new(fit):
            return
        restricted = self.judge.operators is not None or self.judge.required
        if restricted and not self.judge.allows(self.judge.tidy(fit.expr)):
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
            step = edit.step(fit.expr)
            yield from self._offer(fit, parent.family, (*parent.steps, step))
            if self._finished():
                return

    def _bank(self, level: int) -> list[Bank]:
        """The system's own terms, if it offers any, over the columns that seem to matter."""
        if (offer := getattr(self.context.system, "bank", None)) is None or not self._columns:
            return []
        bank = offer(self.sketch.X, self._columns, level)
        if (key := (*self._columns, None, level)) not in self._banks:
            self._banks.add(key)
            self.judge.work += len(bank) * len(self.sketch.y) / 25
        return [bank]

    def _expand(self, state: State) -> Iterator[State]:
        again = state.visits > 0
        self.pool.visit(state, last=again or not self.settings.edits)
        editor = Editor(state.fit.expr, self.sketch)
        if self.settings.edits:
            if not again:
                yield from self._try(editor.adjustments(), state)
            if self._finished():
                return
            more = [*map(Var, range(self.judge.X.shape[1])), *list(self._learned)[-30:]]
            banks = self._bank(LARGE if again else MEDIUM)
            if again and (state is self.best or state.fit.error > 0.02 * self.judge.variance):
                banks += self._bank(WAVES)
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
        share = self.judge.work / self.budget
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
