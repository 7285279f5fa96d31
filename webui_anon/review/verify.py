"""Check the finished files: decode what was written, search it afresh, and compare it with the originals."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

from webui_anon.analysis.analyze import measure
from webui_anon.analysis.backdrop import open_as_seen
from webui_anon.analysis.models import Models
from webui_anon.batch.anonymizer import Anonymizer
from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame, Framing
from webui_anon.core.errors import MediaError, reason_of
from webui_anon.core.faces import Face, boxes_of
from webui_anon.core.geometry import iou
from webui_anon.core.progress import Progress, Report, counted
from webui_anon.core.results import FileResult
from webui_anon.media.files import open_clip
from webui_anon.media.leftovers import leftovers
from webui_anon.recognize.pixels import FacePixels
from webui_anon.recognize.same_person import LEAK
from webui_anon.review.bare import BARE, Recorded
from webui_anon.review.findings import Finding, FindingKind, Verification
from webui_anon.review.finished import FinishedRun
from webui_anon.runtime.atomic import NOT_FOR_RELEASE
from webui_anon.runtime.threads import ordered_map
from webui_anon.settings.edits import NO_EDITS
from webui_anon.store.fingerprints import edits_digest
from webui_anon.store.provenance import sha256_of
from webui_anon.track.decide import is_clear
from webui_anon.track.params import EVIDENCE

_RECOGNIZABLE_PX = 32  # smaller faces are a blur to the recognizer, and close to each other whoever they are
_EMBED_EVERY = 5  # frames; pixels are compared in all of them
_IN_A_ROW = 3
_UNTOUCHED = "a face that no mask touched"
_BESIDE = "a face that shows where one was hidden just before or after"


class _Compared(NamedTuple):
    """One frame's faces."""

    bare: list[Face]
    missed: list[Face]
    unchanged: list[Face]
    verdicts: list[tuple[Face, bool]]
    """Whether the recognizer takes each for its original."""


def verify(
    output: str | os.PathLike[str],
    anonymizer: Anonymizer | None = None,
    on_progress: Report = lambda _: None,
) -> list[Finding]:
    """What is wrong with an output folder, also stored in ``verify.json``. What cannot be checked is a finding."""
    run = FinishedRun(output)
    models, written = (anonymizer or Anonymizer()).models, [file for file in run.files if file.output]
    edits = run.edits.by_file()

    def checked(file: FileResult) -> list[Finding]:
        found = []
        try:
            if file.edits != edits_digest(edits.get(file.file, NO_EDITS)):
                found.append(Finding(file.file, "changed", "its edits have changed since it was written; run again"))
            for finding in _findings(run, file, models, on_progress):
                found.append(finding)
        except Exception as error:
            found.append(Finding(file.file, "unchecked", reason_of(error)))
        return [replace(each, output_sha256=file.output_sha256) for each in found]

    with run.work.locked():
        there = {path.relative_to(run.output).as_posix() for path in run.output.rglob("*") if not path.is_dir()}
        strays = sorted(there - {NOT_FOR_RELEASE, *(file.output for file in written)})
        findings = [Finding(name, "foreign", "it is in the output folder, but no run wrote it") for name in strays]
        for found in counted(ordered_map(checked, written, 64), len(written), on_progress):
            findings += found
        Verification(checked={file.file: file.output_sha256 for file in written}, findings=findings).store(run)
    return findings


