"""The first pass over a clip: search its frames and track what is found. Geometry is kept and pixels are dropped."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from webui_anon.analysis.models import Models
from webui_anon.core.clip import Footage
from webui_anon.core.errors import MediaError
from webui_anon.core.faces import Face
from webui_anon.detect.search import Found
from webui_anon.runtime.onnx import release_memory
from webui_anon.runtime.threads import ordered_map, prefetched
from webui_anon.track.evidence import Track
from webui_anon.track.follow import Tracker
from webui_anon.track.params import SCHEDULE
from webui_anon.track.schedule import Step, schedule

MAX_FACES = 3000


@dataclass
class Evidence:
    """All that was seen in a clip, before any decision."""

    tracks: list[Track] = field(default_factory=list)
    near_misses: list[Face] = field(default_factory=list)
    shot_starts: list[int] = field(default_factory=list)
    times_s: list[float] = field(default_factory=list)
    frames: int = 0
    size: tuple[int, int] = (0, 0)


def gather_evidence(footage: Footage, models: Models, on_frame: Callable[[int], None]) -> Evidence:
    """``on_frame`` is called with each frame's index."""

    def searched(step: Step) -> tuple[Step, Found]:
        if step.areas is not None and not any(map(len, step.areas)):
            return step, Found([], [])
        rotation = step.frame.index // SCHEDULE.routine_every
        return step, models.detector.search(step.frame.pixels, step.effort, step.areas, rotation)

    tracker, seen = Tracker(models, footage), Evidence()
    for step, found in ordered_map(searched, prefetched(schedule(footage.frames()))):
        frame = step.frame
        on_frame(frame.index)
        if len(found.faces) > MAX_FACES:
            raise MediaError(f"more faces in one picture than the limit of {MAX_FACES:,}")
        tracker.add(step, found.faces)
        seen.near_misses += [replace(face, frame=frame.index) for face in found.near_misses]
        seen.frames += 1
        if frame.time_s is not None:
            seen.times_s.append(frame.time_s)
        if frame.time_s is None or not frame.index:
            height, width = frame.pixels.shape[:2]
            seen.size = max(seen.size[0], width), max(seen.size[1], height)
    seen.tracks, seen.shot_starts = tracker.finish(), tracker.shot_starts
    if seen.times_s:
        release_memory()  # the detectors hold hundreds of megabytes, which the encoder needs next
    return seen
