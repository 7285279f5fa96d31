"""A server's checkpoints: their names, and the family of diffusion models that a name suggests."""

import re
from pathlib import PureWindowsPath
from typing import Any

from webui_anon.core.errors import ConfigError

Checkpoint = dict[str, Any]
"""An entry of ``/sdapi/v1/sd-models``."""

_HASH = re.compile(r" \[([0-9a-f]+)\]$")
_FAMILIES = {
    "flux": re.compile(r"flux", re.IGNORECASE),
    "sd3": re.compile(r"sd[_ -]?3(?!\d\d)|diffusion[_ -]3", re.IGNORECASE),
    "sd2": re.compile(r"sd[_ -]?2[._-]?1(?!\d)|^v2-1", re.IGNORECASE),
    "sdxl": re.compile(r"XL|[xX]l(?![a-z])|(?i:xlv\d|sdxl|pony|illustrious|noob)"),
}


def missing(kind: str, name: str, names: list[str], advice: str = "") -> ConfigError:
    return ConfigError(f"The server has no {kind} '{name}'. It has: {', '.join(names) or 'none'}.{advice}")


def without_hash(title: str) -> str:
    """A title gains its hash on first use. Without it, it names the same file before and after."""
    return _HASH.sub("", title)


def same_checkpoint(one: str, other: str) -> bool:
    """Of two titles: by their hashes if both have one yet, else by their files' names."""
    if (digest := _HASH.search(one)) and (other_digest := _HASH.search(other)):
        return digest[1] == other_digest[1]
    return PureWindowsPath(without_hash(one)).name == PureWindowsPath(without_hash(other)).name


def family_of(title: str) -> str | None:
    """Of a checkpoint or a ControlNet model. None if its name does not tell, as is usual for SD 1.5."""
    return next((family for family, pattern in _FAMILIES.items() if pattern.search(without_hash(title))), None)


def names_of(entry: Checkpoint) -> set[str]:
    title = without_hash(entry["title"])
    file = PureWindowsPath(entry.get("filename") or title)  # takes both kinds of slash
    names = entry["title"], title, entry["model_name"], file.name, file.stem, entry.get("hash"), entry.get("sha256")
    return {name for name in names if name}


def find_checkpoint(name: str, listed: list[Checkpoint]) -> Checkpoint | None:
    spellings = name, without_hash(name)
    return next((entry for spelling in spellings for entry in listed if spelling in names_of(entry)), None)


def require_checkpoint(name: str, listed: list[Checkpoint], flag: str) -> Checkpoint:
    if entry := find_checkpoint(name, listed):
        return entry
    raise missing(flag, name, [entry["title"] for entry in listed], f" Choose one with --{flag}.")
