"""One pool of threads for files, frames and detector passes. The networks and OpenCV release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(max(CORES, 2), 16)  # two at least, so that one can work while another waits for a WebUI

_NAME = "webui-anon"
_pool = ThreadPoolExecutor(WORKERS, _NAME)


class _Task(Generic[Result]):
    """Work that runs once, on whichever thread claims it first."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self._unclaimed = [work]
        self.future: Future[Result] | None = Future()

    def run(self) -> bool:
        future = self.future
        try:
            work = self._unclaimed.pop()
        except IndexError:
            return False
        assert future is not None
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)
        return True

    def drop(self) -> None:
        """Free the work and its result: the pool's queue may hold this task for a long time yet."""
        self._unclaimed.clear()
        self.future = None


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2 * WORKERS
) -> Generator[Result, None, None]:
    """``map`` on the pool, with at most ``ahead`` items in hand.

    Calls may nest: a pool thread that would wait runs its own tasks instead, so nothing deadlocks and
    the number of busy threads never passes the pool's size.
    """
    helps = threading.current_thread().name.startswith(_NAME)
    pending: deque[_Task[Result]] = deque()

    def next_result() -> Result:
        future = pending[0].future
        assert future is not None
        while helps and not future.done() and any(task.run() for task in pending):
            pass
        result = future.result()
        pending.popleft().drop()
        return result

    try:
        for item in items:
            pending.append(_Task(partial(function, item)))
            _pool.submit(pending[-1].run)
            if len(pending) >= ahead:
                yield next_result()
        while pending:
            yield next_result()
    finally:
        for task in pending:
            task.drop()
