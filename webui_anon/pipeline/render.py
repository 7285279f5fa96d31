"""The second pass over a clip: replace every face of a frame. The whole chain of fallbacks is in this file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from webui_anon.core.arrays import Image
from webui_anon.core.clip import Edit, Frame
from webui_anon.core.errors import WebUIError
from webui_anon.core.faces import Face
from webui_anon.core.mask import Mask
from webui_anon.mask.composite import paste
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.methods.inpaint.protocol import Inpainter
from webui_anon.methods.inpaint.upload import Upload
from webui_anon.pipeline.results import FaceResult
from webui_anon.pipeline.roles import Role
from webui_anon.pipeline.scene import Scene
from webui_anon.runtime.threads import ordered_map
from webui_anon.settings.model import Settings
from webui_anon.synthesis.render import shipped_renderer

_NO_MESH = "no trustworthy mesh"


def upload_of(scene: Scene, canvas: Image, face: Face, role: Role, recipe: Recipe, *, real: bool = False) -> Upload:
    """``canvas`` is the scene with a surrogate on every face. With ``real``, this one face is put back."""
    assert face.landmarks
    mask = scene.masks[face]
    upload = Upload.cut(canvas, mask, face, shipped_renderer().reshaped(face.landmarks, role.look), recipe)
    reference = upload.image if role.portrait is None else role.portrait
    if real:
        upload = Upload.cut(scene.with_real_face(canvas, face), mask, face, face.landmarks, recipe)
    return replace(upload, reference=reference)


@dataclass(frozen=True)
class FramePainter:
    settings: Settings
    roles: Mapping[int, Role]
    name: str
    inpainter: Inpainter | None
    """Set when every face of every frame goes to the WebUI, not just keyframes."""

    def __call__(self, frame: Frame, faces: Sequence[Face]) -> tuple[Edit, list[FaceResult]]:
        if not faces:
            return Edit(frame), []
        scene = Scene.of(frame.pixels, faces, self.settings.mask)
        if self.inpainter:
            return self._inpainted(frame, scene, faces, self.inpainter)
        results = {
            face: self._result(face, self.roles[face.person].failure if face.landmarks else None) for face in faces
        }
        canvas = scene.painted(lambda face: _drawn_as(results[face]), self.roles)
        return Edit(frame, canvas, list(scene.masks.values())), list(results.values())

    def _result(self, face: Face, failure: str | None, requests: int = 0) -> FaceResult:
        method, fallback = self.settings.method, self.settings.fallback
        if not face.landmarks and method != "cover":
            return FaceResult(face, "cover", "covered", _NO_MESH)
        if failure is None:
            return FaceResult(face, method, "dry_run" if self.settings.dry_run else "ok", None, requests)
        if fallback == "none":
            raise WebUIError(f"{failure}; --fallback is none")
        return FaceResult(face, fallback, "fallback", failure, requests)

    def _inpainted(
        self, frame: Frame, scene: Scene, faces: Sequence[Face], inpainter: Inpainter
    ) -> tuple[Edit, list[FaceResult]]:
        surrogates = scene.painted(lambda _: "surrogate", self.roles)

        def ask(face: Face) -> tuple[FaceResult, tuple[Image, Mask] | None]:
            role = self.roles[face.person]
            upload = upload_of(scene, surrogates, face, role, inpainter.recipe, real=self.settings.init == "original")
            name = f"{self.name}.{face.frame}.{face.track}"
            attempt = inpainter.paint(upload, role.seed, name, self.settings.attempts)
            patch = None if attempt.result is None else (upload.patch(attempt.result), upload.mask)
            return self._result(face, attempt.failure, attempt.requests), patch

        sent = [face for face in scene.masks if face.landmarks]
        answers = dict(zip(sent, ordered_map(ask, sent), strict=True))
        results = {face: answers[face][0] if face in answers else self._result(face, None) for face in faces}
        canvas, masks = surrogates, list(scene.masks.values())
        if any(_drawn_as(results[face]) != "surrogate" for face in sent):
            canvas = scene.painted(lambda face: _drawn_as(results[face]), self.roles)
        for _, patch in answers.values():
            if patch:
                paste(canvas, *patch)
                masks.append(patch[1])
        return Edit(frame, canvas, masks), list(results.values())


def _drawn_as(result: FaceResult) -> str:
    """The WebUI's work goes on top of a surrogate, or is worn by one."""
    return "surrogate" if result.method == "inpaint" else result.method
