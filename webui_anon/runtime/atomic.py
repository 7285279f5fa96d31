"""Files appear under their final name whole, or not at all."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from webui_anon.core.errors import ConfigError

PARTIAL_PREFIX = ".webui-anon-partial-"
NOT_FOR_RELEASE = "NOT_FOR_RELEASE.txt"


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
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT) or error.filename == str(scratch):
            error.filename, error.filename2 = str(target), None
        raise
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


def mark_not_for_release(folder: Path, why: str) -> None:
    write_text(folder / NOT_FOR_RELEASE, f"NOT FOR RELEASE\n\n{why}\n")


def write_text(target: Path, text: str) -> None:
    with atomic_path(target) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")  # a file name may not be UTF-8
