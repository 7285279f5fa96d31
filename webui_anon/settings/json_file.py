"""JSON files that people type or edit. A fault is named with its file and place."""

import json
from pathlib import Path
from typing import Any

from webui_anon.core.errors import ConfigError


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        near = error.doc[error.pos : error.pos + 20].split("\n")[0]
        raise ConfigError(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno}, near {near!r}: {error.msg}. "
            "JSON takes straight double quotes, true, false and null, and no comments or last commas."
        ) from None
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 (byte {error.start}). Save it with the encoding UTF-8.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise ConfigError(f"Cannot read {path}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    for key, value in pairs:
        if merged[key] is not value and merged[key] != value:
            raise ValueError(f"the key '{key}' is given twice, with different values")
    return merged
