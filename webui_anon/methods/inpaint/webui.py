"""Send a face to one of a run's WebUIs, retry what is worth retrying, and report what fails."""

import json
import logging
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from webui_anon.core.errors import WebUIError
from webui_anon.methods.inpaint.checks import checked_result, ignored_keys
from webui_anon.methods.inpaint.client import StatusError, UnreachableError
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.methods.inpaint.protocol import Attempt, ServerLocks
from webui_anon.methods.inpaint.request_log import RequestLog, RequestRecord
from webui_anon.methods.inpaint.servers import Server, Servers
from webui_anon.methods.inpaint.upload import Upload
from webui_anon.runtime.atomic import write_text
from webui_anon.runtime.threads import POOL
from webui_anon.settings.model import Settings

log = logging.getLogger(__name__)

_RETRY_PAUSE_S = 0.5
_MOST_FAILURES = 3  # in a row; a broken server answers fastest, and would otherwise get most faces


def _may_be_down(error: WebUIError) -> bool:
    return isinstance(error, UnreachableError) or (isinstance(error, StatusError) and error.status > 500)


class WebUI:
    """Raises ConfigError for what the user must fix. While no server is up, every face fails at once."""

    def __init__(
        self,
        settings: Settings,
        recipe: Recipe,
        requests_log: RequestLog | None = None,
        locks: ServerLocks | None = None,
    ) -> None:
        self._requests_log, self._init = requests_log, settings.init
        self._consequence = "their files fail" if settings.fallback == "none" else f"they get '{settings.fallback}'"
        self._said: set[str] = set()
        self._stack = ExitStack()
        self._servers = Servers(settings, recipe, locks)
        # For each server: one waits for it, and one prepares the next face.
        self._stack.enter_context(POOL.with_more(2 * len(settings.urls)))
        self._stack.callback(self._servers.close)
        if not self._servers.up():
            self._say_down()
        for server in self._servers.up() or self._servers.all:
            self._say_notes(server)

    @property
    def recipe(self) -> Recipe:
        """Where servers differ, that of one that drops ControlNet: a run's record must not claim more."""
        recipes = [server.plan.recipe for server in self._servers.up() or self._servers.all]
        return max(recipes, key=lambda recipe: recipe.controlnet_stops_at is not None)

    @property
    def checkpoints(self) -> tuple[str, ...] | None:
        return self._servers.checkpoints

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning(message)

    def _say_notes(self, server: Server) -> None:
        for note in server.plan.recipe.notes:
            self._say(note)

    def _say_down(self) -> str:
        cause = "; ".join(filter(None, (server.down_because for server in self._servers.all)))
        if cause:
            self._say(f"The WebUI is down: {cause}. Faces do not wait for it: {self._consequence} (the fallback).")
        return cause or "the WebUI stopped answering"

    def _note_request(self, server: Server, face: str) -> None:
        """Before it is sent, so that no stop can leave an upload unrecorded."""
        if self._requests_log:
            now, stop = datetime.now(UTC).isoformat(), server.plan.recipe.controlnet_stops_at
            self._requests_log.append(
                RequestRecord(time=now, url=server.client.url, init=self._init, face=face, controlnet_stops_at=stop)
            )

    def paint(self, upload: Upload, seed: int, name: str, attempts: range) -> Attempt:
        sent, failed = 0, set[Server]()
        while True:
            recipe = self.recipe
            request = upload.request(recipe, seed, attempts[sent])  # now, while the servers are busy
            try:
                with self._servers.reserved(besides=failed) as server:
                    if server is None:
                        return Attempt(None, sent, self._say_down())
                    if server.plan.recipe != recipe:
                        request = upload.request(server.plan.recipe, seed, attempts[sent])
                    answer = self._asked(server, request, name)
                result = checked_result(*answer, upload, server.plan)
            except WebUIError as error:
                assert server
                failed.add(server)
                has_other = bool(self._servers.up(besides=failed))
                # A request that was never painted, and that another server takes over, keeps its number and its seed.
                sent += not (has_other and isinstance(error, UnreachableError | StatusError))
                again = (error.retry or has_other) and sent < len(attempts)
                self._count_failure(server, error, has_other=has_other, again=again)
                if again:
                    time.sleep(_RETRY_PAUSE_S * sent * (_may_be_down(error) and not has_other))
                    continue
                if self._servers.up():
                    self.give_up(str(error))
                else:
                    self._say_down()
                return Attempt(None, sent, str(error))
            server.failures = server.pause_s = 0
            if ignored := ignored_keys(answer[0], server.plan):
                self._say(f"This server does not know, and ignores: {', '.join(ignored)}.")
            return Attempt(result, sent + 1)

    def _count_failure(self, server: Server, error: WebUIError, *, has_other: bool, again: bool) -> None:
        """Drop a server that is down or keeps failing. The only server is not dropped while a retry is still due."""
        server.failures += 1
        is_down = _may_be_down(error) and (len(self._servers.up()) > 1 or not again) and not server.client.answers()
        if server.up.is_set() and (is_down or (has_other and server.failures >= _MOST_FAILURES)):
            self._servers.drop(server, error, may_pass=True)

    def give_up(self, cause: str) -> None:
        self._say(f"No good result for some faces: {cause}. Then {self._consequence} (the fallback).")

    def _asked(self, server: Server, request: dict[str, Any], name: str) -> tuple[Any, Any]:
        self._say_notes(server)  # it may have been down at the start
        self._note_request(server, name)
        try:
            return server.client.img2img(request, server.up)
        except UnreachableError as error:
            if not error.retry and server.up.is_set():  # our job may still be running there
                self._servers.drop(server, error)
            raise

    def close(self) -> None:
        self._stack.close()


class DryRun:
    """Writes each request to a folder, and contacts nothing. Names stay as the payload spells them."""

    checkpoints = None

    def __init__(self, recipe: Recipe, folder: Path) -> None:
        self.recipe = recipe
        self._folder, self._prompts = folder, set[str]()
        for note in self.recipe.notes:
            log.warning(note)

    def paint(self, upload: Upload, seed: int, name: str, attempts: range) -> Attempt:
        request: dict[str, Any] = upload.request(self.recipe, seed, 0)
        write_text(self._folder / f"{name}.json", json.dumps(request, indent=1))
        if (prompt := request.get("prompt")) and prompt not in self._prompts:
            self._prompts.add(prompt)
            log.info(f"Prompt, first used for {name}: {prompt}")
        return Attempt(upload.image, 1)

    def give_up(self, cause: str) -> None:
        """Nothing is checked, so nothing is given up."""

    def close(self) -> None:
        """Nothing is open."""
