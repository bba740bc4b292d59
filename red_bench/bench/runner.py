"""The main loop: submit what can start, store what finishes."""

import heapq
import itertools
import queue
import sys
import uuid
from concurrent.futures import Executor, Future
from pathlib import Path

from tqdm import tqdm

from red_bench.bench import backends
from red_bench.bench.cases import Case, Task, cases, still_holds
from red_bench.bench.execute import Job, execute
from red_bench.bench.outcome import FAILED, Outcome
from red_bench.bench.plan import Plan
from red_bench.bench.results import Results
from red_bench.bench.store import TABLE, Writer, open_run
from red_bench.errors import UserError

_BAR = "{desc}: {percentage:3.0f}% |{bar:25}| {n}/{total}, {elapsed} so far, {remaining} left"


class _Schedule:
    """The tasks that can start, earliest case first. Tasks with one key run once."""

    def __init__(self, plan: Plan, records: dict[str, Outcome], retry_failed: bool):
        self.results = Results(plan, list(cases(plan)))
        self._rank = {case: rank for rank, case in enumerate(self.results.cases)}
        self._redo = ("unavailable", *(FAILED if retry_failed else ()))
        self._stored, self._fresh = records, dict[str, Outcome]()
        self._waiting: dict[str, list[Task]] = {}
        self._ticket = itertools.count()
        self.ready: list[tuple[int, int, Task]] = []
        for case in self.results.cases:
            self._advance(case)

    def _known(self, task: Task) -> Outcome | None:
        old = self._stored.get(task.key)
        usable = old and old["status"] not in self._redo and still_holds(old, task)
        return old if usable else self._fresh.get(task.key)

    def _advance(self, case: Case) -> None:
        for task in case.advance(self._known):
            if task.key not in self._waiting:
                heapq.heappush(self.ready, (self._rank[case], next(self._ticket), task))
            self._waiting.setdefault(task.key, []).append(task)

    def finish(self, key: str, outcome: Outcome) -> int:
        """Take a task's outcome. Returns how many rows that settles."""
        self._fresh[key], settled = outcome, 0
        for task in self._waiting.pop(key):
            settled -= len(task.case.outcomes)
            task.case.outcomes[task.method.name] = outcome
            self._advance(task.case)
            settled += len(task.case.outcomes)
        return settled


def run(
    plan: Plan,
    folder: Path,
    jobs: int | None = None,
    scheduler: str | None = None,
    retry_failed: bool = False,
) -> Results:
    """Run what the folder does not hold yet. `runs.csv` is written however the run ends."""
    name = uuid.uuid4().hex
    backend = backends.cluster(name, scheduler) if scheduler else backends.local(name, jobs)
    with open_run(folder, plan) as (records, writer):
        schedule = _Schedule(plan, records, retry_failed)
        try:
            if schedule.ready:
                with backend as (executor, backlog):
                    _work(schedule, executor, backlog, writer, name, folder.resolve() / "logs")
        finally:
            schedule.results.write_csv(folder / TABLE)
    return schedule.results


def _work(
    schedule: _Schedule, executor: Executor, backlog: int, writer: Writer, name: str, logs: Path
) -> None:
    finished: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
    running: dict[Future[Outcome], Task] = {}
    live = sys.stderr.isatty()
    with tqdm(
        total=schedule.results.pending,
        desc=schedule.results.plan.name,
        bar_format=_BAR if live else _BAR + "\n",
        smoothing=0,
        mininterval=0.2 if live else 30,
    ) as progress:
        while schedule.ready or running:
            while schedule.ready and len(running) < backlog:
                task = heapq.heappop(schedule.ready)[-1]
                future = executor.submit(execute, Job.of(task, name, logs))
                running[future] = task
                future.add_done_callback(finished.put)
            task = running.pop(future := finished.get())
            try:
                outcome = future.result()
            except Exception as error:  # not the task's fault: `execute` reports those
                raise UserError(
                    f"a task could not be run: {type(error).__name__}: {error}. "
                    "Finished tasks are safe; run the same command again to go on"
                ) from error
            writer.append(task.key, task.labels(), outcome)
            progress.update(schedule.finish(task.key, outcome))
