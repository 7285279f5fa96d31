"""The last pass over a clip: replace every face of a frame.

The chain of fallbacks is all here: the WebUI's result, else ``--fallback``; and a cover wherever there is no
mesh, or no surrogate that differs enough from the real face.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from webui_anon.core.arrays import Image
from webui_anon.core.clip import Edit, Frame
from webui_anon.core.errors import WebUIError
from webui_anon.core.faces import Face
from webui_anon.core.geometry import bounds
from webui_anon.core.mask import Mask, share_under
from webui_anon.mask.composite import paste
from webui_anon.pipeline.repaint import Repainted, Repainter
from webui_anon.pipeline.results import FaceResult
from webui_anon.pipeline.roles import Role
from webui_anon.pipeline.scene import Kit, Scene
from webui_anon.runtime.threads import ordered_map
from webui_anon.settings.model import Settings
from webui_anon.synthesis.covering import outline_of_covering
from webui_anon.synthesis.lighting import hides_mouth

_NO_MESH = "no trustworthy mesh"
_NO_DRAW = "every surrogate still resembled the real face"
_RESEMBLES_HERE = "the surrogate still resembled the real face in or near this frame"
_DOUBTFUL = "not clearly a face"


class Painted(NamedTuple):
    edit: Edit
    results: list[FaceResult]
    patched_share: float


@dataclass(frozen=True)
class FramePainter:
    settings: Settings
    kit: Kit
    roles: Mapping[int, Role]
    repaint: Repainter | None
    """Set when every face of every frame goes to the WebUI, not just keyframes."""

    def __call__(self, frame: Frame, faces: Sequence[Face]) -> Painted:
        if not faces:
            return Painted(Edit(frame), [], 0)
        scene = Scene.of(frame.pixels, faces, self.kit)
        shown = scene.without_those_left_alone()
        results = {face: self._result(face) for face in faces}

        def painted(which: Scene) -> Image:
            return which.painted(lambda face: _drawn_as(results[face]), self.roles)

        def recorded(edit: Edit) -> Painted:
            touched = {face: bounds(mask.polygon) for face, mask in shown.masks.items()}
            patches = [mask for face, mask in shown.masks.items() if results[face].method == "cover"]
            outcomes = [replace(result, mask=touched.get(face)) for face, result in results.items()]
            return Painted(edit, outcomes, share_under(patches))

        masks = list(shown.masks.values())
        if self.repaint is None:
            return recorded(Edit(frame, painted(shown), masks))
        canvas = painted(scene)  # uploads are cut from this, so it hides kept faces too

        def ask(face: Face) -> Repainted:
            assert self.repaint
            real, budget = self.settings.init == "original", self.settings.attempts * self.settings.candidates
            return self.repaint(scene, canvas, face, self.roles[face.person], real=real, budget=budget)

        sent = [face for face in scene.masks if results[face].method == "inpaint"]
        answers = dict(zip(sent, ordered_map(ask, sent), strict=True))
        results |= {face: self._result(face, answer) for face, answer in answers.items()}
        if len(shown.masks) < len(scene.masks) or any(_drawn_as(results[face]) != "surrogate" for face in sent):
            canvas = painted(shown)
        # A WebUI must not paint over a drawn cover, or a mouth onto a surgical mask.
        held = [mask for face, mask in shown.masks.items() if face.drawn]
        worn = (face.landmarks for face in sent if hides_mouth(face.light))
        held += [Mask(outline_of_covering(mesh), 2, canvas.shape) for mesh in worn if mesh]
        drawn = {mask: canvas[mask.region].copy() for mask in held if not mask.is_empty}
        for answer in answers.values():
            if answer.result is not None:
                paste(canvas, answer.upload.patch(answer.result), answer.upload.mask)
                masks.append(answer.upload.mask)
        for mask, patch in drawn.items():
            paste(canvas, patch, mask)
        return recorded(Edit(frame, canvas, masks))

    def _result(self, face: Face, answer: Repainted | None = None) -> FaceResult:
        method, fallback = self.settings.method, self.settings.fallback
        if face.fate == "kept":
            return FaceResult(face, "none", "kept", "kept by an edit")
        if face.fate == "ignored":
            return FaceResult(face, "none", "ignored", "not a face, by an edit")
        if face.drawn:
            return FaceResult(face, "cover", "covered", "drawn by an edit")
        if method == "cover" or self.settings.whole_image:
            return FaceResult(face, method, "ok")
        if not face.landmarks:
            return FaceResult(face, "cover", "covered", _DOUBTFUL if face.fate == "doubtful" else _NO_MESH)
        role = self.roles[face.person]
        if method in ("surrogate", "inpaint") and not role.look:
            return FaceResult(face, "cover", "covered", _NO_DRAW, role.check)
        if role.patched and face in role.patched:
            return FaceResult(face, "cover", "covered", _RESEMBLES_HERE, role.patched[face])
        outcome, requests = answer or role, answer.requests if answer else 0
        if outcome.failure is None:
            return FaceResult(
                face, method, "dry_run" if self.settings.dry_run else "ok", role.note, outcome.check, requests
            )
        if fallback == "none":
            raise WebUIError(f"{outcome.failure}; --fallback is none")
        return FaceResult(face, fallback, "fallback", outcome.failure, role.fallback_check, requests)


def _drawn_as(result: FaceResult) -> str:
    """The WebUI's work goes on top of a surrogate, or is worn by one. A kept face is drawn only for uploads."""
    return {"inpaint": "surrogate", "none": "cover"}.get(result.method, result.method)
