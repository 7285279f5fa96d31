"""One original file against one output: a row for every original face."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.clip import Footage, Frame
from webui_anon.core.errors import MediaError
from webui_anon.core.faces import boxes_of
from webui_anon.core.geometry import iou
from webui_anon.core.recognizer import distance
from webui_anon.evaluate.bench import thesis
from webui_anon.evaluate.bench.collateral import changed_outside
from webui_anon.evaluate.bench.metrics import compare_faces
from webui_anon.evaluate.bench.readings import FileReading, Reader, Reading
from webui_anon.media.memory import ResizedFootage
from webui_anon.recognize.pixels import FacePixels, flicker
from webui_anon.runtime.threads import ordered_map

State = Literal["paired", "covered", "unpaired", "unmeasurable"]
"""``paired``: both faces have a mesh. ``covered``: the output has lost its detail. ``unpaired``: the output has no
single face with a mesh there. ``unmeasurable``: the original has no mesh."""

_SHAPE_TOLERANCE = 0.03  # encoders round 1080 rows up to 1088
_IGNORED_IOU = 0.5


@dataclass(eq=False)
class Row:
    file: str
    original: Reading
    anonymized: Reading | None
    """The face that the thesis's rule maps to it, if exactly one."""
    state: State
    unchanged: bool
    embedding: Array | None
    """Of the output: at its own mesh if paired, else where the original's face was, as an attacker would look."""
    distance: float | None
    values: dict[str, float] = field(default_factory=dict)
    unit: str = ""
    """The person or track that confidence intervals resample."""
    is_subject: bool = False
    threshold: float | None = None

    @property
    def matches(self) -> bool | None:
        return None if self.distance is None or self.threshold is None else self.distance < self.threshold

    @property
    def leaks(self) -> bool:
        return self.unchanged or bool(self.matches)


@dataclass(frozen=True)
class FileComparison:
    name: str
    rows: list[Row]
    detected_in_output: int
    notes: list[str]
    collateral: list[float]
    """By frame, the share of the picture that changed outside heads."""


DrawsComparison = Callable[[str, Frame, Image, list[Row], list[Reading]], None]
"""Gets a frame, its output, its rows and the output's faces, to draw a comparison picture."""


def _partners(original: FileReading, output: FileReading, notes: list[str]) -> list[int]:
    """For each original frame, the output's frame that shows the same moment."""
    count, other = len(original.frames), len(output.frames)
    if count == other:
        return list(range(count))
    if not original.times_s or not output.times_s:
        raise MediaError(f"the original has {count} frames and the output {other}")
    notes.append(f"has {other} frames for the original's {count}; frames were paired by time")
    times, wanted = (np.array(each.times_s) - each.times_s[0] for each in (output, original))
    if wanted[-1] > times[-1] + 0.2:
        notes.append(f"ends at {times[-1]:.1f} s; the original's later frames were not compared")
    return np.searchsorted((times[1:] + times[:-1]) / 2, wanted[wanted <= times[-1] + 0.2]).tolist()


def _in_step(originals: Footage, outputs: Footage, partners: list[int]) -> Iterator[tuple[Frame, Frame]]:
    remaining = outputs.frames()
    other = next(remaining)
    for frame, partner in zip(originals.frames(), partners, strict=False):
        while other.index < partner:
            other = next(remaining)
        yield frame, other


def _at_size_of(original: FileReading, clip: Footage, notes: list[str]) -> Footage:
    size, wanted = next(clip.frames()).pixels.shape[1::-1], original.sizes[0]
    if size == wanted:
        return clip
    shapes = np.divide(wanted, [(1, 1), original.framing.stretch])  # some tools lose a pixel aspect
    if (np.abs(size[0] * shapes[:, 1] / (size[1] * shapes[:, 0]) - 1) > _SHAPE_TOLERANCE).all():
        raise MediaError(
            f"the original is {wanted[0]}x{wanted[1]} and the output {size[0]}x{size[1]}: turned or cropped"
        )
    notes.append(f"is {size[0]}x{size[1]}, and was scaled to the original's {wanted[0]}x{wanted[1]}")
    return ResizedFootage(clip, wanted)


def compare_files(
    name: str,
    original: FileReading,
    path: Path,
    reader: Reader,
    draw: DrawsComparison | None,
    ignored: Mapping[int, Array],
) -> FileComparison:
    """``ignored`` has, by frame, the boxes that an edit calls no face."""
    notes: list[str] = []
    clip = _at_size_of(original, original.open_alike(path), notes)
    output, judge = reader.file(path, clip), reader.judge

    def compare(pair: tuple[Frame, Frame]) -> tuple[list[tuple[Row, Array]], float]:
        frame, other = pair
        if frame.pixels.shape != other.pixels.shape:
            raise MediaError(f"frame {frame.index} has another size in the output")
        faces, candidates, rows = original.frames[frame.index], output.frames[other.index], []
        if frame.index in ignored:
            no_faces = original.framing.shown(ignored[frame.index])
            faces = [each for each in faces if iou(each.face.box[None], no_faces).max() < _IGNORED_IOU]
        mapped = thesis.mapped(boxes_of(each.face for each in faces), boxes_of(each.face for each in candidates))
        for reading, index in zip(faces, mapped, strict=True):
            partner = None if index is None else candidates[index]
            pixels = FacePixels(frame.pixels, other.pixels, reading.face)
            row = Row(name, reading, partner, _state(reading, partner, pixels), pixels.unchanged, None, None)
            if reading.face.landmarks and reading.embedding is not None:
                row.embedding = partner.embedding if partner and row.state == "paired" else None
                if row.embedding is None:
                    row.embedding = judge(other.pixels, reading.face.landmarks)
                row.distance = distance(reading.embedding, row.embedding, by_cosine=judge.by_cosine)
            if partner and row.state == "paired":
                row.values = compare_faces(
                    reading, partner, by_cosine=judge.by_cosine, fixed_threshold=judge.fixed_threshold
                )
                row.values["seam"] = pixels.seam
            rows.append((row, pixels.thumbnails))
        if draw:
            draw(name, frame, other.pixels, [row for row, _ in rows], candidates)
        return rows, changed_outside(frame.pixels, other.pixels, original.heads[frame.index])

    rows: list[Row] = []
    collateral = []
    before: dict[int, Array] = {}
    partners = _partners(original, output, notes)
    for compared, changed in ordered_map(compare, _in_step(original.open_alike(original.path), clip, partners)):
        collateral.append(changed)
        for row, thumbnails in compared:
            if row.original.face.track in before and row.original.face.landmarks:
                row.values["flicker"] = flicker(before[row.original.face.track], thumbnails)
            rows.append(row)
        before = {row.original.face.track: thumbnails for row, thumbnails in compared if row.original.face.landmarks}
    return FileComparison(name, rows, sum(len(output.frames[index]) for index in partners), notes, collateral)


def _state(original: Reading, partner: Reading | None, pixels: FacePixels) -> State:
    if original.face.landmarks is None:
        return "unmeasurable"
    if pixels.covered:
        return "covered"
    # The thesis's rule knows no distance limit, so it would pair a lost face with one across the room.
    there = partner and partner.face.landmarks and iou(original.face.box[None], partner.face.box[None])[0, 0] > 0.1
    return "paired" if there else "unpaired"
