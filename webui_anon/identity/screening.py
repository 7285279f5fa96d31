"""The last resort for a person in video, when no surrogate passes the identity check in all of their samples.

In a profile or a blur, the recognizer goes by hair and outline, and may find any surrogate too close. Patching the
person throughout would waste the other frames. So the draw that passes for most of the person's time is taken, every
one of their frames is tested, and only those that fail are patched.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from webui_anon.analysis.analyze import Analysis
from webui_anon.analysis.models import Models
from webui_anon.core.arrays import Array
from webui_anon.core.clip import Frame
from webui_anon.core.faces import Face
from webui_anon.core.geometry import scaled
from webui_anon.core.results import Check
from webui_anon.identity.assignment import Assignment
from webui_anon.identity.check import IdentityCheck
from webui_anon.identity.samples import Sample
from webui_anon.identity.spec import FaceShape, SurrogateSpec
from webui_anon.methods.masked_frame import MaskedFrame, Methods
from webui_anon.runtime.threads import ordered_map
from webui_anon.synthesis.keyframes import direction_of
from webui_anon.track.params import GAPS

_MOST_DRAWS = 16  # each is tested in every sample
_SURROUNDINGS = 2.2  # times the box: all that the recognizer sees


def _directions(faces: Iterable[Face]) -> Array:
    return np.array([direction_of(face.landmarks) for face in faces if face.landmarks])


def widest_passing(
    identity_check: IdentityCheck, spec: SurrogateSpec, shape: FaceShape, faces: list[Face], draws: int
) -> tuple[Assignment, list[bool]] | None:
    """The draw that passes in the most frames, and which samples it passes. None if no draw passes any.

    Each frame counts for the sample that is nearest to it in pose.
    """
    apart = np.linalg.norm(
        _directions(faces)[:, None] - _directions(each.face for each in identity_check.samples), axis=2
    )
    weights = np.bincount(apart.argmin(1), minlength=len(identity_check.samples)) + 1
    assignments = [
        Assignment(drawn, drawn.drawn_on(shape))
        for drawn in (replace(spec, draw=draw) for draw in range(draws)[:_MOST_DRAWS])
    ]
    passed = np.array(
        [[check.passed for check in identity_check.checks("surrogate", assignment)] for assignment in assignments]
    )
    best = int((passed @ weights).argmax())
    return (replace(assignments[best], patched={}), passed[best].tolist()) if passed.any() else None


def screened(
    assignments: Mapping[int, Assignment], frames: Iterable[Frame], analysis: Analysis, models: Models, methods: Methods
) -> dict[int, Assignment]:
    """Test every frame, and give each assignment the faces in which it still resembles the person."""

    def tested(frame: Frame) -> list[tuple[Face, Check | None]]:
        faces = analysis.frames[frame.index]
        due = [face for face in faces if face.person in assignments and face.landmarks and not face.left_alone]
        masked = MaskedFrame.of(frame.pixels, faces, methods) if due else None
        samples = {
            face: Sample(*masked.around(face, scaled(face.box, _SURROUNDINGS)))
            for face in due
            if masked and face in masked.masks
        }
        return [
            (face, IdentityCheck(models, [own]).test("surrogate", assignments[face.person]))
            for face, own in samples.items()
        ]

    by_track = defaultdict(list)
    for results in ordered_map(tested, frames):
        for face, check in results:
            by_track[face.person, face.track].append((face, check))
    patched: dict[int, dict[Face, Check | None]] = {person: {} for person in assignments}
    for (person, _), results in by_track.items():
        patched[person] |= _steadily_failing(results)
    return {person: replace(assignment, patched=patched[person]) for person, assignment in assignments.items()}


def _steadily_failing(results: Sequence[tuple[Face, Check | None]]) -> dict[Face, Check | None]:
    """The faces that fail, and short runs between them, so that the face does not blink."""
    failing: dict[Face, Check | None] = {}
    for passed, group in groupby(results, lambda each: bool(each[1] and each[1].passed)):
        run = dict(group)
        if not passed or len(run) < min(GAPS.mesh_run_frames, len(results)):
            failing |= dict.fromkeys(run) if passed else run
    return failing
