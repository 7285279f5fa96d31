"""One pool of threads for files, frames and detector passes. The networks and OpenCV release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, TypeVar

import cv2
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MOST_THREADS = 16
_NAME = "webui-anon"
_END: Any = object()


class _Pool:
    def __init__(self) -> None:
        self.size = self._cores = self._waiting = 0
        self._lock = threading.RLock()
        self.use(CORES)

    def use(self, cores: int) -> None:
        self._resize(cores=min(cores, MOST_THREADS))

    @contextmanager
    def with_more(self, count: int) -> Iterator[None]:
        """Add threads for a while, for work that mostly waits on a server."""
        self._resize(more=count)
        try:
            yield
        finally:
            self._resize(more=-count)

    def _resize(self, cores: int = 0, more: int = 0) -> None:
        """Replace the pool. The old threads finish what they were given, and end."""
        with self._lock:
            self._cores, self._waiting = cores or self._cores, self._waiting + more
            if (size := self._cores + self._waiting) != self.size:
                self.size, self.executor = size, ThreadPoolExecutor(size, _NAME)


POOL = _Pool()


def limit_library_threads() -> None:
    """For the whole process. Work is spread over the pool, and threads below that would only compete for its cores."""
    cv2.setNumThreads(1)
    threadpool_limits(1, "blas")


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
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int | None = None
) -> Generator[Result, None, None]:
    """``map`` on the pool, with at most ``ahead`` items in hand: by default, a few more than it has threads.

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
            POOL.executor.submit(pending[-1].run)
            if len(pending) >= (ahead or POOL.size + 2):
                yield next_result()
        while pending:
            yield next_result()
    finally:
        for task in pending:
            task.drop()


def together(*jobs: Callable[[], Any]) -> list[Any]:
    return list(ordered_map(lambda job: job(), jobs, len(jobs)))


def prefetched(items: Iterable[Item]) -> Iterator[Item]:
    """A free thread makes the next item while this one is in use."""
    take = partial(next, iter(items), _END)
    item = take()
    while item is not _END:
        task = _Task(take)
        future = task.future
        assert future is not None
        POOL.executor.submit(task.run)
        try:
            yield item
            task.run()
            item = future.result()
        finally:
            task.drop()
