"""Where a job's items are worked on: on this process's threads, in other processes, or on a Dask cluster."""

import logging
import os
import pickle
import queue
import secrets
import signal
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Generic, Protocol

from webui_anon.core.errors import AnonError, ConfigError
from webui_anon.runtime.extras import require
from webui_anon.runtime.threads import CORES, POOL, Item, Result, ordered_map

log = logging.getLogger(__name__)

_TRIES = 3  # as in Dask: an item on which three workers died is taken to be the cause
_MOST_QUEUED = 2000
_CONNECT_S = 10
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # OpenBLAS's thread pool is slow to start, and never used
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # or loky takes the networks' memory for a leak, and restarts workers
}


@dataclass(frozen=True)
class Job(Generic[Item, Result]):
    here: Callable[[Item], Result]
    elsewhere: Callable[[], Callable[[Item], Result]]
    """Makes a worker's own version of ``here``. It must be picklable, and each worker calls it once."""
    lost: Callable[[Item, str], Result]
    """The result for an item whose workers kept dying, from the reason."""
    at_once: int
    """How many items this process may have in hand."""


class Executor(Protocol):
    def map(self, job: Job[Item, Result], items: Sequence[Item]) -> Generator[Result, None, None]:
        """One result for each item, in any order. Closing it ends the work."""


class Threads:
    def map(self, job: Job[Item, Result], items: Sequence[Item]) -> Generator[Result, None, None]:
        return ordered_map(job.here, items, job.at_once)


class _Notes(logging.Handler):
    """Collects a worker's log messages, which are sent to the parent with its next result."""

    def __init__(self) -> None:
        super().__init__()
        self.waiting: list[tuple[int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.waiting.append((record.levelno, self.format(record)))


_notes, _setting_up = _Notes(), threading.Lock()
_set_up: dict[str, Callable[[Any], Any]] = {}


def _work(name: str, packed: bytes, level: int, item: Any) -> tuple[Any, list[tuple[int, str]]]:
    """Runs in a worker, which keeps what it has set up for the latest few jobs."""
    with _setting_up:
        if name not in _set_up:
            logger = logging.getLogger("webui_anon")
            logger.setLevel(level)
            logger.addHandler(_notes)
            for earlier in list(_set_up)[:-2]:
                del _set_up[earlier]
            _set_up[name] = pickle.loads(packed)()
        function = _set_up[name]
    (result,) = ordered_map(function, [item])  # on a pool thread, which runs its own subtasks while it waits for them
    notes, _notes.waiting = _notes.waiting, []
    return result, notes


class _Remote(ABC):
    lanes: int
    """How many items can be in progress at once."""
    tries: int
    died: type[BaseException]

    @abstractmethod
    def _submit(self, lane: int, *call: Any) -> "futures.Future[Any]": ...

    @abstractmethod
    def _stop(self) -> None: ...

    def map(self, job: Job[Item, Result], items: Sequence[Item]) -> Generator[Result, None, None]:
        shipped = secrets.token_hex(8), pickle.dumps(job.elsewhere), log.getEffectiveLevel()
        waiting, free, said = deque((item, 1) for item in items), list(range(self.lanes)), set()
        running: dict[futures.Future[Any], tuple[int, Item, int]] = {}
        ended: queue.SimpleQueue[futures.Future[Any]] = queue.SimpleQueue()
        try:
            while waiting or running:
                while waiting and free:
                    lane, (item, tries) = free.pop(), waiting.popleft()
                    running[future := self._submit(lane, _work, *shipped, item)] = lane, item, tries
                    future.add_done_callback(ended.put)
                lane, item, tries = running.pop(future := ended.get())
                free.append(lane)
                if future.cancelled() or isinstance(future.exception(), futures.CancelledError):
                    raise AnonError("The cluster has dropped the work. Finished files are kept: run the command again.")
                if not isinstance(future.exception(), self.died):
                    result, notes = future.result()
                    for note in (note for note in notes if note not in said):
                        said.add(note)
                        log.log(*note)
                    yield result
                elif tries < self.tries:
                    log.warning("A worker died. What it had in hand is being redone.")
                    waiting.appendleft((item, tries + 1))
                else:
                    yield job.lost(item, "every worker that took it died, perhaps for lack of memory")
        finally:
            self._stop()


def _start_process(threads: int, parent: Connection) -> None:
    def end_with_parent() -> None:
        """Nothing is ever sent. The pipe closes when the parent dies, also on Windows, where getppid never changes."""
        with suppress(EOFError, OSError):
            parent.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and ends us
    threading.Thread(target=end_with_parent, daemon=True).start()
    POOL.use(threads)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Block Ctrl-C. A worker that starts meanwhile inherits that, and prints no traceback while it loads. This process
    gets the signal afterwards."""
    block = getattr(signal, "pthread_sigmask", lambda *_: ())  # Windows has none
    before = block(getattr(signal, "SIG_BLOCK", 0), {signal.SIGINT})
    try:
        yield
    finally:
        block(getattr(signal, "SIG_SETMASK", 0), before)


class Processes(_Remote):
    """A pool for each worker, since a pool fails all that it holds when one of its workers dies."""

    tries, died = _TRIES, futures.BrokenExecutor

    def __init__(self, count: int) -> None:
        self.lanes = count
        self._pools: dict[int, Any] = {}
        self._reader, self._writer = Pipe(duplex=False)

    def _submit(self, lane: int, *call: Any) -> "futures.Future[Any]":
        from loky import ProcessPoolExecutor  # unlike Python's own, it does not run the user's script again

        if lane not in self._pools:
            setup = max(CORES // self.lanes, 1), self._reader
            self._pools[lane] = ProcessPoolExecutor(1, initializer=_start_process, initargs=setup, env=_ENVIRONMENT)
        try:
            with _deaf_to_ctrl_c():
                return self._pools[lane].submit(*call)
        except futures.BrokenExecutor:
            del self._pools[lane]
            return self._submit(lane, *call)

    def _stop(self) -> None:
        while self._pools:
            self._pools.popitem()[1].shutdown(kill_workers=True)


def _in_dask_worker(function: Callable[..., Result], *arguments: Any) -> Result:
    POOL.use(require("distributed", "dask").get_worker().state.nthreads)  # other workers share this machine
    return function(*arguments)


class Cluster(_Remote):
    lanes, tries = _MOST_QUEUED, 1  # Dask itself gives a dead worker's items to others

    def __init__(self, client: Any) -> None:
        self._executor, self.died = client.get_executor(pure=False), require("distributed", "dask").KilledWorker

    def _submit(self, lane: int, *call: Any) -> "futures.Future[Any]":
        return self._executor.submit(_in_dask_worker, *call)

    def _stop(self) -> None:
        self._executor.shutdown(wait=False)


@contextmanager
def executor_for(workers: int, scheduler: str | None) -> Iterator[Executor]:
    """For one job. Raises ConfigError for a scheduler that does not answer."""
    if not scheduler:
        yield Processes(workers) if workers > 1 else Threads()
        return
    distributed = require("distributed", "dask")
    if not log.isEnabledFor(logging.DEBUG):  # it answers a lost scheduler with pages of tracebacks
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        distributed.comm.get_address_host(scheduler)  # a client made with a bad one takes 20 s to close
        client = distributed.Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ConfigError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        if not client.nthreads():
            log.warning(f"The scheduler at {scheduler} has no workers yet. Waiting for one.")
        yield Cluster(client)
