"""Runs tasks on a Dask cluster, whose workers have seqct too."""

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


def run_on_cluster(
    function: Callable[[Task], Value], tasks: Iterable[Task], address: str
) -> Iterator[tuple[Task, Value | None]]:
    """Like workers.run_in_order. Dask gives the tasks of a worker that dies to another."""
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            yield from _run(client, function, iter(tasks))
        except (CancelledError, OSError) as error:
            raise UsageError(f"lost the Dask scheduler at {address}: {error}") from None


def _run(
    client: Any, function: Callable[[Task], Value], tasks: Iterator[Task]
) -> Iterator[tuple[Task, Value | None]]:
    waiting: deque[tuple[Task, Any]] = deque()
    while True:
        # Workers come and go, as a batch system starts and ends their jobs.
        room = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1) - len(waiting)
        for task in islice(tasks, max(room, 0)):
            waiting.append((task, client.submit(function, task, pure=False)))
        if not waiting:
            return
        task, future = waiting.popleft()
        try:
            yield task, future.result()
        except distributed.KilledWorker:
            yield task, None
