"""The whole job for one clip. Photos, video and arrays all take this path: a photo is a clip of one frame."""

from collections.abc import Callable

from webui_anon.analysis.analyze import Analysis, decide_faces, whole_frames
from webui_anon.analysis.evidence import gather_evidence
from webui_anon.analysis.models import Models
from webui_anon.core.clip import Footage
from webui_anon.core.progress import Progress
from webui_anon.pipeline.context import Context
from webui_anon.pipeline.job import ClipJob
from webui_anon.pipeline.render import render_frames
from webui_anon.pipeline.surrogates import assign_surrogates
from webui_anon.settings.edits import Edits
from webui_anon.settings.model import Settings


def anonymize_clip(job: ClipJob, context: Context) -> None:
    """Three passes go over the frames: to find faces, to choose surrogates, and to render."""
    footage = job.read()

    analysis = job.cached_analysis()
    if analysis is None:
        analysis = find_faces(footage, context.settings, context.models, _progress_of(job, footage, context))
        job.keep_analysis(analysis)
    analysis = job.apply_edits(analysis)
    if is_held_back(analysis.people, context.settings, job.edits):
        job.hold_back()
        return

    assignments = assign_surrogates(job, footage, analysis, context)
    frames = render_frames(job, footage, analysis, assignments, context)  # lazy, so a video is never whole in memory
    job.write(frames)


def find_faces(footage: Footage, settings: Settings, models: Models, on_frame: Callable[[int], None]) -> Analysis:
    if settings.whole_image:
        return whole_frames(footage, on_frame)
    evidence = gather_evidence(footage, models, on_frame)
    return decide_faces(evidence)


def is_held_back(people: int, settings: Settings, edits: Edits) -> bool:
    """A clip without a certain face may hold a missed one. A cover edit shows that someone has looked at it."""
    return not people and settings.no_face == "hold" and not (edits.release or edits.cover)


def _progress_of(job: ClipJob, footage: Footage, context: Context) -> Callable[[int], None]:
    return lambda done: context.report(Progress(job.name, "finding faces", done, footage.frame_count))
