"""Check the finished files: decode what was written, search it afresh, and compare it with the originals."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np

from webui_anon.bench.pixels import FacePixels
from webui_anon.core.clip import Frame
from webui_anon.core.errors import reason_of
from webui_anon.core.faces import Face, boxes_of
from webui_anon.core.geometry import centre, extent, iou, share_inside
from webui_anon.core.recognizer import distance
from webui_anon.media.files import open_clip
from webui_anon.media.leftovers import leftovers
from webui_anon.pipeline.analyze import analyze
from webui_anon.pipeline.anonymizer import Anonymizer
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.results import FileResult, Progress, counted
from webui_anon.pipeline.resume import digest
from webui_anon.pipeline.workfolder import FORMAT_VERSION, sha256_of
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.recognize.strangers import shipped_strangers
from webui_anon.review.finished import Finished, Line
from webui_anon.runtime.atomic import write_text
from webui_anon.runtime.threads import ordered_map
from webui_anon.settings.edits import NO_EDITS

Kind = Literal["untouched", "matches", "metadata", "changed", "foreign", "unchecked"]
_CLEAR_SCORE = 0.7  # without a mesh, anything less is mostly a hand or a pattern
_FALSE_ACCEPTS = 0.01
_RECOGNIZABLE_PX = 32  # smaller faces are a blur to the recognizer, and close to each other whoever they are
_EMBED_EVERY = 5  # frames; pixels are compared in all of them


@dataclass(frozen=True)
class Finding:
    file: str
    kind: Kind
    detail: str
    frames: tuple[int, int] | None = None
    """The first and the last."""
    box: list[float] | None = None
    """In the first frame."""
    output_sha256: str | None = None
    """Of the result that was checked, as its record gives it."""


def verify(
    output: str | os.PathLike[str],
    anonymizer: Anonymizer | None = None,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> list[Finding]:
    """What is wrong with an output folder, also stored in ``verify.json``. What cannot be checked is a finding."""
    run = Finished(output)
    models, written = (anonymizer or Anonymizer()).models, [file for file in run.files if file.output]
    edits = run.edits.by_file()

    def checked(file: FileResult) -> list[Finding]:
        found = []
        try:
            if file.edits != digest(edits.get(file.file, NO_EDITS)):
                found.append(Finding(file.file, "changed", "its edits have changed since it was written; run again"))
            for finding in _findings(run, file, models, on_progress):
                found.append(finding)
        except Exception as error:
            found.append(Finding(file.file, "unchecked", reason_of(error)))
        return [replace(each, output_sha256=file.output_sha256) for each in found]

    with run.work.held():
        there = {path.relative_to(run.output).as_posix() for path in run.output.rglob("*") if not path.is_dir()}
        strays = sorted(there - {file.output for file in written})
        findings = [Finding(name, "foreign", "it is in the output folder, but no run wrote it") for name in strays]
        for found in counted(ordered_map(checked, written, 64), len(written), on_progress):
            findings += found
        stored = {
            "checked": {file.file: file.output_sha256 for file in written},
            "findings": list(map(asdict, findings)),
        }
        write_text(run.work.path / "verify.json", json.dumps({"format_version": FORMAT_VERSION} | stored, indent=1))
    return findings


def last_verified(run: Finished) -> tuple[set[str], list[Finding]]:
    """The files that were verified as they are now, and the findings that still apply."""
    path = run.work.path / "verify.json"
    stored = json.loads(path.read_bytes()) if path.exists() else {"checked": {}, "findings": []}
    current = {
        file.file for file in run.files if file.output and stored["checked"].get(file.file) == file.output_sha256
    }
    findings = [Finding(**each) for each in stored["findings"]]
    return current, [each for each in findings if each.file in current or each.kind == "foreign"]


def _findings(run: Finished, file: FileResult, models: Models, report: Callable[[Progress], None]) -> Iterator[Finding]:
    path = run.output / str(file.output)
    if sha256_of(path) != file.output_sha256:
        yield Finding(file.file, "changed", "it is not the file that was written")
    if extra := leftovers(path, audio_kept=run.work.run_of(file.file)["settings"]["audio"] == "keep"):
        yield Finding(file.file, "metadata", f"it holds {', '.join(extra)}")
    clip = open_clip(path)

    def shown(stage: str) -> Iterator[Frame]:
        for frame in clip.frames():
            report(Progress(file.file, stage, frame.index, file.frames))
            yield frame

    seen = analyze(shown("searching"), models, as_measured=True).frames
    if len(seen) != file.frames:
        yield Finding(file.file, "changed", f"it has {len(seen)} frames, not {file.frames}")
    recorded = defaultdict(list)
    for line in run.work.faces_of(file.file):
        recorded[line["frame"]].append(line)
    clear = [[face for face in faces if _is_clear(face) and not _is_kept(face, recorded[face.frame])] for faces in seen]
    bare = {face for faces in clear for face in faces if not _is_masked(face, recorded[face.frame])}
    yield from _joined(file, "untouched", "a face that no mask touched", list(bare))

    def matching(pair: tuple[Frame, Frame]) -> list[Face]:
        own = _best_boxes([face for face in clear[pair[1].index] if face not in bare], recorded[pair[1].index])
        return [face for face in own if _matches(*pair, face, models)]

    pairs = zip(open_clip(run.original(file)).frames(), shown("comparing"), strict=False)
    same = [face for faces in ordered_map(matching, pairs) for face in faces]
    yield from _joined(file, "matches", "a face that still matches its original", same)


def _is_clear(face: Face) -> bool:
    return not face.bridged and (face.landmarks is not None or face.score >= _CLEAR_SCORE)


def _best_boxes(faces: list[Face], lines: list[Line]) -> list[Face]:
    """For each replaced face, the sighting that fits it best. A second box, half on its hair, would match by that."""
    boxes = np.reshape([line["box"] for line in lines if line["mask"]], (-1, 4))
    overlaps = iou(boxes, boxes_of(faces))
    return [faces[index] for index in sorted({row.argmax() for row in overlaps if row.any()})]


def _is_kept(face: Face, lines: list[Line]) -> bool:
    overlaps = iou(face.box[None], np.reshape([line["box"] for line in lines], (-1, 4)))[0]
    return bool(lines) and overlaps.max() > 0.3 and lines[overlaps.argmax()]["status"] == "kept"


def _is_masked(face: Face, lines: list[Line]) -> bool:
    """Whether most of its middle lies within the bounds of a mask."""
    middle = np.tile(centre(face.box), 2) + 0.3 * np.concatenate([-extent(face.box), extent(face.box)])
    masks = np.reshape([line["mask"] for line in lines if line["mask"]], (-1, 4))
    return bool(share_inside(middle[None], masks).sum() > 0.5)


def _matches(original: Frame, output: Frame, face: Face, models: Models) -> bool:
    if FacePixels(original.pixels, output.pixels, face).unchanged:
        return True
    if (
        not face.landmarks
        or face.landmarks.size < _RECOGNIZABLE_PX
        or (output.time_s is not None and output.index % _EMBED_EVERY)
    ):
        return False
    real = models.embed(original.pixels, models.mesh.follow(original.pixels, face.landmarks) or face.landmarks)
    group = shipped_attributes()(real)[0]
    (own,) = shipped_strangers().thresholds_for(real, group, [_FALSE_ACCEPTS])
    limit = min(own, shipped_strangers().threshold(group, _FALSE_ACCEPTS))
    return distance(real, models.embed(output.pixels, face.landmarks)) < limit


def _joined(file: FileResult, kind: Kind, detail: str, faces: list[Face]) -> Iterator[Finding]:
    """One finding for each stretch of a track."""
    runs: list[list[Face]] = []
    for face in sorted(faces, key=lambda face: (face.track, face.frame)):
        if not runs or runs[-1][-1].track != face.track or face.frame - runs[-1][-1].frame > _EMBED_EVERY:
            runs.append([])
        runs[-1].append(face)
    for run in runs:
        yield Finding(file.file, kind, detail, (run[0].frame, run[-1].frame), run[0].box.round().tolist())
