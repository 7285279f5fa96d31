"""The WebUIs of a run: which are up, and which is free.

Each gets one request at a time. A server shows an interrupt only until its next job starts, so a queued request would
hide it.
"""

import hashlib
import logging
import socket
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace

from filelock import FileLock, Timeout

from webui_anon.core.errors import AnonError, ConfigError, WebUIError
from webui_anon.methods.inpaint.checkpoints import same_checkpoint
from webui_anon.methods.inpaint.client import Client, clients_for
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.methods.inpaint.preflight import Plan, preflight, restore_options
from webui_anon.methods.inpaint.protocol import ServerLocks
from webui_anon.runtime.threads import ordered_map
from webui_anon.settings.model import Settings, is_loopback

log = logging.getLogger(__name__)

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 2, 60
_POLL_S = 0.01


@dataclass(eq=False)
class Server:
    client: Client
    plan: Plan
    lock: FileLock | None
    up: threading.Event = field(default_factory=threading.Event)
    busy: bool = False
    failures: int = 0
    """Since its last good result."""
    down_because: str = ""
    pause_s: float = 0
    revisit_at: float = 0
    revisit: threading.Thread | None = None

    def claim(self) -> bool:
        if self.busy:
            return False
        with suppress(Timeout):
            self.busy = self.lock is None or bool(self.lock.acquire(blocking=False))
        return self.busy


class Servers:
    """Raises ConfigError for what the user must fix. A server that is merely down is tried again later."""

    def __init__(self, settings: Settings, recipe: Recipe, locks: ServerLocks | None = None) -> None:
        self._recipe, self._family, self._locks = recipe, settings.model_family, locks
        self.checkpoints = locks.checkpoints if locks else None
        self._change, self._closed = threading.Condition(), False
        self._line: list[object] = []
        self.all = [Server(client, Plan(recipe), self._lock_for(client)) for client in clients_for(settings)]

        def checked(server: Server) -> Plan | None:
            try:
                return self._checked(server)
            except WebUIError as error:
                self.drop(server, error)
                return None

        plans = list(ordered_map(checked, self.all))
        for server, plan in zip(self.all, plans, strict=True):
            if plan:
                self._admit(server, plan)

    def _lock_for(self, client: Client) -> FileLock | None:
        if not self._locks:
            return None
        name = client.url + socket.gethostname() * is_loopback(client.url)
        return FileLock(self._locks.folder / hashlib.sha256(name.encode()).hexdigest()[:16], thread_local=False)

    def _checked(self, server: Server) -> Plan:
        with server.lock or nullcontext():  # during a job, a server shows that job's options as its own
            return preflight(server.client, self._recipe, self._family)

    def _admit(self, server: Server, plan: Plan) -> None:
        with self._change:
            self.checkpoints = self.checkpoints or plan.checkpoints
            if not all(map(same_checkpoint, self.checkpoints, plan.checkpoints)):
                raise ConfigError(
                    f"The servers differ in checkpoint: {server.client.url} has {' and '.join(plan.checkpoints)}, "
                    f"and another has {' and '.join(self.checkpoints)}. Give them the same files, and name one "
                    "with --checkpoint."
                )
            server.plan = replace(plan, options_before=plan.options_before | server.plan.options_before)
            server.down_because = ""
            server.up.set()
            self._change.notify_all()

    def up(self, besides: Collection[Server] = ()) -> list[Server]:
        return [server for server in self.all if server.up.is_set() and server not in besides]

    def drop(self, server: Server, error: AnonError, *, may_pass: bool = False) -> None:
        """It is tried again soon if the fault may pass. After a timeout the pause is long, as each try is slow."""
        with self._change:
            server.up.clear()
            passing = may_pass or (isinstance(error, WebUIError) and error.retry)
            server.pause_s = (
                min(max(2 * server.pause_s, _FIRST_PAUSE_S), _LONGEST_PAUSE_S) if passing else _LONGEST_PAUSE_S
            )
            server.revisit_at = time.monotonic() + server.pause_s
            if len(self.all) > 1 and server.down_because != str(error) and not self._closed:
                log.warning(f"Dropped {server.client.url}, to be tried again later: {str(error).rstrip('.')}.")
            server.down_because = str(error)
            self._change.notify_all()

    def _revisit(self, server: Server) -> None:
        try:
            self._admit(server, self._checked(server))  # it may have come back with another checkpoint
        except AnonError as error:
            self.drop(server, error)
        finally:
            server.revisit = None

    def _revisit_those_due(self) -> None:
        for server in self.all:
            if not (server.up.is_set() or server.busy or server.revisit) and time.monotonic() >= server.revisit_at:
                server.revisit = threading.Thread(target=self._revisit, args=(server,), daemon=True)
                server.revisit.start()

    def _claimed(self, besides: Collection[Server]) -> Server | None:
        """First come, first served: a frame that kept losing its turn would hold up all frames behind it."""
        with self._change:
            self._line.append(ticket := object())
            try:
                while not self._closed:
                    self._revisit_those_due()
                    wanted = self.up(besides) or self.up()
                    if not wanted and not any(server.revisit for server in self.all):
                        break
                    first = self._line[0] is ticket
                    if first and (free := next(filter(Server.claim, wanted), None)):
                        return free
                    self._change.wait(_POLL_S if first and (self._locks or not wanted) else 0.5)
            finally:
                self._line.remove(ticket)
                self._change.notify_all()
        return None

    @contextmanager
    def reserved(self, besides: Collection[Server]) -> Iterator[Server | None]:
        """The first server to be free, if possible none of ``besides``. None if all are down."""
        server = self._claimed(besides)
        try:
            yield server
        finally:
            if server and server.lock:  # the next job may be of another payload
                self._restore(server)
                server.lock.release()
            if server:
                with self._change:
                    server.busy = False
                    self._change.notify_all()

    @staticmethod
    def _restore(server: Server) -> None:
        try:
            restore_options(server.client, server.plan)
        except WebUIError as error:
            log.warning(
                f"Could not check that the server has these options back: {server.plan.options_before} ({error})."
            )

    def close(self) -> None:
        """End any wait, and leave the servers' options as they were."""
        with self._change:
            self._closed = True
            self._change.notify_all()
        for server in self.all:
            server.up.clear()
            if not server.lock:
                self._restore(server)
