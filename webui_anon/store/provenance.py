"""What made a result: the versions of the code, the libraries and the models."""

import hashlib
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import cv2

from webui_anon.runtime.shipped import DATA_FOLDER
from webui_anon.runtime.weights import MODEL_FILES
from webui_anon.store.records import Provenance

_LIBRARIES = ("webui-anon", "numpy", "pillow", "av", "onnxruntime", "ai-edge-litert")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_revision() -> str:
    """A digest of this package's code, so that every fix outdates what was made without it."""
    package = DATA_FOLDER.parent
    sources = sorted((path.relative_to(package).as_posix(), path.read_text("utf-8")) for path in package.rglob("*.py"))
    return hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:24]


def provenance() -> Provenance:
    statistics = {path.name: sha256_of(path) for path in sorted(DATA_FOLDER.glob("*.npz"))}
    versions = {name: version(name) for name in _LIBRARIES}
    return Provenance(
        versions=versions | {"opencv": cv2.__version__, "python": platform.python_version()},
        models={model.name: model.sha256 for model in MODEL_FILES} | statistics,
        revision=code_revision(),
    )