def _findings(run: FinishedRun, file: FileResult, models: Models, report: Report) -> Iterator[Finding]:
    path = run.output / str(file.output)
    if sha256_of(path) != file.output_sha256:
        yield Finding(file.file, "changed", "it is not the file that was written")
    if extra := leftovers(path, audio_kept=run.made_by(file).settings["audio"] == "keep"):
        yield Finding(file.file, "metadata", f"it holds {', '.join(extra)}")
    clip, _ = open_as_seen(lambda level: open_clip(path, backdrop=level), models)

    def progress(stage: str, done: int) -> None:
        report(Progress(file.file, stage, done, file.frames))

    seen = measure(clip, models, partial(progress, "searching"))
    if len(seen.frames) != file.frames:
        yield Finding(file.file, "changed", f"it has {len(seen.frames)} frames, not {file.frames}")
    joined = partial(_joined, file, clip.framing)
    recorded = Recorded(run.work.faces_of(file.file), clip.framing)
    clear = [[face for face in faces if is_clear(face) and not recorded.is_left_alone(face)] for faces in seen.frames]
    unmasked = [[face for face in faces if not recorded.is_masked(face, seen.size)] for faces in clear]
    try:
        originals = run.original(file)
    except MediaError:
        yield from joined("untouched", _UNTOUCHED, unmasked)
        raise
    if next(originals.frames()).grey.shape != next(clip.frames()).grey.shape:
        yield from joined("untouched", _UNTOUCHED, unmasked)
        raise MediaError("it is not cropped or fitted as players show its original; run again")

    def compared(pair: tuple[Frame, Frame]) -> _Compared:
        (original, output), index = pair, pair[1].index
        progress("comparing", index)
        # Hair above a patch can pass for a face in the output, and for none in the original.
        bare = [
            face
            for face in unmasked[index]
            if models.redetector.confidence(original.pixels, face) >= EVIDENCE.beside_sighting
        ]
        own = _best_boxes([face for face in clear[index] if face not in unmasked[index]], recorded.masked_boxes(index))
        unchanged = [face for face in own if FacePixels(original.pixels, output.pixels, face).unchanged]
        unchanged += _besides(recorded.unchanged(index, original.pixels, output.pixels), unchanged)
        judged = [face for face in own if face not in unchanged and _is_judged(face, output)]
        missed = _besides(recorded.missed(index, original.pixels, models), bare)
        return _Compared(bare, missed, unchanged, [(face, _matches(original, output, face, models)) for face in judged])

    frames = list(ordered_map(compared, zip(originals.frames(), clip.frames(), strict=False)))
    yield from joined("untouched", _UNTOUCHED, [each.bare for each in frames])
    yield from joined("untouched", _BESIDE, [each.missed for each in frames])
    lasting = _lasting([verdict for each in frames for verdict in each.verdicts])
    same = [each.unchanged + [face for face, _ in each.verdicts if face in lasting] for each in frames]
    yield from joined("matches", "a face that still matches its original", same)


def _lasting(verdicts: list[tuple[Face, bool]]) -> set[Face]:
    """The faces that match their original several times in a row. One stranger in a hundred matches, so in a long track
    single frames do so by chance."""
    lasting: set[Face] = set()
    for _, group in groupby(sorted(verdicts, key=lambda each: each[0].track), lambda each: each[0].track):
        track = list(group)
        for matches, run in groupby(track, lambda each: each[1]):
            faces = [face for face, _ in run]
            lasting.update(faces if matches and len(faces) >= min(_IN_A_ROW, len(track)) else ())
    return lasting


def _besides(faces: Iterable[Face], known: list[Face]) -> list[Face]:
    new: list[Face] = []
    for face in faces:
        if iou(face.box[None], boxes_of(known + new)).max(initial=0) < BARE.same_iou:
            new.append(face)
    return new


def _best_boxes(faces: list[Face], replaced: Array) -> list[Face]:
    """For each replaced face, the sighting that overlaps it most. A second box that lies half on its hair would match
    the original by that hair."""
    overlaps = iou(replaced, boxes_of(faces))
    return [faces[index] for index in sorted({row.argmax() for row in overlaps if row.any()})]


def _is_judged(face: Face, frame: Frame) -> bool:
    large = face.landmarks is not None and face.landmarks.size >= _RECOGNIZABLE_PX
    return large and (frame.time_s is None or not frame.index % _EMBED_EVERY)


def _matches(original: Frame, output: Frame, face: Face, models: Models) -> bool:
    assert face.landmarks
    real = models.embed(original.pixels, models.mesh.follow(original.pixels, face.landmarks) or face.landmarks)
    return bool(LEAK.matches(real, models.embed(output.pixels, face.landmarks)[None])[0])


def _joined(
    file: FileResult, framing: Framing, kind: FindingKind, detail: str, by_frame: Sequence[list[Face]]
) -> Iterator[Finding]:
    """One finding for each stretch of frames in which a face stays about where it is."""
    runs: list[list[Face]] = []
    for face in (face for faces in by_frame for face in faces):
        recent = [run for run in runs if 0 < face.frame - run[-1].frame <= _EMBED_EVERY]
        overlaps = iou(face.box[None], boxes_of(run[-1] for run in recent))[0]
        if overlaps.any():
            recent[overlaps.argmax()].append(face)
        else:
            runs.append([face])
    for run in runs:
        yield Finding(
            file.file, kind, detail, (run[0].frame, run[-1].frame), framing.stored(run[0].box).round().tolist()
        )
