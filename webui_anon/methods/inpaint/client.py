"""HTTP to one WebUI. The only module that connects to it."""

import json
import threading
import time
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

import requests

from webui_anon.core.errors import ConfigError, WebUIError, root_cause
from webui_anon.settings.model import DEFAULT_URL, Settings, is_loopback

_CONNECT_S, _ANSWER_S = 3.05, 10
_HEARTBEAT_S = 5
_MAX_REPLY_BYTES = 256 << 20
_PROGRESS = "/sdapi/v1/progress?skip_current_image=true"


class UnreachableError(WebUIError):
    """No answer came. ``retry`` says that no job of ours can still be running."""


class StatusError(WebUIError):
    def __init__(self, status: int, message: str) -> None:
        # Most of a WebUI's 500s are permanent mistakes. Only a proxy's "not now" is worth another request.
        super().__init__(f"the WebUI answered {status}: {message}", retry=status in (429, 502, 503))
        self.status = status


class Client:
    def __init__(self, url: str, auth: str | None, ca_bundle: Path | None, timeout_s: float) -> None:
        if url.startswith("https:") and ca_bundle and not ca_bundle.exists():
            raise ConfigError(f"The certificate file {ca_bundle} does not exist.")
        self.url = url
        self._auth = tuple(part.encode() for part in auth.split(":", 1)) if auth else None
        self._verify = str(ca_bundle) if ca_bundle else True
        self._timeout_s = timeout_s

    def call(self, path: str, body: Any = None, *, timeout_s: float = _ANSWER_S) -> Any:
        """GET, or POST a body, and return the JSON of the reply."""
        # A connection per call: a WebUI closes idle ones after 5 s, and a POST on a closing one is lost.
        with requests.Session() as session:
            session.trust_env = False  # no proxy or .netrc gets a say in where pictures go
            try:
                reply = session.request(
                    "GET" if body is None else "POST",
                    self.url + path,
                    json=body,
                    auth=self._auth,  # type: ignore[arg-type]  # bytes, so that it goes as UTF-8
                    verify=self._verify,
                    timeout=(_CONNECT_S, timeout_s),
                    allow_redirects=False,
                    stream=True,
                )
                return _parsed(reply)
            except requests.exceptions.SSLError as error:
                raise UnreachableError(f"HTTPS to {self.url} failed: {root_cause(error)}") from error
            except requests.ReadTimeout:
                raise UnreachableError(f"{self.url} did not answer within {timeout_s:g} s") from None
            except requests.RequestException as error:
                raise UnreachableError(f"{self.url} is unreachable ({root_cause(error)})", retry=True) from None

    def optional(self, path: str) -> Any:
        """As ``call``, with None for a route that this server does not have."""
        try:
            return self.call(path)
        except StatusError as error:
            if error.status == 404:
                return None
            raise

    def answers(self) -> bool:
        try:
            self.call(_PROGRESS, timeout_s=min(_HEARTBEAT_S, self._timeout_s))
        except UnreachableError:
            return False
        except WebUIError as error:
            return not error.retry
        return True

    def img2img(self, request: dict[str, Any], gate: threading.Event) -> tuple[Any, Any]:
        """The reply, and the server's state just after it, which alone shows an interrupt.

        Clearing ``gate`` ends the wait.
        """
        return self._watched(request, gate), self.optional(_PROGRESS)

    def _watched(self, request: dict[str, Any], gate: threading.Event) -> Any:
        """A job sends nothing until it ends, but a live server answers other calls meanwhile."""
        outcome: Future[Any] = Future()

        def post() -> None:
            try:
                outcome.set_result(self.call("/sdapi/v1/img2img", request, timeout_s=self._timeout_s))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=post, daemon=True).start()
        missed, last_heard = 0, time.monotonic()
        while not wait([outcome], 0.2).done:
            if time.monotonic() - last_heard > _HEARTBEAT_S:
                missed, last_heard = 0 if self.answers() else missed + 1, time.monotonic()
            if missed >= 3 or not gate.is_set():
                raise UnreachableError(f"{self.url} stopped answering during a job")
        return outcome.result()


def clients_for(settings: Settings) -> list[Client]:
    clients = []
    for url in settings.urls:
        secret = settings.url_auth.get(url, settings.auth)
        exposed = "real faces (--init original)" if settings.init == "original" else secret and "your credentials"
        if exposed and not settings.allow_plain_http and url.startswith("http:") and not is_loopback(url):
            raise ConfigError(
                f"Plain HTTP to {url} would show {exposed} to the network. Use HTTPS; or a tunnel, "
                f"`ssh -N -L 7860:127.0.0.1:7860 HOST` with --url {DEFAULT_URL}; or consent with --allow-plain-http."
            )
        clients.append(Client(url, secret.get_secret_value() if secret else None, settings.ca_bundle, settings.timeout))
    return clients


def _parsed(reply: requests.Response) -> Any:
    content = bytearray()
    for chunk in reply.iter_content(1 << 20):
        content += chunk
        if len(content) > _MAX_REPLY_BYTES:
            raise WebUIError(f"the WebUI's reply is larger than the limit of {_MAX_REPLY_BYTES >> 20} MB")
    try:
        body = json.loads(content)
    except ValueError:
        if reply.status_code == 200:
            raise WebUIError("the reply is not JSON: a login page, or another program, has this address") from None
        body = None
    if reply.is_redirect:
        raise StatusError(reply.status_code, f"moved to {reply.headers['location']}; give that address instead")
    if reply.status_code != 200:
        raise StatusError(reply.status_code, _message(body) or reply.reason)
    return body


def _message(body: Any) -> str:
    """The text of an error, under whichever key this server puts it, cut short: it may quote a whole upload."""
    if not isinstance(body, dict):
        return ""
    detail = body.get("detail")
    if isinstance(detail, list):
        detail = "; ".join(f"{fault.get('loc')}: {fault.get('msg')}" for fault in detail if isinstance(fault, dict))
    text = detail or " ".join(str(body.get(key) or "") for key in ("error", "errors", "message"))
    return " ".join(str(text).split())[:300]
