"""Settings from where users give them: flags, ``--set`` and the environment."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from webui_anon.core.errors import ConfigError
from webui_anon.settings.img2img import Img2Img
from webui_anon.settings.model import DEFAULT_PAYLOAD, DEFAULT_URL, Settings, nearest


def load_settings(flags: Mapping[str, Any], assignments: Iterable[str] = ()) -> Settings:
    """``flags`` holds None for what was not given. An assignment is ``key=value``, and outranks a flag."""
    given = {name: value for name, value in flags.items() if value is not None}
    payload_keys: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise ConfigError(f"--set takes key=value, and '{key}' has no '='.")
        key = key.strip()
        name = key.replace("-", "_")
        if name in Settings.model_fields:
            given[name] = text
        elif key.startswith("payload.") or key.split(".")[0] in Img2Img.model_fields:
            payload_keys[key.removeprefix("payload.")] = _json_or_text(text)
        else:
            raise ConfigError(
                f"Unknown setting '{key}'.{nearest(name, [*Settings.model_fields, *Img2Img.model_fields])}"
            )
    return Settings.model_validate(given | ({"payload_keys": payload_keys} if payload_keys else {}))


def _json_or_text(text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false"}.get(text, text))
    except ValueError:
        return text


def with_environment(settings: Settings) -> Settings:
    """Fill what is unset from the environment. The environment alone never chooses the WebUI."""
    found = {"models": os.environ.get("WEBUI_ANON_MODELS")}
    if settings.method == "inpaint":
        found |= {
            "payload": DEFAULT_PAYLOAD,
            "url": os.environ.get("WEBUI_URL") or DEFAULT_URL,
            "auth": os.environ.get("WEBUI_AUTH"),
            "ca_bundle": os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE"),
        }
    unset = {name: value for name, value in found.items() if value and getattr(settings, name) is None}
    return Settings.model_validate(dict(settings) | unset)
