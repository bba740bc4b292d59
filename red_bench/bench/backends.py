"""Where tasks run: threads on this machine, or a dask.distributed cluster."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress

from red_bench.bench.execute import stop
from red_bench.component import missing_extra
from red_bench.errors import UserError

_CLUSTER_BACKLOG = 5000  # workers may join at any time, so their number is no guide


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def local(run: str, jobs: int | None) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many tasks to keep submitted. Leaving kills all its children."""
    jobs = jobs or cores()
    executor = ThreadPoolExecutor(jobs)
    try:
        yield executor, jobs + 1
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        stop(run)
        executor.shutdown()


@contextmanager
def cluster(run: str, address: str) -> Iterator[tuple[Executor, int]]:
    if missing := missing_extra("distributed", "cluster"):
        raise UserError(missing)
    from distributed import Client

    try:
        client = Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        executor = client.get_executor(pure=False)
        try:
            yield executor, _CLUSTER_BACKLOG
        finally:
            if client.status == "running":
                with suppress(OSError):  # a worker that is gone has no children either
                    executor.shutdown(wait=False)
                    client.run(stop, run, on_error="ignore")
