"""Check the finished files: decode what was written, search it afresh, and compare it with the originals."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import groupby
from typing import Literal, NamedTuple

from webui_anon.bench.pixels import FacePixels
from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame, Framing
from webui_anon.core.errors import MediaError, reason_of
from webui_anon.core.faces import Face, boxes_of
from webui_anon.core.geometry import iou
from webui_anon.core.recognizer import distance
from webui_anon.media.files import open_clip
from webui_anon.media.leftovers import leftovers
from webui_anon.pipeline.analyze import analyze
from webui_anon.pipeline.anonymizer import Anonymizer
from webui_anon.pipeline.backdrop import as_seen
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.results import FileResult, Progress, counted
from webui_anon.pipeline.resume import edits_digest
from webui_anon.pipeline.workfolder import FORMAT_VERSION, sha256_of
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.recognize.strangers import shipped_strangers
from webui_anon.review.bare import BARE, Recorded
from webui_anon.review.finished import Finished
from webui_anon.runtime.atomic import NOT_FOR_RELEASE, write_text
from webui_anon.runtime.threads import ordered_map
from webui_anon.settings.edits import NO_EDITS
from webui_anon.track.decide import is_clear

Kind = Literal["untouched", "matches", "metadata", "changed", "foreign", "unchecked"]
_FALSE_ACCEPTS = 0.01
_RECOGNIZABLE_PX = 32  # smaller faces are a blur to the recognizer, and close to each other whoever they are
_EMBED_EVERY = 5  # frames; pixels are compared in all of them
_IN_A_ROW = 3
_UNTOUCHED = "a face that no mask touched"
_BESIDE = "a face that shows where one was hidden just before or after"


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
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> list[Finding]:
    """What is wrong with an output folder, also stored in ``verify.json``. What cannot be checked is a finding."""
    run = Finished(output)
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

    with run.work.held():
        there = {path.relative_to(run.output).as_posix() for path in run.output.rglob("*") if not path.is_dir()}
        strays = sorted(there - {NOT_FOR_RELEASE, *(file.output for file in written)})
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
    clip, _ = as_seen(lambda level: open_clip(path, backdrop=level), models)

    def progress(stage: str, done: int) -> None:
        report(Progress(file.file, stage, done, file.frames))

    seen = analyze(clip, models, partial(progress, "searching"), as_measured=True)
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
            face for face in unmasked[index] if models.redetector.confidence(original.pixels, face) >= BARE.confidence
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
    """One stranger in a hundred matches, so in a long track some frame will. These are too many in a row for chance."""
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
    """For each replaced face, the sighting that fits it best. A second box, half on its hair, would match by that."""
    overlaps = iou(replaced, boxes_of(faces))
    return [faces[index] for index in sorted({row.argmax() for row in overlaps if row.any()})]


def _is_judged(face: Face, frame: Frame) -> bool:
    large = face.landmarks is not None and face.landmarks.size >= _RECOGNIZABLE_PX
    return large and (frame.time_s is None or not frame.index % _EMBED_EVERY)


def _matches(original: Frame, output: Frame, face: Face, models: Models) -> bool:
    assert face.landmarks
    real = models.embed(original.pixels, models.mesh.follow(original.pixels, face.landmarks) or face.landmarks)
    group = shipped_attributes()(real)[0]
    (own,) = shipped_strangers().thresholds_for(real, group, [_FALSE_ACCEPTS])
    limit = min(own, shipped_strangers().threshold(group, _FALSE_ACCEPTS))
    return distance(real, models.embed(output.pixels, face.landmarks)) < limit


def _joined(
    file: FileResult, framing: Framing, kind: Kind, detail: str, by_frame: Sequence[list[Face]]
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
