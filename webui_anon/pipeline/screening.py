"""For a person in video whom no surrogate suits in every tested frame.

In a profile or a blur the recognizer goes by hair and outline, and may find any surrogate close. Such frames must
not cost the others their face. So the draw that passes for most of the person's time is taken, every one of their
frames is tested by the usual standard, and those that fail are patched.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame
from webui_anon.core.faces import Face
from webui_anon.core.geometry import scaled
from webui_anon.pipeline.analyze import Analysis
from webui_anon.pipeline.audition import Audition
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.results import Check
from webui_anon.pipeline.roles import Build, Identity, Role
from webui_anon.pipeline.samples import Sample
from webui_anon.pipeline.scene import Kit, Scene
from webui_anon.runtime.threads import ordered_map
from webui_anon.synthesis.views import direction_of
from webui_anon.track.params import GAPS

_MOST_DRAWS = 16  # each is tested in every sample
_SURROUNDINGS = 2.2  # times the box: all that the recognizer sees


def _directions(faces: Iterable[Face]) -> Array:
    return np.array([direction_of(face.landmarks) for face in faces if face.landmarks])


def widest_passing(
    audition: Audition, identity: Identity, build: Build, faces: list[Face], draws: int
) -> tuple[Role, list[bool]] | None:
    """The first of the draws that passes for the most frames, each judged by the sample nearest to it in pose; and
    which samples it passes. None if no draw passes any.
    """
    apart = np.linalg.norm(_directions(faces)[:, None] - _directions(each.face for each in audition.samples), axis=2)
    weights = np.bincount(apart.argmin(1), minlength=len(audition.samples)) + 1
    roles = [
        Role(drawn, drawn.look(build))
        for drawn in (replace(identity, draw=draw) for draw in range(draws)[:_MOST_DRAWS])
    ]
    passed = np.array([[check.passed for check in audition.checks("surrogate", role)] for role in roles])
    best = int((passed @ weights).argmax())
    return (replace(roles[best], patched={}), passed[best].tolist()) if passed.any() else None


def screened(
    roles: Mapping[int, Role], frames: Iterable[Frame], analysis: Analysis, models: Models, kit: Kit
) -> dict[int, Role]:
    """Those roles, each with the faces in which it still resembles the person."""

    def tested(frame: Frame) -> list[tuple[Face, Check | None]]:
        faces = analysis.frames[frame.index]
        due = [face for face in faces if face.person in roles and face.landmarks and not face.left_alone]
        scene = Scene.of(frame.pixels, faces, kit) if due else None
        samples = {
            face: Sample(*scene.around(face, scaled(face.box, _SURROUNDINGS)))
            for face in due
            if scene and face in scene.masks
        }
        return [(face, Audition(models, [own]).test("surrogate", roles[face.person])) for face, own in samples.items()]

    by_track = defaultdict(list)
    for results in ordered_map(tested, frames):
        for face, check in results:
            by_track[face.person, face.track].append((face, check))
    patched: dict[int, dict[Face, Check | None]] = {person: {} for person in roles}
    for (person, _), results in by_track.items():
        patched[person] |= _steadily_failing(results)
    return {person: replace(role, patched=patched[person]) for person, role in roles.items()}


def _steadily_failing(results: Sequence[tuple[Face, Check | None]]) -> dict[Face, Check | None]:
    """The faces that fail, and short runs between them, so that the face does not blink."""
    failing: dict[Face, Check | None] = {}
    for passed, group in groupby(results, lambda each: bool(each[1] and each[1].passed)):
        run = dict(group)
        if not passed or len(run) < min(GAPS.mesh_run_frames, len(results)):
            failing |= dict.fromkeys(run) if passed else run
    return failing
