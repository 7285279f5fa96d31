"""Files appear under their final name whole, or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from webui_anon.core.errors import ConfigError

PARTIAL_PREFIX = ".webui-anon-partial-"


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a scratch path beside ``target``, and move it there if the block ends without an error."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(PARTIAL_PREFIX + secrets.token_hex(8))
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """What a killed process left. Nothing else may be writing below ``folder``."""
    for path in folder.rglob(f"{PARTIAL_PREFIX}*"):
        path.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    """Make a folder that a user named, before any work is done for it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"Cannot make the folder {folder}: {error.strerror}.") from error


def write_text(target: Path, text: str) -> None:
    with atomic_path(target) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")  # a file name may not be UTF-8
