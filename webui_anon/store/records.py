"""The records of a work folder, as typed models. docs/work-folder.md explains every key."""

import json
from dataclasses import asdict
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from webui_anon.analysis.analyze import Analysis
from webui_anon.core.arrays import Array
from webui_anon.core.expression import Expression
from webui_anon.core.faces import Fate, Source
from webui_anon.core.results import FaceResult, FaceStatus, FileResult
from webui_anon.synthesis.lighting import hides_mouth
from webui_anon.track.rejected import NEAR_MISS

FORMAT_VERSION = 2
"""Version 1 lacks ``tracks/`` and some keys, which get their defaults when it is read."""
_Number = int | float  # so that a whole number is written back as it was


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    @classmethod
    def parse(cls, text: bytes) -> Self:
        """Through ``json``, since pydantic's own parser refuses file names that are not UTF-8."""
        return cls.model_validate(json.loads(text))


class PoseRecord(Record):
    yaw: float
    pitch: float
    roll: float


class ExpressionRecord(Record):
    left_eye_openness: float
    right_eye_openness: float
    mouth_openness: float | None
    gaze_x: float
    gaze_y: float


class FaceRecord(Record):
    """A line of ``faces.jsonl``: one face in one frame."""

    file: str
    frame: int
    track: int
    person: int
    box: list[float]
    score: _Number
    mask: list[float] | None
    sighting: Literal["detected", "bridged", "drawn"]
    source: Source | None = None
    confidence: _Number | None = None
    decision: Fate | None = None
    decided_because: str | None = None
    pose: PoseRecord | None
    expression: ExpressionRecord | None
    method: str
    status: FaceStatus
    reason: str | None
    distance: float | None
    threshold: float | None
    attempts: int | None
    passed: bool | None
    time_s: _Number | None = None
    end_s: _Number | None = None
    """The times are left out for photos."""

    @classmethod
    def of(cls, file: str, result: FaceResult, analysis: Analysis) -> Self:
        face, mesh, times = result.face, result.face.landmarks, analysis.times_s

        def stored(box: Array) -> list[float]:
            return [round(float(value), 1) for value in analysis.framing.stored(box)]

        fields: dict[str, Any] = {
            **{name: getattr(face, name) for name in ("frame", "track", "person", "source")},
            **{name: getattr(result, name) for name in ("method", "status", "reason")},
            **{name: getattr(result.check, name, None) for name in ("distance", "threshold", "attempts", "passed")},
            "box": stored(face.box),
            "score": round(face.score, 3),
            "mask": None if result.mask is None else stored(result.mask),
            "sighting": "drawn" if face.drawn else "bridged" if face.bridged else "detected",
            "confidence": None if face.confidence is None else round(face.confidence, 3),
            "decision": face.fate,
            "decided_because": face.reason,
            "pose": mesh and {name: round(angle, 1) for name, angle in mesh.named.pose._asdict().items()},
            "expression": mesh and Expression.of(mesh.named).as_json(),
        }
        if mesh and hides_mouth(face.light):
            fields["expression"]["mouth_openness"] = None
        if times:
            is_last = face.frame + 1 == len(times)  # it lasts as long as the frame before it
            end = 2 * times[-1] - times[-2:][0] if is_last else times[face.frame + 1]
            fields |= {"time_s": round(times[face.frame], 6), "end_s": round(end, 6)}
        return cls(file=file, **fields)

    def line(self) -> str:
        return json.dumps(self.model_dump(exclude_unset=True)) + "\n"


class RejectionRecord(Record):
    """A detection that was taken for no face. See ``track.rejected.Rejection``."""

    frame: int
    frames: tuple[int, int]
    box: list[float]
    score: _Number
    source: str | None = None
    confidence: _Number | None = None
    reason: str = NEAR_MISS

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return {"frames": (stored["frame"], stored["frame"])} | stored


class FileRecord(Record):
    """The first line of a file's record, and its entry in ``manifest.json``. There the result's keys are not nested."""

    result: FileResult
    run: str
    basis: str
    """The fingerprint of all that decided the result, besides the input and the edits."""
    rejected: list[RejectionRecord]

    @classmethod
    def parse(cls, text: bytes) -> Self:
        stored = json.loads(text)
        return cls.model_validate(stored | {"result": stored})

    @classmethod
    def of(cls, result: FileResult, analysis: Analysis, run: str, fingerprint: str) -> Self:
        framing = analysis.framing
        rejected = [asdict(each) | {"box": framing.stored(each.box).round().tolist()} for each in analysis.rejected]
        return cls.model_validate({"result": result, "run": run, "basis": fingerprint, "rejected": rejected})

    def flat(self) -> dict[str, Any]:
        return entry_of(self.result) | self.model_dump(exclude={"result"})


def entry_of(result: FileResult) -> dict[str, Any]:
    return {key: value for key, value in asdict(result).items() if key != "resumed"}


class Provenance(Record):
    versions: dict[str, str]
    models: dict[str, str]
    """SHA-256 by file name."""
    revision: str | None = None
    """A digest of webui-anon's code."""


class RunRecord(Provenance):
    settings: dict[str, Any]
    payload: dict[str, Any] | None
    """As the server got it, without pictures."""
    selected_by: str | None
    """The recognizer of the identity check."""


Place = tuple[int, int, list[float]]
"""A frame, a track and its box there."""


class PlacesRecord(Record):
    """Where the tracks of an earlier analysis were."""

    format_version: int = FORMAT_VERSION
    places: list[Place]
