"""Add to a person's assignment what the WebUI needs or, for keyframes, what it paints."""

from dataclasses import replace

from webui_anon.identity.assignment import Assignment
from webui_anon.identity.select import Selection
from webui_anon.refine.keyframes import with_keyframes
from webui_anon.refine.repaint import STILL_RESEMBLES, Repainter, upload_of
from webui_anon.refine.words import AGE_WORDS, age_words
from webui_anon.settings.model import Settings


def prepared(selection: Selection, settings: Settings, repaint: Repainter | None) -> Assignment:
    """``repaint`` is given for video. A photo's faces are repainted later, as they are rendered."""
    assignment, identity_check = selection.assignment, selection.identity_check
    samples, real_faces = identity_check.samples, identity_check.real_faces
    falls_back_to_itself = settings.fallback in ("surrogate", "none")
    seen = [(real.mesh, real.embedding) for real in real_faces]
    assignment = replace(
        assignment,
        fallback_check=assignment.check if falls_back_to_itself else identity_check.test(settings.fallback, assignment),
        age_words=AGE_WORDS[settings.age_group] if settings.age_group else age_words(seen),
        real_faces={each.face: real for each, real in zip(samples, real_faces, strict=True)},
    )
    if not repaint or not samples:
        return assignment
    if settings.video_mode == "every-frame":
        masked, face = samples[0].masked, samples[0].face
        canvas = masked.painted_alone(face, "surrogate", assignment.surrogate_in)
        return replace(assignment, portrait=upload_of(masked, canvas, face, assignment, repaint.inpainter.recipe).image)

    assignment = with_keyframes(assignment, selection.keyframe_samples, repaint)
    check = identity_check.test("surrogate", assignment) if assignment.keyframes else None
    if check and settings.identity_check and not check.passed:
        return replace(assignment, keyframes=(), failure=STILL_RESEMBLES)
    return replace(assignment, check=check and replace(check, attempts=assignment.requests))
