"""Select one person's surrogate."""

from dataclasses import dataclass, replace
from itertools import compress

from webui_anon.core.faces import Face
from webui_anon.identity.assignment import Assignment
from webui_anon.identity.check import IdentityCheck
from webui_anon.identity.samples import Sample
from webui_anon.identity.screening import widest_passing
from webui_anon.identity.spec import FaceShape, SurrogateSpec
from webui_anon.identity.subject import Subject
from webui_anon.settings.model import Settings

_TOO_ALIKE = "the folder's face resembles this person here, so they got another"


@dataclass(frozen=True)
class Selection:
    assignment: Assignment
    identity_check: IdentityCheck
    """On the samples in which the surrogate is shown."""
    keyframe_samples: list[Sample]
    """Those of them that a WebUI should paint."""


def select_surrogate(
    spec: SurrogateSpec,
    faces: list[Face],
    identity_check: IdentityCheck,
    keyframe_count: int,
    subject: Subject | None,
    settings: Settings,
) -> Selection:
    """``faces`` are all of the person's that have a mesh. The first ``keyframe_count`` samples are the keyframes."""
    shape, samples = FaceShape.of(faces), list(identity_check.samples)
    assignment, keyframes = _first_choice(spec, shape, identity_check, subject, settings), samples[:keyframe_count]
    partly_passing = (
        widest_passing(identity_check, spec, shape, faces, settings.draws)
        if not assignment.surrogate and len(samples) > 1
        else None
    )
    if partly_passing:
        partial, passed = partly_passing
        samples = list(compress(samples, passed))
        keyframes = list(compress(keyframes, passed)) or samples[:1]
        identity_check = IdentityCheck(identity_check.models, samples)
        check = identity_check.test("surrogate", partial)
        assignment = replace(partial, check=check and replace(check, attempts=settings.draws), note=assignment.note)
    if assignment.surrogate and assignment.check:
        assignment = identity_check.with_matched_eyes(assignment)
    return Selection(assignment, identity_check, keyframes)


def _first_choice(
    own: SurrogateSpec, shape: FaceShape, identity_check: IdentityCheck, subject: Subject | None, settings: Settings
) -> Assignment:
    """The folder's surrogate if there is one and it passes, or else the first draw that passes in every sample."""
    untested = not settings.identity_check or not identity_check.samples
    if subject or untested:
        spec = subject.spec if subject else own
        assignment = Assignment(spec, spec.drawn_on(shape))
        check = identity_check.test("surrogate", assignment)
        if untested or (check and check.passed):
            return replace(assignment, check=check)
    assignment = identity_check.first_passing(own, [shape] * len(identity_check.samples), settings.draws)
    return replace(assignment, note=_TOO_ALIKE if subject else None)
