"""From the evidence in a clip to its analysis: who is where in every frame."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from webui_anon.analysis.evidence import Evidence, gather_evidence
from webui_anon.analysis.models import Models
from webui_anon.core.arrays import Array
from webui_anon.core.clip import AS_STORED, Footage, Framing
from webui_anon.core.faces import Face
from webui_anon.recognize.same_person import WITHIN_CLIP
from webui_anon.track.decide import CERTAIN, decide, is_certain
from webui_anon.track.gaps import bridged, linked, steady_meshes, within
from webui_anon.track.people import people_in
from webui_anon.track.rejected import Rejection, rejections
from webui_anon.track.smooth import smoothed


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
        """How many there are, without doubtful tracks. 0 unless at least one face is certain."""
        faces = [face for face in self.faces if face.fate == "face"]
        return len({face.person for face in faces}) if any(map(is_certain, faces)) else 0

    def meshed_by_person(self) -> dict[int, list[Face]]:
        people = defaultdict(list)
        for face in self.faces:
            if face.landmarks and not face.left_alone:
                people[face.person].append(face)
        return dict(people)


def analyze(footage: Footage, models: Models, on_frame: Callable[[int], None] = lambda _: None) -> Analysis:
    """For rendering: with light, and with landmarks smoothed over time."""
    return decide_faces(gather_evidence(footage, models, on_frame))


def measure(footage: Footage, models: Models, on_frame: Callable[[int], None] = lambda _: None) -> Analysis:
    """For judging a file: every mesh is as the network gave it."""
    return decide_faces(gather_evidence(footage, models.without_light(), on_frame), smooth=False)


def decide_faces(seen: Evidence, *, smooth: bool = True) -> Analysis:
    """Decide which tracks are faces, fill their gaps, and join them into people.

    It empties ``seen.tracks``, so that raw and smoothed meshes are not both in memory.
    """
    stretches, times_s = decide(seen.tracks, seen.times_s), seen.times_s
    seen.tracks.clear()
    dropped = [stretch.faces for stretch in stretches if stretch.faces[0].fate == "dropped"]
    tracks = [stretch for stretch in stretches if stretch.faces[0].fate != "dropped"]
    if times_s:
        tracks = linked(tracks, seen.shot_starts, times_s)
        for track in tracks:
            track.faces = [within(face, seen.size) for face in bridged(track, seen.shot_starts, times_s)]
            if smooth:
                track.faces = smoothed(steady_meshes(track.faces))
    faces, embeddings = people_in(tracks, seen.shot_starts, WITHIN_CLIP.limit)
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
