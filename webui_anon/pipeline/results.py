"""What became of each face, each file and the run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from webui_anon.core.arrays import Array, Image
from webui_anon.core.clip import AS_STORED, Framing
from webui_anon.core.expression import Expression
from webui_anon.core.faces import Face
from webui_anon.synthesis.lighting import hides_mouth

Item = TypeVar("Item")
FaceStatus = Literal["ok", "covered", "fallback", "kept", "ignored", "held_back", "failed", "dry_run"]
FileStatus = Literal["written", "held_back", "failed", "skipped", "dry_run"]


@dataclass(frozen=True)
class Check:
    """How far a result is from the real face, by the recognizer, and how far it had to be."""

    distance: float
    threshold: float
    attempts: int = 1

    @property
    def passed(self) -> bool:
        return self.distance >= self.threshold


@dataclass(frozen=True)
class FaceResult:
    face: Face
    method: str
    """What the output shows: the method asked for, ``cover`` or the fallback. ``none`` if nothing was drawn."""
    status: FaceStatus
    reason: str | None = None
    check: Check | None = None
    """In video, the worst of the person's sampled frames."""
    requests: int = 0
    mask: Array | None = None
    """The box around what was replaced."""

    def as_json(self, framing: Framing = AS_STORED) -> dict[str, Any]:
        face, mesh = self.face, self.face.landmarks
        unseen = {"mouth_openness": None} if hides_mouth(face.light) else {}
        return {
            "frame": face.frame,
            "track": face.track,
            "person": face.person,
            "box": [round(float(value), 1) for value in framing.stored(face.box)],
            "score": round(face.score, 3),
            "mask": None if self.mask is None else [round(float(value), 1) for value in framing.stored(self.mask)],
            "sighting": "drawn" if face.drawn else "bridged" if face.bridged else "detected",
            "source": face.source,
            "confidence": None if face.confidence is None else round(face.confidence, 3),
            "decision": face.fate,
            "decided_because": face.reason,
            "pose": {name: round(angle, 1) for name, angle in mesh.named.pose._asdict().items()} if mesh else None,
            "expression": Expression.of(mesh.named).as_json() | unseen if mesh else None,
            "method": self.method,
            "status": self.status,
            "reason": self.reason,
            **{name: getattr(self.check, name, None) for name in ("distance", "threshold", "attempts", "passed")},
        }


@dataclass(frozen=True)
class FileResult:
    file: str
    """The path below the input and output folders, with forward slashes."""
    status: FileStatus
    reason: str | None = None
    frames: int = 0
    faces: dict[str, int] = field(default_factory=dict)
    """How many lines of ``faces.jsonl`` have each status."""
    resembling: int = 0
    """Faces whose output failed the identity check and was kept as asked, as with a weak method."""
    people: int = 0
    """Not counting what is only doubtful."""
    patched_share: float | None = None
    """Of the picture, under flat patches: the mean over its frames. None if it was not rendered."""
    worst_patched_share: float | None = None
    """The same in its worst frame."""
    requests: int = 0
    notes: tuple[str, ...] = ()
    input_sha256: str | None = None
    output_sha256: str | None = None
    output: str | None = None
    """The written file's path below the output folder. It differs from ``file`` by ``rename``, or an added ending."""
    source: str | None = None
    """Where the input was."""
    size: tuple[int, int] = (0, 0)
    backdrop: int | None = None
    """The grey level that a transparent input was laid on, if it was."""
    analysis: str | None = None
    """Names the input's content and its tracks, which is what edits are bound to."""
    edits: str | None = None
    """A digest of the edits that were applied."""
    resumed: bool = False
    """An earlier run's result still stood, and this run left it alone."""


@dataclass(frozen=True)
class RunResult:
    output: Path
    work: Path
    files: list[FileResult]
    without_input: list[FileResult] = field(default_factory=list)
    """Of other runs: outputs that remain although their input is gone."""
    outdated: list[FileResult] = field(default_factory=list)
    """Of other runs: outputs that another revision of webui-anon made."""

    def with_status(self, status: FileStatus) -> list[FileResult]:
        return [file for file in self.files if file.status == status]

    def face_count(self, status: FaceStatus) -> int:
        return sum(file.faces.get(status, 0) for file in self.files)

    @property
    def exit_code(self) -> int:
        """0: done as asked. 1: some files failed. 3: some faces took the fallback."""
        return 1 if self.with_status("failed") else 3 if self.face_count("fallback") else 0


@dataclass(frozen=True)
class ImageResult:
    image: Image
    faces: list[FaceResult]


@dataclass(frozen=True)
class Progress:
    """``file`` is None for the run as a whole, whose steps are files; otherwise steps are frames."""

    file: str | None
    stage: str
    done: int
    total: int | None


def counted(
    items: Iterable[Item], total: int, report: Callable[[Progress], None], stage: str = "files"
) -> Iterator[Item]:
    report(Progress(None, stage, 0, total))
    for done, item in enumerate(items, 1):
        yield item
        report(Progress(None, stage, done, total))
