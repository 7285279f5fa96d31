"""Have the WebUI paint a few frames of each person, from which all of their frames are then rendered."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from webui_anon.core.clip import Frame
from webui_anon.core.faces import Face
from webui_anon.core.geometry import iou, share_inside
from webui_anon.core.landmarks import Part
from webui_anon.methods.inpaint.protocol import Inpainter
from webui_anon.methods.inpaint.upload import crop_box
from webui_anon.pipeline.analyze import Analysis
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.render import upload_of
from webui_anon.pipeline.roles import Role
from webui_anon.pipeline.scene import Scene
from webui_anon.settings.model import Settings
from webui_anon.synthesis.appearance import TEXTURE_PX
from webui_anon.synthesis.render import shipped_renderer
from webui_anon.synthesis.views import View, direction_of, lifted

MOST_REQUESTS = 8
"""Per person and clip, retries included."""
_MOST_KEYFRAMES = 5
_DISTINCT_DEG = 14
_CANDIDATES = 600


def _quality(face: Face, analysis: Analysis) -> float:
    """High for a large, clearly seen face, alone and whole in the frame, with open eyes and a quiet mouth."""
    mesh = face.landmarks
    assert mesh

    def gap(upper: Part, lower: Part) -> float:
        return float(np.linalg.norm(mesh.at(upper) - mesh.at(lower))) / mesh.size

    eyes = min(gap(Part.LEFT_LID_UPPER, Part.LEFT_LID_LOWER), gap(Part.RIGHT_LID_UPPER, Part.RIGHT_LID_LOWER))
    others = np.array([other.box for other in analysis.frames[face.frame] if other is not face]).reshape(-1, 4)
    alone = 1 - float(iou(face.box[None], others).max(initial=0))
    whole = float(share_inside(face.box[None], np.array([[0, 0, *analysis.size]]))[0, 0])
    expression = min(eyes / 0.05 + 0.1, 1) / (1 + 5 * gap(Part.UPPER_LIP_INNER, Part.LOWER_LIP_INNER))
    return min(mesh.size, 200) * (face.score + 0.1) * expression * (alone * whole) ** 4


def choose_keyframes(analysis: Analysis, most: int = _MOST_KEYFRAMES) -> dict[int, list[Face]]:
    """Per person: the best frontal face, then good ones at poses unlike those already chosen."""
    chosen = {}
    for person, every in analysis.meshed_by_person().items():
        faces = every[:: len(every) // _CANDIDATES + 1]
        quality = np.array([_quality(face, analysis) for face in faces])
        directions = np.array([direction_of(face.landmarks) for face in faces if face.landmarks])
        picks = [int(np.argmax(quality / (1 + (directions**2).sum(1) / 20**2)))]
        while len(picks) < most:
            apart = np.linalg.norm(directions[:, None] - directions[picks], axis=2).min(1)
            worth = np.where((apart >= _DISTINCT_DEG) & (quality > 0.3 * quality.max()), quality * apart**0.5, 0)
            if not worth.any():
                break
            picks.append(int(worth.argmax()))
        chosen[person] = [faces[pick] for pick in picks]
    return chosen


@dataclass(frozen=True)
class KeyframePainter:
    settings: Settings
    models: Models
    inpainter: Inpainter
    analysis: Analysis
    roles: Mapping[int, Role]
    name: str

    def scenes(self, frames: Iterable[Frame], keyframes: dict[int, list[Face]]) -> Iterator[list[tuple[Scene, Face]]]:
        """Each person's keyframes, cut down to what an upload needs, as soon as the last of them has passed."""
        wanted = {face for faces in keyframes.values() for face in faces}
        held: dict[Face, tuple[Scene, Face]] = {}
        for frame in frames if wanted else ():
            faces = self.analysis.frames[frame.index]
            for face in (face for face in faces if face in wanted):
                scene = Scene.of(frame.pixels, faces, self.settings.mask)
                wanted.remove(face)
                if face in scene.masks:
                    held[face] = scene.around(face, crop_box(scene.masks[face], face, self.inpainter.recipe))
                own = keyframes[face.person]
                if wanted.isdisjoint(own) and (cuts := [held.pop(each) for each in own if each in held]):
                    yield cuts
            if not wanted:
                return

    def with_portrait(self, cuts: list[tuple[Scene, Face]]) -> tuple[int, Role]:
        scene, face = cuts[0]
        role, canvas = self.roles[face.person], scene.painted(lambda _: "surrogate", self.roles)
        return face.person, replace(role, portrait=upload_of(scene, canvas, face, role, self.inpainter.recipe).image)

    def with_views(self, cuts: list[tuple[Scene, Face]]) -> tuple[int, Role]:
        """Paint one person's keyframes in turn, each starting from what the ones before it made of them."""
        person = cuts[0][1].person
        role, failure, renderer = self.roles[person], None, shipped_renderer()
        size = 2 * TEXTURE_PX if max(face.landmarks.size for _, face in cuts if face.landmarks) > 120 else TEXTURE_PX
        for scene, face in cuts:
            assert face.landmarks and face.light is not None
            if role.requests >= MOST_REQUESTS:
                break
            real = self.settings.init == "original" and not role.views
            canvas = scene.painted(lambda _: "surrogate", {**self.roles, person: role})
            upload = upload_of(scene, canvas, face, role, self.inpainter.recipe, real=real)
            attempts = min(self.settings.attempts, MOST_REQUESTS - role.requests)
            attempt = self.inpainter.paint(upload, role.seed, f"{self.name}.{face.frame}.{face.track}", attempts)
            role, failure = replace(role, requests=role.requests + attempt.requests), attempt.failure
            if attempt.result is None:
                continue
            # Diffusion moves features a little, so read the result by its own mesh where it has one.
            mesh = self.models.mesh.follow(attempt.result, upload.shown) or upload.shown
            shading = renderer.shading(face.landmarks, face.light, size)
            texture = lifted(renderer.template, attempt.result, mesh, shading, role.look_in(face).texture)
            role = replace(role, views=(*role.views, View(direction_of(face.landmarks), texture)))
        return person, replace(role, failure=None if role.views else failure)
