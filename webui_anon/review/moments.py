"""The moments of a file at which a face is most likely to show, each with a risk by which they are ordered."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from webui_anon.core.results import FileResult
from webui_anon.review.findings import Finding
from webui_anon.review.finished import spans
from webui_anon.store.records import FaceRecord, RejectionRecord
from webui_anon.track.decide import SECOND_BOX

_EMPTY_FRAMES, _EMPTY_STEP_FRAMES = 30, 300
_NEAR_FRAMES = 15


@dataclass(frozen=True)
class Moment:
    risk: float
    """0 to 100. Only the order means anything."""
    why: str
    frame: int = 0
    frames: tuple[int, int] = (0, 0)
    """The stretch that it stands for."""
    boxes: tuple[list[float], ...] = ()


def _of_span(risk: float, why: str, lines: list[FaceRecord]) -> Moment:
    middle = lines[len(lines) // 2]
    return Moment(risk, why, middle.frame, (lines[0].frame, lines[-1].frame), (middle.box,))


def _state(line: FaceRecord) -> str | None:
    if line.status in ("kept", "fallback"):
        return str(line.status)
    return "resembles" if line.passed is False and line.method != "cover" else None


def _of_track(lines: list[FaceRecord], frames: int) -> Iterator[Moment]:
    first, last = lines[0], lines[-1]
    weak = all(line.decision == "doubtful" for line in lines)
    states = {
        "resembles": (85, "A result still resembles the real face"),
        "kept": (40, "A real face is kept"),
        "fallback": (25, "A face took the fallback"),
    }
    for state, run in spans(lines, _state):
        yield _of_span(*states[state], run)
    if first.status in ("kept", "ignored") or first.sighting == "drawn":
        return
    if weak:
        yield _of_span(30, "A patch on what may be no face", lines)
    if first.time_s is None:
        return
    # A face that outlasts its track shows just beyond it.
    for end, step, verb in ((first, -1, "starts in the next frame"), (last, 1, "ended in the frame before")):
        if 0 <= (frame := end.frame + step) < frames:
            reach = sorted((frame, int(np.clip(frame + step * _NEAR_FRAMES, 0, frames - 1))))
            yield Moment(32 if weak else 65, f"A track {verb}", frame, (reach[0], reach[1]), (end.box,))
    for _, run in spans(lines, lambda line: line.sighting == "bridged" or None):
        if run[0] is not first and run[-1] is not last:
            risk = 31 if weak else 45 + min(len(run), 30)
            yield _of_span(risk, f"A face was unseen for {len(run)} frame{'s' * (len(run) > 1)}, and bridged", run)


def _without_faces(file: FileResult, tracks: dict[int, list[FaceRecord]]) -> Iterator[Moment]:
    occupied = {line.frame for lines in tracks.values() for line in lines}
    is_video = any(lines[0].time_s is not None for lines in tracks.values())
    risk, why = (44, "No face was found in this stretch") if tracks else (90, "No face was found in this file")
    if tracks and not file.people:
        lines = max(tracks.values(), key=len)
        yield _of_span(90, "Nothing in this file is certainly a face", lines)
    for has_face, run in groupby(range(file.frames), occupied.__contains__):
        stretch = list(run)
        if not has_face and (len(stretch) >= _EMPTY_FRAMES or not is_video):
            step = _EMPTY_STEP_FRAMES if len(stretch) >= _EMPTY_FRAMES else 1
            for start in range(0, len(stretch), step):
                part = stretch[start : start + step]
                yield Moment(risk, why, part[len(part) // 2], (part[0], part[-1]))


def moments_of(
    file: FileResult,
    tracks: dict[int, list[FaceRecord]],
    rejected: Sequence[RejectionRecord],
    findings: Sequence[Finding],
) -> list[Moment]:
    """Riskiest first. Those of one frame are joined."""
    found = [Moment(20, f"Failed, and not written: {file.reason}")] if file.status == "failed" else []
    for each in findings:
        frames = each.frames or (0, 0)
        found.append(Moment(100, f"verify: {each.detail}", frames[0], frames, (each.box,) if each.box else ()))
    for line in rejected:
        # A second box lies on a face that is hidden anyway. Any other dropped box is riskier the higher its confidence.
        risk = 22 if line.reason == SECOND_BOX.reason else 35 + 80 * (line.confidence or 0)
        why = f"A detection was dropped: {line.reason}"
        found.append(Moment(risk, why, line.frame, line.frames, (line.box,)))
    found += _without_faces(file, tracks)
    found += [moment for lines in tracks.values() for moment in _of_track(lines, file.frames)]
    by_frame = defaultdict(list)
    for moment in sorted(found, key=lambda moment: -moment.risk):
        by_frame[moment.frame].append(moment)
    return list(map(_joined, by_frame.values()))


def _joined(moments: list[Moment]) -> Moment:
    """One moment for a frame. It names every reason, but outlines only the worst: in a crowd the others would bury
    it."""
    worst, reasons = moments[0], Counter(each.why for each in moments)
    why = ". ".join(reason + (f" ({count} times)" if count > 1 else "") for reason, count in reasons.items())
    return replace(worst, why=why, boxes=sum((each.boxes for each in moments if each.why == worst.why), ()))
