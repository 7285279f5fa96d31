"""The first pass over a clip: who is where in every frame. Geometry is kept and pixels are dropped."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame
from webui_anon.core.errors import MediaError
from webui_anon.core.faces import Face, boxes_of
from webui_anon.core.geometry import share_inside
from webui_anon.pipeline.models import Models
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.recognize.strangers import shipped_strangers
from webui_anon.runtime.onnx import release_memory
from webui_anon.runtime.threads import ordered_map, prefetched
from webui_anon.track.follow import Tracker
from webui_anon.track.gaps import bridged, steady_meshes
from webui_anon.track.people import people_in
from webui_anon.track.schedule import ROUTINE_EVERY, Step, schedule
from webui_anon.track.smooth import smoothed

MAX_FACES = 3000
_MOST_REJECTED, _REJECTED_EVERY = 10, 300  # and one more per so many frames
_FALSE_MERGES = 0.002
"""The share of pairs of strangers in a clip who would get one face, if they are never seen together."""


@dataclass(frozen=True)
class Analysis:
    frames: list[list[Face]]
    times_s: list[float]
    """When each frame is shown. Empty for photos and pages."""
    embeddings: dict[int, Array]
    """By person, for everyone who ever had a mesh."""
    size: tuple[int, int]
    """Width and height; of pages, the largest of each."""
    rejected: list[Face] = field(default_factory=list)
    """The strongest detections that were taken for no face, and that no face's box holds."""
    redraws: dict[int, int] = field(default_factory=dict)
    """By person: how often an edit asked for another surrogate."""

    @property
    def faces(self) -> list[Face]:
        return [face for faces in self.frames for face in faces]

    def meshed_by_person(self) -> dict[int, list[Face]]:
        people = defaultdict(list)
        for face in self.faces:
            if face.landmarks and not face.kept:
                people[face.person].append(face)
        return dict(people)


def _sure_limit(embedding: Array) -> float:
    return shipped_strangers().threshold(shipped_attributes()(embedding)[0], _FALSE_MERGES)


def analyze(frames: Iterable[Frame], models: Models, *, as_measured: bool = False) -> Analysis:
    """``as_measured`` leaves every mesh as the network gave it, for those who measure rather than render."""

    rejected: list[Face] = []

    def searched(step: Step) -> tuple[Step, list[Face]]:
        if step.areas is not None and not any(map(len, step.areas)):
            return step, []
        near_misses: list[Face] = []
        found = models.find(step.frame.pixels, step.effort, step.areas, step.frame.index // ROUTINE_EVERY, near_misses)
        rejected.extend(replace(face, frame=step.frame.index) for face in near_misses)
        return step, found

    tracker, times_s, count, size = Tracker(models), [], 0, (0, 0)
    for step, found in ordered_map(searched, prefetched(schedule(frames))):
        if len(found) > MAX_FACES:
            raise MediaError(f"more faces in one picture than the limit of {MAX_FACES:,}")
        tracker.add(step, found)
        count += 1
        if step.frame.time_s is not None:
            times_s.append(step.frame.time_s)
        if step.frame.time_s is None or not step.frame.index:
            height, width = step.frame.pixels.shape[:2]
            size = max(size[0], width), max(size[1], height)

    if times_s:
        release_memory()  # the detectors' hundreds of megabytes, which the encoder will want
    tracks = []
    for track in tracker.tracks:
        faces = bridged(track, tracker.shot_starts, times_s) if times_s else track.faces
        tracks.append((track, smoothed(steady_meshes(faces)) if times_s and not as_measured else faces))
        track.faces = []  # the raw meshes are as large again as the smoothed ones
    faces, embeddings = people_in(tracks, _sure_limit)
    by_frame: list[list[Face]] = [[] for _ in range(count)]
    for face in sorted(faces, key=lambda face: face.track):
        by_frame[face.frame].append(face)
    return Analysis(by_frame, times_s, embeddings, size, _worth_a_look(rejected, by_frame))


def _worth_a_look(rejected: list[Face], frames: list[list[Face]]) -> list[Face]:
    """A thing that is rejected frame after frame is listed once."""
    listed: list[Face] = []
    for face in sorted(rejected, key=lambda face: (-face.score, face.frame, *face.box)):
        if len(listed) >= _MOST_REJECTED + len(frames) // _REJECTED_EVERY:
            break
        near = frames[face.frame] + [each for each in listed if abs(each.frame - face.frame) < _REJECTED_EVERY]
        if not near or share_inside(face.box[None], boxes_of(near)).max() < 0.5:
            listed.append(face)
    return listed


def whole_frames(frames: Iterable[Frame]) -> Analysis:
    """Each frame as one face, for pictures that are already crops."""
    faces, times_s = [], []
    for frame in frames:
        faces.append([Face(np.array([0, 0, *frame.grey.shape[::-1]], np.float32), 1, frame=frame.index)])
        times_s += [] if frame.time_s is None else [frame.time_s]
    return Analysis(faces, times_s, {}, frame.grey.shape[::-1])
