"""Runs tasks on a Dask cluster, whose workers have seqct too."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any, TypeVar

import distributed

from seqct.harness.support.errors import UsageError

Task = TypeVar("Task")
Value = TypeVar("Value")

_SECONDS_TO_CONNECT = 10
_TASKS_PER_THREAD = 4
_SECONDS_BETWEEN_LOOKS = 0.5


def run_on_cluster(
    function: Callable[[Task], Value],
    tasks: Iterable[Task],
    address: str,
    is_over: Callable[[], bool],
) -> Iterator[tuple[Task, Value | None]]:
    """Like workers.run_in_order. Dask gives the tasks of a worker that dies to another."""
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            yield from _run(client, function, iter(tasks), is_over)
        except (CancelledError, OSError) as error:
            raise UsageError(f"lost the Dask scheduler at {address}: {error}") from None


def _run(
    client: Any,
    function: Callable[[Task], Value],
    tasks: Iterator[Task],
    is_over: Callable[[], bool],
) -> Iterator[tuple[Task, Value | None]]:
    waiting: deque[tuple[Task, Any]] = deque()
    had_workers = True
    while True:
        # Workers come and go, as a batch system starts and ends their jobs.
        threads = sum(client.nthreads().values())
        room = _TASKS_PER_THREAD * max(threads, 1) - len(waiting)
        for task in islice(tasks, max(room, 0)):
            waiting.append((task, client.submit(function, task, pure=False)))
        if not waiting:
            return
        task, future = waiting[0]
        if not threads and had_workers:
            address = client.scheduler.address
            print(f"seqct: the cluster at {address} has no worker: waiting", file=sys.stderr)
        had_workers = bool(threads)
        if not _is_done_soon(future):
            if not threads and is_over():
                return
            continue
        waiting.popleft()
        try:
            yield task, future.result()
        except distributed.KilledWorker:
            yield task, None


def _is_done_soon(future: Any) -> bool:
    try:
        future.exception(timeout=_SECONDS_BETWEEN_LOOKS)
    except TimeoutError:
        return False
    return True
