"""Ask the WebUI for one face until a result passes its checks, within one budget of requests."""

from dataclasses import dataclass, field, replace

from webui_anon.core.arrays import Image
from webui_anon.core.faces import Face
from webui_anon.core.geometry import bounds, longer_side, origin, region_around
from webui_anon.core.landmarks import Landmarks
from webui_anon.mask.composite import paste
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.methods.inpaint.prompt import Description
from webui_anon.methods.inpaint.protocol import Inpainter
from webui_anon.methods.inpaint.upload import Upload
from webui_anon.pipeline.audition import LENIENT, Original
from webui_anon.pipeline.kept import Kept
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.result_check import ResultCheck
from webui_anon.pipeline.results import Check
from webui_anon.pipeline.roles import Role
from webui_anon.pipeline.scene import Scene
from webui_anon.pipeline.words import expression_words
from webui_anon.settings.model import Settings
from webui_anon.synthesis.render import shipped_renderer

STILL_RESEMBLES = "every WebUI result still resembled the real face"


def upload_of(scene: Scene, canvas: Image, face: Face, role: Role, recipe: Recipe, *, real: bool = False) -> Upload:
    """``canvas`` is the scene with every face replaced. With ``real``, this one face is put back."""
    assert face.landmarks and role.look
    mask = scene.masks[face]
    upload = Upload.cut(canvas, mask, face, shipped_renderer().reshaped(face.landmarks, role.look), recipe)
    reference = upload.image if role.portrait is None else role.portrait
    if real:
        upload = Upload.cut(scene.with_real_face(canvas, face), mask, face, face.landmarks, recipe)
    return replace(upload, reference=reference, description=Description(role.age_words, expression_words(face)))


@dataclass(frozen=True)
class Repainted:
    upload: Upload
    result: Image | None
    requests: int
    failure: str | None
    check: Check | None


@dataclass(frozen=True)
class Repainter:
    settings: Settings
    models: Models
    inpainter: Inpainter
    name: str
    kept: Kept | None = None
    """Set for keyframes, which an earlier run may have painted."""
    spared: list[int] = field(default_factory=list)
    """The requests that each such keyframe took then."""

    def __call__(self, scene: Scene, canvas: Image, face: Face, role: Role, *, real: bool, budget: int) -> Repainted:
        """Of up to ``--candidates`` passing results, the one whose expression is truest."""
        settings = self.settings
        upload = upload_of(scene, canvas, face, role, self.inpainter.recipe, real=real)
        if self.kept and (earlier := self.kept.keyframe(upload.image, role.identity.seed)):
            self.spared.append(earlier[1])
            return Repainted(upload, *earlier, None, None)
        original = Original.of(self.models, scene.original, face)
        wanted = 1 if settings.dry_run else settings.candidates
        budget = min(budget, settings.attempts * wanted)
        passing: list[tuple[float, Image, Check | None]] = []
        sent, failure, fault = 0, None, None
        looks = ResultCheck(self.models, face, upload, compares_expression=settings.expression_check)
        while sent < budget and len(passing) < wanted:
            name = f"{self.name}.{face.frame}.{face.track}"
            attempt = self.inpainter.paint(
                upload, role.identity.seed, name, range(sent, min(sent + settings.attempts, budget))
            )
            sent += attempt.requests
            if attempt.result is None:
                failure, fault = attempt.failure, None
                break
            if fault := None if settings.dry_run else looks.fault(attempt.result):
                failure = fault
                continue
            composite, shown = _composited(canvas, upload, attempt.result)
            check = None if settings.dry_run else original.test(composite, shown)[LENIENT]
            if check and settings.identity_check and not check.passed:
                failure = STILL_RESEMBLES
                continue
            passing.append((original.expression_error(composite, shown) if wanted > 1 else 0, attempt.result, check))
        if not passing:
            if fault:
                self.inpainter.give_up(f"{fault} (`webui-anon doctor --self-test` shows what the server paints)")
            return Repainted(upload, None, sent, failure, None)
        _, result, check = min(passing, key=lambda entry: entry[0])
        if self.kept:
            self.kept.store_keyframe(upload.image, role.identity.seed, result, sent)
        return Repainted(upload, result, sent, None, check and replace(check, attempts=sent))


def _composited(canvas: Image, upload: Upload, result: Image) -> tuple[Image, Landmarks]:
    """A copy of the part of the canvas around a face with a result pasted in, and the face's mesh in it."""
    region = region_around(bounds(upload.mask.polygon), longer_side(bounds(upload.mask.polygon)) / 2, canvas.shape)
    part, offset = canvas[region].copy(), -origin(region)
    paste(part, upload.patch(result), upload.mask.shifted(offset, part.shape))
    return part, upload.shown.moved(upload.view).shifted(offset)
