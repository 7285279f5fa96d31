"""Have the WebUI paint a few frames of a person, from which all of their frames are then rendered."""

from dataclasses import replace

from webui_anon.pipeline.repaint import Repainter
from webui_anon.pipeline.roles import Role
from webui_anon.pipeline.samples import Sample
from webui_anon.synthesis.appearance import TEXTURE_PX
from webui_anon.synthesis.lighting import CONTRAST
from webui_anon.synthesis.render import shipped_renderer
from webui_anon.synthesis.views import View, direction_of, lifted

MOST_REQUESTS = 8
"""Per person and clip, retries included."""
_LARGE_PX = 120


def with_views(role: Role, keyframes: list[Sample], repaint: Repainter) -> Role:
    """Paint the keyframes in turn, each starting from what the ones before it made of the person."""
    failure, renderer = None, shipped_renderer()
    large = any(sample.face.landmarks.size > _LARGE_PX for sample in keyframes if sample.face.landmarks)
    for sample in keyframes:
        scene, face = sample.scene, sample.face
        assert face.landmarks and face.light is not None
        if role.requests >= MOST_REQUESTS:
            break
        real = repaint.settings.init == "original" and not role.views
        canvas = scene.painted_alone(face, "surrogate", role)
        painted = repaint(scene, canvas, face, role, real=real, budget=MOST_REQUESTS - role.requests)
        role, failure = replace(role, requests=role.requests + painted.requests), painted.failure
        if painted.result is None:
            continue
        # Diffusion moves features a little, so read the result by its own mesh where it has one.
        mesh = repaint.models.mesh.follow(painted.result, painted.upload.shown) or painted.upload.shown
        shading = renderer.shading(face.landmarks, face.light, (1 + large) * TEXTURE_PX)
        current = role.look_in(face).texture
        texture = lifted(renderer.template, painted.result, mesh, shading, float(face.light[CONTRAST]), current)
        role = replace(role, views=(*role.views, View(direction_of(face.landmarks), texture)))
    return replace(role, failure=None if role.views else failure)
