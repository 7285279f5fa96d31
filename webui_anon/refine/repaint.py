"""Ask the WebUI for one face until a result passes its checks, within one budget of requests."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from webui_anon.analysis.models import Models
from webui_anon.core.arrays import Image
from webui_anon.core.faces import Face
from webui_anon.core.geometry import bounds, longer_side, origin, region_around
from webui_anon.core.landmarks import Landmarks
from webui_anon.core.results import Check
from webui_anon.identity.assignment import Assignment
from webui_anon.identity.real_face import RealFace
from webui_anon.mask.composite import paste
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.methods.inpaint.prompt import Description
from webui_anon.methods.inpaint.protocol import Inpainter
from webui_anon.methods.inpaint.upload import Upload
from webui_anon.methods.masked_frame import MaskedFrame
from webui_anon.recognize.same_person import LENIENT
from webui_anon.refine.result_check import ResultCheck
from webui_anon.refine.words import expression_words
from webui_anon.settings.model import Settings
from webui_anon.store.cache import ClipCache
from webui_anon.synthesis.render import shipped_renderer

STILL_RESEMBLES = "every WebUI result still resembled the real face"


def upload_of(
    masked: MaskedFrame, canvas: Image, face: Face, assignment: Assignment, recipe: Recipe, *, real: bool = False
) -> Upload:
    """``canvas`` is the frame with every face replaced. With ``real``, this one face is put back."""
    assert face.landmarks and assignment.surrogate
    mask = masked.masks[face]
    upload = Upload.cut(canvas, mask, face, shipped_renderer().reshaped(face.landmarks, assignment.surrogate), recipe)
    reference = upload.image if assignment.portrait is None else assignment.portrait
    if real:
        upload = Upload.cut(masked.with_real_face(canvas, face), mask, face, face.landmarks, recipe)
    description = Description(assignment.age_words, expression_words(face, assignment.age_words))
    return replace(upload, reference=reference, description=description)


@dataclass(frozen=True)
class Repainted:
    upload: Upload
    result: Image | None
    requests: int
    failure: str | None = None
    check: Check | None = None
    cached: bool = False
    """Whether an earlier run made those requests."""


class _Candidate(NamedTuple):
    expression_error: float
    result: Image
    check: Check | None


@dataclass(frozen=True)
class Repainter:
    settings: Settings
    models: Models
    inpainter: Inpainter
    name: str
    """The clip's."""
    cache: ClipCache | None = None
    """Set for keyframes, which an earlier run may have painted."""

    def __call__(
        self, masked: MaskedFrame, canvas: Image, face: Face, assignment: Assignment, *, real: bool, budget: int
    ) -> Repainted:
        """Send at most ``budget`` requests. ``canvas`` and ``real`` are as for ``upload_of``."""
        upload, seed = (
            upload_of(masked, canvas, face, assignment, self.inpainter.recipe, real=real),
            assignment.spec.seed,
        )
        if self.cache and (earlier := self.cache.keyframe(upload.image, seed)):
            return Repainted(upload, *earlier, cached=True)
        real_face = assignment.real_faces.get(face) or RealFace.of(self.models, masked.original, face)
        repainted = self._best_result(upload, canvas, face, real_face, seed, budget)
        if self.cache and repainted.result is not None:
            self.cache.store_keyframe(upload.image, seed, repainted.result, repainted.requests)
        return repainted

    def _best_result(
        self, upload: Upload, canvas: Image, face: Face, real_face: RealFace, seed: int, budget: int
    ) -> Repainted:
        """Of up to ``--candidates`` results that pass their checks, the one whose expression is truest."""
        settings, name = self.settings, f"{self.name}.{face.frame}.{face.track}"
        wanted = 1 if settings.dry_run else settings.candidates
        budget = min(budget, settings.attempts * wanted)
        result_check = ResultCheck(self.models, face, upload, compares_expression=settings.expression_check)
        passing: list[_Candidate] = []
        sent, failure, fault = 0, None, None
        while sent < budget and len(passing) < wanted:
            attempt = self.inpainter.paint(upload, seed, name, range(sent, min(sent + settings.attempts, budget)))
            sent += attempt.requests
            if attempt.result is None:
                failure, fault = attempt.failure, None
                break
            if fault := None if settings.dry_run else result_check.fault(attempt.result):
                failure = fault
                continue
            composite, shown = _composited(canvas, upload, attempt.result)
            check = None if settings.dry_run else real_face.test(composite, shown)[LENIENT]
            if check and settings.identity_check and not check.passed:
                failure = STILL_RESEMBLES
                continue
            error = real_face.expression_error(composite, shown) if wanted > 1 else 0
            passing.append(_Candidate(error, attempt.result, check))
        if not passing:
            if fault:
                self.inpainter.give_up(f"{fault} (`webui-anon doctor --self-test` shows what the server paints)")
            return Repainted(upload, None, sent, failure)
        best = min(passing, key=lambda each: each.expression_error)
        return Repainted(upload, best.result, sent, check=best.check and replace(best.check, attempts=sent))


def _composited(canvas: Image, upload: Upload, result: Image) -> tuple[Image, Landmarks]:
    """A copy of the part of the canvas around a face with a result pasted in, and the face's mesh in it."""
    region = region_around(bounds(upload.mask.polygon), longer_side(bounds(upload.mask.polygon)) / 2, canvas.shape)
    part, offset = canvas[region].copy(), -origin(region)
    paste(part, upload.patch(result), upload.mask.shifted(offset, part.shape))
    return part, upload.shown.moved(upload.view).shifted(offset)
