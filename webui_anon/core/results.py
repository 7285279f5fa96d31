"""What became of each face, each file and the run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import Face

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
    """How many people it shows, without doubtful tracks."""
    patched_share: float | None = None
    """The share of the picture that lies under flat patches, averaged over its frames. None if it was not rendered."""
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
    """An earlier run's result was up to date, and this run reused it."""


@dataclass(frozen=True)
class RunResult:
    output: Path
    work: Path
    files: list[FileResult]
    without_input: list[FileResult] = field(default_factory=list)
    """Outputs of earlier runs whose input is gone."""
    outdated: list[FileResult] = field(default_factory=list)
    """Outputs of earlier runs that another revision of webui-anon made."""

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
