"""The second pass over a clip: give each person a tested surrogate, before any frame is written."""

import logging
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np

from webui_anon.analysis.analyze import Analysis
from webui_anon.core.arrays import Array
from webui_anon.core.clip import Footage
from webui_anon.core.faces import Face
from webui_anon.core.geometry import bounds, longer_side
from webui_anon.core.mask import Mask
from webui_anon.identity.assignment import Assignment
from webui_anon.identity.check import IdentityCheck
from webui_anon.identity.samples import Sample, SampledFaces, choose_samples, collect_samples
from webui_anon.identity.screening import screened
from webui_anon.identity.select import select_surrogate
from webui_anon.identity.spec import SurrogateSpec, seed_for
from webui_anon.identity.subject import folder_of
from webui_anon.methods.inpaint.upload import crop_box
from webui_anon.pipeline.context import Context
from webui_anon.pipeline.job import ClipJob
from webui_anon.pipeline.passes import frames_of, repainter_for, uses_keyframes
from webui_anon.refine.keyframes import MOST_REQUESTS
from webui_anon.refine.prepare import prepared
from webui_anon.refine.repaint import Repainter
from webui_anon.runtime.threads import ordered_map
from webui_anon.settings.model import Settings

log = logging.getLogger(__name__)

_CONTEXT = 0.3  # around a mask, as a share of its size: all that the recognizer sees


def assign_surrogates(job: ClipJob, footage: Footage, analysis: Analysis, context: Context) -> dict[int, Assignment]:
    """By person, for everyone who has a mesh in some frame."""
    settings, frames = context.settings, partial(frames_of, job, footage, analysis, context, "choosing faces")
    people = {} if settings.method == "cover" else analysis.meshed_by_person()
    sampled = {person: choose_samples(faces, analysis) for person, faces in people.items()}
    repaint = repainter_for(job, analysis, context) if analysis.times_s else None
    if repaint:
        _announce_requests(job.name, people, sampled, settings)
    subject = context.subjects.get(folder_of(job.name))
    subject_people = subject.among(analysis) if subject else set()

    def assigned(entry: tuple[int, list[Sample]]) -> tuple[int, Assignment]:
        (person, samples), redraws = entry, analysis.redraws.get(entry[0])
        seed = seed_for(context.secret, job.name, person, *([redraws] if redraws else []))
        spec = SurrogateSpec.like(people[person], analysis.embeddings[person], seed, settings.age_group)
        identity_check = IdentityCheck(context.models, samples)
        if settings.method not in ("surrogate", "inpaint"):  # weak by design: the check is only recorded
            return person, Assignment(spec, None, identity_check.test(settings.method, Assignment(spec, None)))
        as_subject = subject if person in subject_people and not redraws else None
        keyframe_count = len(sampled[person].keyframes)
        selection = select_surrogate(spec, people[person], identity_check, keyframe_count, as_subject, settings)
        if settings.method == "inpaint" and selection.assignment.surrogate:
            return person, prepared(selection, settings, repaint)
        return person, selection.assignment

    wanted = {person: faces.keyframes + faces.moments for person, faces in sampled.items()}
    samples = collect_samples(frames(), analysis, wanted, context.methods, partial(_sample_box, repaint))
    assignments = dict(ordered_map(assigned, samples))
    if partly_passing := {person: each for person, each in assignments.items() if each.patched is not None}:
        assignments |= screened(partly_passing, frames(), analysis, context.models, context.methods)
    job.tally.requests += sum(each.requests_sent for each in assignments.values())
    return assignments


def _sample_box(repaint: Repainter | None, mask: Mask, face: Face) -> Array:
    """The part of a frame that a sample must keep: what the recognizer sees, and what an upload would."""
    box = bounds(mask.polygon)
    box += longer_side(box) * _CONTEXT * np.array([-1, -1, 1, 1])
    return bounds(np.reshape([box, crop_box(mask, face, repaint.inpainter.recipe)], (-1, 2))) if repaint else box


def planned_requests(analysis: Analysis, settings: Settings) -> int:
    """Without retries."""
    people = analysis.meshed_by_person().values()
    if uses_keyframes(analysis, settings):
        return _keyframe_requests((choose_samples(faces, analysis) for faces in people), settings)
    return sum(map(len, people)) * settings.candidates


def _keyframe_requests(sampled: Iterable[SampledFaces], settings: Settings) -> int:
    return sum(min(len(each.keyframes) * settings.candidates, MOST_REQUESTS) for each in sampled)


def _announce_requests(
    name: str, people: Mapping[int, list[Face]], sampled: Mapping[int, SampledFaces], settings: Settings
) -> None:
    faces = sum(map(len, people.values()))
    if settings.video_mode == "every-frame":
        log.info(f"{name}: {faces * settings.candidates} requests to the WebUI, for each face in each frame.")
        return
    who = "1 person" if len(people) == 1 else f"{len(people)} people"
    log.info(
        f"{name}: {_keyframe_requests(sampled.values(), settings)} requests to the WebUI for {who}, "
        f"at most {MOST_REQUESTS * len(people)} with retries (frame by frame: {faces})."
    )
