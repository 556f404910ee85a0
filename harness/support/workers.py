"""Runs the engine in child processes, so that a simulator's crash costs one task and no more."""

import ctypes
import functools
import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import TypeVar

Task = TypeVar("Task")
Value = TypeVar("Value")

_PR_SET_PDEATHSIG = 1
# Results are taken in order, so the other workers need a queue while one task runs long.
_TASKS_PER_WORKER = 3


def die_with_parent(by: signal.Signals = signal.SIGKILL) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, by)


def _start_worker() -> None:
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _pool(jobs: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start_worker)


def run_alone(function: Callable[[], Value]) -> Value | None:
    """Returns None if the task kills its process."""
    with _pool(1) as pool:
        try:
            return pool.submit(function).result()
        except BrokenProcessPool:
            return None


def run_in_order(
    function: Callable[[Task], Value],
    tasks: Iterable[Task],
    jobs: int,
    cluster: str | None = None,
    is_over: Callable[[], bool] = lambda: False,
) -> Generator[tuple[Task, Value | None], None, None]:
    """Yields each task with its value, or with None if it kills its process.

    Once `is_over`, it no longer waits for a cluster that has no worker.
    """
    if cluster:
        # Dask takes long to import.
        from seqct.harness.support.cluster import run_on_cluster

        yield from run_on_cluster(function, tasks, cluster, is_over)
        return
    remaining = iter(tasks)
    while True:
        waiting: deque[Task] = deque()
        futures: deque[Future[Value]] = deque()
        pool = _pool(jobs)
        try:
            while True:
                for task in islice(remaining, jobs * _TASKS_PER_WORKER - len(waiting)):
                    waiting.append(task)
                    futures.append(pool.submit(function, task))
                if not waiting:
                    return
                value = futures.popleft().result()
                yield waiting.popleft(), value
        except BrokenProcessPool:
            # One death fails every task in the pool. Running each alone tells which one it was.
            for task in waiting:
                yield task, run_alone(functools.partial(function, task))
        finally:
            pool.shutdown(cancel_futures=True)
