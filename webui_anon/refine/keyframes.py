"""Have the WebUI paint a few frames of a person, from which all of their frames are then rendered."""

from dataclasses import replace

from webui_anon.analysis.models import Models
from webui_anon.core.faces import Face
from webui_anon.identity.assignment import Assignment
from webui_anon.identity.samples import Sample
from webui_anon.refine.repaint import Repainted, Repainter
from webui_anon.synthesis.appearance import TEXTURE_PX
from webui_anon.synthesis.keyframes import KeyframeTexture, direction_of, lifted
from webui_anon.synthesis.lighting import CONTRAST
from webui_anon.synthesis.render import shipped_renderer

MOST_REQUESTS = 8
"""Per person and clip, retries included."""
_LARGE_PX = 120


def with_keyframes(assignment: Assignment, samples: list[Sample], repaint: Repainter) -> Assignment:
    """Paint the samples one by one. Each starts from the texture that the earlier ones gave the surrogate."""
    failure = None
    large = any(sample.face.landmarks.size > _LARGE_PX for sample in samples if sample.face.landmarks)
    for sample in samples:
        masked, face, budget = sample.masked, sample.face, MOST_REQUESTS - assignment.requests
        if budget <= 0:
            break
        real = repaint.settings.init == "original" and not assignment.keyframes
        canvas = masked.painted_alone(face, "surrogate", assignment.surrogate_in)
        painted = repaint(masked, canvas, face, assignment, real=real, budget=budget)
        sent = assignment.requests_sent + painted.requests * (not painted.cached)
        assignment = replace(assignment, requests=assignment.requests + painted.requests, requests_sent=sent)
        failure = painted.failure
        if painted.result is not None:
            texture = _texture_of(painted, face, assignment, repaint.models, (1 + large) * TEXTURE_PX)
            assignment = replace(assignment, keyframes=(*assignment.keyframes, texture))
    return replace(assignment, failure=None if assignment.keyframes else failure)


def _texture_of(painted: Repainted, face: Face, assignment: Assignment, models: Models, size: int) -> KeyframeTexture:
    assert face.landmarks and face.light is not None and painted.result is not None
    # Diffusion moves features a little, so the result is read by its own mesh where one fits.
    mesh = models.mesh.follow(painted.result, painted.upload.shown) or painted.upload.shown
    renderer, current = shipped_renderer(), assignment.surrogate_in(face).texture
    shading = renderer.shading(face.landmarks, face.light, size)
    texture = lifted(renderer.template, painted.result, mesh, shading, float(face.light[CONTRAST]), current)
    return KeyframeTexture(direction_of(face.landmarks), texture)
