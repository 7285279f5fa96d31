"""One run's dealings with a WebUI: check it, ask it, retry what is worth retrying, and give up on it."""

import json
import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from webui_anon.core.errors import AnonError, ConfigError, WebUIError
from webui_anon.methods.inpaint.checks import checked_result, ignored_keys
from webui_anon.methods.inpaint.client import Client, StatusError, UnreachableError
from webui_anon.methods.inpaint.payload import Recipe, load_recipe
from webui_anon.methods.inpaint.preflight import Plan, preflight, restore_options
from webui_anon.methods.inpaint.protocol import Attempt
from webui_anon.methods.inpaint.upload import Upload
from webui_anon.runtime.atomic import write_text
from webui_anon.settings.model import DEFAULT_URL, Settings

log = logging.getLogger(__name__)

_RETRY_PAUSE_S = 0.5
_REVISIT_S = 60


def _leaves_unencrypted(url: str) -> bool:
    parts = urlsplit(url)
    try:
        local = ip_address(parts.hostname or "").is_loopback
    except ValueError:
        local = parts.hostname == "localhost"
    return parts.scheme == "http" and not local


def client_for(settings: Settings) -> Client:
    auth = settings.auth.get_secret_value() if settings.auth else None
    url = settings.url or DEFAULT_URL
    exposed = "real faces (--init original)" if settings.init == "original" else "your credentials" if auth else None
    if exposed and not settings.allow_plain_http and _leaves_unencrypted(url):
        raise ConfigError(
            f"Plain HTTP to {url} would show {exposed} to the network. Use HTTPS; or a tunnel, "
            f"`ssh -N -L 7860:127.0.0.1:7860 HOST` with --url {DEFAULT_URL}; or consent with --allow-plain-http."
        )
    return Client(url, auth, settings.ca_bundle, settings.timeout)


class WebUI:
    """Raises ConfigError for what the user must fix. A server that is merely down makes every face fail at once."""

    def __init__(self, settings: Settings, requests_log: Path | None = None) -> None:
        self._requests_log, self._init = requests_log, settings.init
        self._client = client_for(settings)
        recipe = load_recipe(settings)
        self._check: Callable[[], Plan] = lambda: preflight(self._client, recipe, settings.model_family)
        self._consequence = "their files fail" if settings.fallback == "none" else f"they get '{settings.fallback}'"
        self._open = threading.Event()
        self._lock = threading.Lock()
        self._said: set[str] = set()
        self._down_because, self._revisit_at = "", 0.0
        self._plan = Plan(recipe)
        self._checked = False
        try:
            self._connect()
        except WebUIError as error:
            self._give_up(error)
        for note in self.recipe.notes:
            self._say(note)

    @property
    def recipe(self) -> Recipe:
        return self._plan.recipe

    def _connect(self) -> None:
        if not self._checked:
            self._plan, self._checked = self._check(), True
        self._open.set()

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning(message)

    def _give_up(self, error: Exception) -> None:
        self._open.clear()
        self._down_because, self._revisit_at = str(error), time.monotonic() + _REVISIT_S
        self._say(f"The WebUI is down: {error}. Faces do not wait for it: {self._consequence} (the fallback).")

    def _is_up(self) -> bool:
        """A server that was given up on is looked at again once a minute, in case it was only restarting."""
        with self._lock:
            if not self._open.is_set() and self._down_because and time.monotonic() > self._revisit_at:
                self._revisit_at = time.monotonic() + _REVISIT_S
                try:
                    if self._client.answers():
                        self._connect()
                        self._down_because = ""
                except AnonError as error:
                    self._give_up(error)
        return self._open.is_set()

    def _note_request(self, face: str) -> None:
        """Before it is sent, so that no stop can leave an upload unrecorded."""
        if self._requests_log:
            entry = {"time": datetime.now(UTC).isoformat(), "url": self._client.url, "init": self._init, "face": face}
            with self._requests_log.open("a", encoding="utf-8") as file:
                file.write(json.dumps(entry) + "\n")

    def paint(self, upload: Upload, seed: int, name: str, attempts: range) -> Attempt:
        sent = 0
        while self._is_up():
            try:
                request = upload.request(self.recipe, seed, attempts[sent])
                self._note_request(name)
                answer = self._client.img2img(request, self._open)
                if answer is None:
                    break
                result = checked_result(*answer, upload, self._plan)
            except WebUIError as error:
                sent += 1
                gone = isinstance(error, UnreachableError) or (isinstance(error, StatusError) and error.status > 500)
                if error.retry and sent < len(attempts):
                    time.sleep(_RETRY_PAUSE_S * sent * gone)
                    continue
                if gone and not (error.retry and self._client.answers()):
                    self._give_up(error)
                else:
                    self._say(f"No good result for some faces: {error}. Then {self._consequence} (the fallback).")
                return Attempt(None, sent, str(error))
            if ignored := ignored_keys(answer[0], self._plan):
                self._say(f"This server does not know, and ignores: {', '.join(ignored)}.")
            return Attempt(result, sent + 1)
        return Attempt(None, sent, self._down_because or "the WebUI stopped answering")

    def close(self) -> None:
        """End any wait, and leave the server's options as they were."""
        self._open.clear()
        self._down_because = ""
        try:
            restore_options(self._client, self._plan)
        except WebUIError as error:
            self._say(f"Could not check that the server has these options back: {self._plan.options_before} ({error}).")


class DryRun:
    """Writes each request to a folder, and contacts nothing. Names stay as the payload spells them."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self.recipe = load_recipe(settings)
        self._folder = folder
        for note in self.recipe.notes:
            log.warning(note)

    def paint(self, upload: Upload, seed: int, name: str, attempts: range) -> Attempt:
        request: dict[str, Any] = upload.request(self.recipe, seed, 0)
        write_text(self._folder / f"{name}.json", json.dumps(request, indent=1))
        return Attempt(upload.image, 1)

    def close(self) -> None:
        """Nothing is open."""
