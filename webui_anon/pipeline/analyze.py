"""The first pass over a clip: who is where in every frame. Geometry is kept and pixels are dropped."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import AS_STORED, Footage, Framing
from webui_anon.core.errors import MediaError
from webui_anon.core.faces import Face
from webui_anon.detect.search import Found
from webui_anon.pipeline.models import Models
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.recognize.strangers import shipped_strangers
from webui_anon.runtime.onnx import release_memory
from webui_anon.runtime.threads import ordered_map, prefetched
from webui_anon.track.decide import CERTAIN, decide, is_certain
from webui_anon.track.evidence import Track
from webui_anon.track.follow import Tracker
from webui_anon.track.gaps import bridged, linked, steady_meshes, within
from webui_anon.track.params import PEOPLE, SCHEDULE
from webui_anon.track.people import people_in
from webui_anon.track.rejected import Rejection, rejections
from webui_anon.track.schedule import Step, schedule
from webui_anon.track.smooth import smoothed

MAX_FACES = 3000


@dataclass(frozen=True)
class Analysis:
    frames: list[list[Face]]
    times_s: list[float]
    """When each frame is shown. Empty for photos and pages."""
    embeddings: dict[int, Array]
    """By person, for everyone who ever had a mesh."""
    size: tuple[int, int]
    """Width and height; of pages, the largest of each."""
    rejected: list[Rejection] = field(default_factory=list)
    redraws: dict[int, int] = field(default_factory=dict)
    """By person: how often an edit asked for another surrogate."""
    framing: Framing = AS_STORED

    @property
    def faces(self) -> list[Face]:
        return [face for faces in self.frames for face in faces]

    @property
    def people(self) -> int:
        """Not counting what is only doubtful; and nobody, unless some face is certain."""
        faces = [face for face in self.faces if face.fate == "face"]
        return len({face.person for face in faces}) if any(map(is_certain, faces)) else 0

    def meshed_by_person(self) -> dict[int, list[Face]]:
        people = defaultdict(list)
        for face in self.faces:
            if face.landmarks and not face.left_alone:
                people[face.person].append(face)
        return dict(people)


def _sure_limit(embedding: Array) -> float:
    return shipped_strangers().threshold(shipped_attributes()(embedding)[0], PEOPLE.false_merges)


def analyze(
    footage: Footage, models: Models, on_frame: Callable[[int], None] = lambda _: None, *, as_measured: bool = False
) -> Analysis:
    """Gather evidence, decide, and tell people apart.

    ``as_measured`` leaves every mesh as the network gave it, for those who measure rather than render.
    """
    return decided(gathered(footage, models, on_frame), as_measured=as_measured)


@dataclass
class Evidence:
    """All that was seen in a clip, before any decision."""

    tracks: list[Track] = field(default_factory=list)
    near_misses: list[Face] = field(default_factory=list)
    shot_starts: list[int] = field(default_factory=list)
    times_s: list[float] = field(default_factory=list)
    frames: int = 0
    size: tuple[int, int] = (0, 0)


def gathered(footage: Footage, models: Models, on_frame: Callable[[int], None]) -> Evidence:
    def searched(step: Step) -> tuple[Step, Found]:
        if step.areas is not None and not any(map(len, step.areas)):
            return step, Found([], [])
        turn = step.frame.index // SCHEDULE.routine_every
        return step, models.search(step.frame.pixels, step.effort, step.areas, turn)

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
        release_memory()  # the detectors' hundreds of megabytes, which the encoder will want
    return seen


def decided(seen: Evidence, *, as_measured: bool = False) -> Analysis:
    """It empties ``seen.tracks``, whose raw meshes are as large again as the smoothed ones."""
    stretches, times_s = decide(seen.tracks, seen.times_s), seen.times_s
    seen.tracks.clear()
    dropped = [stretch.faces for stretch in stretches if stretch.faces[0].fate == "dropped"]
    tracks = [stretch for stretch in stretches if stretch.faces[0].fate != "dropped"]
    if times_s:
        tracks = linked(tracks, seen.shot_starts, times_s)
        for track in tracks:
            track.faces = [within(face, seen.size) for face in bridged(track, seen.shot_starts, times_s)]
            if not as_measured:
                track.faces = smoothed(steady_meshes(track.faces))
    faces, embeddings = people_in(tracks, seen.shot_starts, _sure_limit)
    by_frame: list[list[Face]] = [[] for _ in range(seen.frames)]
    for face in sorted(faces, key=lambda face: face.track):
        by_frame[face.frame].append(face)
    return Analysis(by_frame, times_s, embeddings, seen.size, rejections(dropped, seen.near_misses, by_frame))


def whole_frames(footage: Footage, on_frame: Callable[[int], None]) -> Analysis:
    """Each frame as one face, for pictures that are already crops."""
    faces, times_s = [], []
    for frame in footage.frames():
        on_frame(frame.index)
        box = np.array([0, 0, *frame.grey.shape[::-1]], np.float32)
        faces.append([Face(box, 1, frame=frame.index, source="whole_image", reason=CERTAIN.reason)])
        times_s += [] if frame.time_s is None else [frame.time_s]
    return Analysis(faces, times_s, {}, frame.grey.shape[::-1])
