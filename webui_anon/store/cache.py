"""The costly parts of one video, its analysis and its keyframes, kept so that a later run need not repeat them.

This is a cache: whatever is missing, damaged or from other inputs is made again.
"""

import base64
import hashlib
import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from webui_anon.analysis.analyze import Analysis
from webui_anon.core.arrays import Image
from webui_anon.core.faces import Face
from webui_anon.core.landmarks import Landmarks
from webui_anon.runtime.atomic import atomic_path, write_text
from webui_anon.track.rejected import Rejection

FORMAT_VERSION = 1
_DAMAGED = (OSError, ValueError, KeyError, TypeError, IndexError)


def _encoded(value: Any) -> Any:
    if isinstance(value, Landmarks):
        return {"mesh": value.points}
    return {"dtype": value.dtype.str, "shape": value.shape, "bytes": base64.b64encode(value.tobytes()).decode()}


def _decoded(stored: dict[str, Any]) -> Any:
    if "mesh" in stored:
        return Landmarks(stored["mesh"])
    if "dtype" in stored:
        return np.frombuffer(base64.b64decode(stored["bytes"]), stored["dtype"]).reshape(stored["shape"]).copy()[()]
    return stored


def _line(value: Any) -> str:
    return json.dumps(value, default=_encoded) + "\n"


@dataclass(frozen=True)
class ClipCache:
    folder: Path
    analyzed: str
    """A fingerprint of the input's content, and of all else that decides its analysis."""
    painted: str
    """A fingerprint of all that decides a keyframe, besides its upload and seed."""

    def analysis(self) -> Analysis | None:
        with suppress(*_DAMAGED), (self.folder / "analysis.jsonl").open("rb") as file:
            lines = (json.loads(line, object_hook=_decoded) for line in file)
            head: dict[str, Any] = next(lines, {})
            if (head["format_version"], head["analyzed"]) == (FORMAT_VERSION, self.analyzed):
                frames = [[Face(**face) for face in faces] for faces in lines]
                if len(frames) == len(head["times_s"]):
                    rejected = [Rejection(**each) for each in head["rejected"]]
                    return Analysis(frames, head["times_s"], dict(head["embeddings"]), tuple(head["size"]), rejected)
        return None

    def store_analysis(self, analysis: Analysis) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        head = {"format_version": FORMAT_VERSION, "analyzed": self.analyzed, "size": analysis.size}
        head["rejected"] = [vars(each) for each in analysis.rejected]
        with atomic_path(self.folder / "analysis.jsonl") as scratch, scratch.open("w", encoding="utf-8") as file:
            file.write(_line(head | {"times_s": analysis.times_s, "embeddings": list(analysis.embeddings.items())}))
            file.writelines(_line([vars(face) for face in faces]) for faces in analysis.frames)

    def _keyframe_path(self, upload: Image, seed: int) -> Path:
        digest = hashlib.sha256(f"{FORMAT_VERSION} {self.painted} {seed}".encode() + upload.tobytes())
        return self.folder / f"keyframe-{digest.hexdigest()[:24]}.json"

    def keyframe(self, upload: Image, seed: int) -> tuple[Image, int] | None:
        """The result that passed its checks, and the requests that it took."""
        with suppress(*_DAMAGED):
            stored = json.loads(self._keyframe_path(upload, seed).read_bytes(), object_hook=_decoded)
            return stored["result"], stored["requests"]
        return None

    def store_keyframe(self, upload: Image, seed: int, result: Image, requests: int) -> None:
        write_text(self._keyframe_path(upload, seed), _line({"result": result, "requests": requests}))
