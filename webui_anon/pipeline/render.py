"""The third pass over a clip: replace every face of a frame.

All fallbacks are decided here. A face without a good WebUI result gets ``--fallback``. A face without a mesh, or
without a surrogate that passed the identity check, gets a cover.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from webui_anon.analysis.analyze import Analysis
from webui_anon.core.arrays import Image
from webui_anon.core.clip import CHANGED, Footage, Frame, RenderedFrame
from webui_anon.core.errors import MediaError, WebUIError
from webui_anon.core.faces import Face
from webui_anon.core.geometry import bounds
from webui_anon.core.mask import Mask, share_under
from webui_anon.core.results import FaceResult
from webui_anon.identity.assignment import Assignment
from webui_anon.mask.composite import paste
from webui_anon.methods.masked_frame import MaskedFrame, Methods
from webui_anon.pipeline.context import Context
from webui_anon.pipeline.job import ClipJob
from webui_anon.pipeline.passes import frames_of, repainter_for, uses_keyframes
from webui_anon.refine.repaint import Repainted, Repainter
from webui_anon.runtime.threads import POOL, ordered_map
from webui_anon.settings.model import Settings
from webui_anon.synthesis.covering import outline_of_covering
from webui_anon.synthesis.lighting import hides_mouth

_NO_MESH = "no trustworthy mesh"
_NO_DRAW = "every surrogate still resembled the real face"
_RESEMBLES_HERE = "the surrogate still resembled the real face in or near this frame"
_DOUBTFUL = "not clearly a face"


def render_frames(
    job: ClipJob, footage: Footage, analysis: Analysis, assignments: Mapping[int, Assignment], context: Context
) -> Iterator[RenderedFrame]:
    """In order. Each frame's outcome is added to the job's tally."""
    repaint = None if uses_keyframes(analysis, context.settings) else repainter_for(job, analysis, context)
    painter, tally = _FramePainter(context.settings, context.methods, assignments, repaint), job.tally

    def painted(frame: Frame) -> _Painted:
        if frame.index >= len(analysis.frames):
            raise MediaError(CHANGED)
        return painter(frame, analysis.frames[frame.index])

    ahead = 2 * POOL.size if repaint else None  # more, since threads then spend their time waiting for a server
    for each in ordered_map(painted, frames_of(job, footage, analysis, context, "replacing faces"), ahead):
        tally.faces += each.results
        tally.patched_shares.append(each.patched_share)
        tally.requests += sum(result.requests for result in each.results)
        yield each.frame
    if len(tally.patched_shares) != len(analysis.frames):
        raise MediaError(CHANGED)


class _Painted(NamedTuple):
    frame: RenderedFrame
    results: list[FaceResult]
    patched_share: float


@dataclass(frozen=True)
class _FramePainter:
    settings: Settings
    methods: Methods
    assignments: Mapping[int, Assignment]
    repaint: Repainter | None
    """Set when every face of every frame goes to the WebUI, not just keyframes."""

    def __call__(self, frame: Frame, faces: Sequence[Face]) -> _Painted:
        if not faces:
            return _Painted(RenderedFrame(frame), [], 0)
        masked = MaskedFrame.of(frame.pixels, faces, self.methods)
        shown = masked.without_those_left_alone()
        results, masks = {face: self._result(face) for face in faces}, list(shown.masks.values())
        if self.repaint is None:
            canvas = self._on_cpu(shown, results)
        else:
            canvas = self._on_cpu(masked, results)  # uploads are cut from this, so it hides kept faces too
            answers = self._ask_webui(
                masked, canvas, [face for face in masked.masks if results[face].method == "inpaint"]
            )
            results |= {face: self._result(face, answer) for face, answer in answers.items()}
            if len(shown.masks) < len(masked.masks) or any(_drawn_as(results[face]) != "surrogate" for face in answers):
                canvas = self._on_cpu(shown, results)
            masks += _paste_answers(canvas, shown, answers)
        touched = {face: bounds(mask.polygon) for face, mask in shown.masks.items()}
        patches = [mask for face, mask in shown.masks.items() if results[face].method == "cover"]
        outcomes = [replace(result, mask=touched.get(face)) for face, result in results.items()]
        return _Painted(RenderedFrame(frame, canvas, masks), outcomes, share_under(patches))

    def _on_cpu(self, masked: MaskedFrame, results: Mapping[Face, FaceResult]) -> Image:
        return masked.painted(
            lambda face: _drawn_as(results[face]), lambda face: self.assignments[face.person].surrogate_in(face)
        )

    def _ask_webui(self, masked: MaskedFrame, canvas: Image, faces: list[Face]) -> dict[Face, Repainted]:
        real, budget = self.settings.init == "original", self.settings.attempts * self.settings.candidates

        def ask(face: Face) -> Repainted:
            assert self.repaint
            return self.repaint(masked, canvas, face, self.assignments[face.person], real=real, budget=budget)

        return dict(zip(faces, ordered_map(ask, faces), strict=True))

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
        assignment = self.assignments[face.person]
        if method in ("surrogate", "inpaint") and not assignment.surrogate:
            return FaceResult(face, "cover", "covered", _NO_DRAW, assignment.check)
        if assignment.patched and face in assignment.patched:
            return FaceResult(face, "cover", "covered", _RESEMBLES_HERE, assignment.patched[face])
        outcome, requests = answer or assignment, answer.requests if answer else 0
        if outcome.failure is None:
            return FaceResult(
                face, method, "dry_run" if self.settings.dry_run else "ok", assignment.note, outcome.check, requests
            )
        if fallback == "none":
            raise WebUIError(f"{outcome.failure}; --fallback is none")
        return FaceResult(face, fallback, "fallback", outcome.failure, assignment.fallback_check, requests)


def _paste_answers(canvas: Image, shown: MaskedFrame, answers: Mapping[Face, Repainted]) -> list[Mask]:
    """Returns the masks that were pasted through. Cover edits and surgical masks stay as they were drawn."""
    protected = [mask for face, mask in shown.masks.items() if face.drawn]
    wearing_masks = (face.landmarks for face in answers if hides_mouth(face.light))
    protected += [Mask(outline_of_covering(mesh), 2, canvas.shape) for mesh in wearing_masks if mesh]
    before = {mask: canvas[mask.region].copy() for mask in protected if not mask.is_empty}
    pasted = []
    for answer in answers.values():
        if answer.result is not None:
            paste(canvas, answer.upload.patch(answer.result), answer.upload.mask)
            pasted.append(answer.upload.mask)
    for mask, patch in before.items():
        paste(canvas, patch, mask)
    return pasted


def _drawn_as(result: FaceResult) -> str:
    """The CPU method that paints a face. ``inpaint`` starts from the surrogate. A kept face is covered in uploads."""
    return {"inpaint": "surrogate", "none": "cover"}.get(result.method, result.method)
