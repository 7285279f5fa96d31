"""Neutral names for outputs, for ``--rename``."""

import hashlib
from pathlib import PurePosixPath

from webui_anon.core.results import FileResult
from webui_anon.media.files import MEDIA_SUFFIXES


def neutral_name(name: str, secret: bytes) -> str:
    """The same tree, with each folder and file named by a keyed hash of its path. The order says nothing either."""
    path = PurePosixPath(name)
    parts = [
        hashlib.blake2b(ascii(path.parts[:depth]).encode(), key=secret, digest_size=8, person=b"rename").hexdigest()
        for depth in range(1, len(path.parts) + 1)
    ]
    return "/".join(parts) + (path.suffix.lower() if path.suffix.lower() in MEDIA_SUFFIXES else "")


def is_neutral(file: FileResult) -> bool:
    return bool(file.output and not file.output.startswith(file.file))
