"""What the second and third pass over a clip have in common."""

from collections.abc import Iterator

from webui_anon.analysis.analyze import Analysis
from webui_anon.core.clip import Footage, Frame
from webui_anon.core.progress import Progress
from webui_anon.pipeline.context import Context
from webui_anon.pipeline.job import ClipJob
from webui_anon.refine.repaint import Repainter
from webui_anon.settings.model import Settings


def frames_of(job: ClipJob, footage: Footage, analysis: Analysis, context: Context, stage: str) -> Iterator[Frame]:
    """The frames again, with progress reported under the name ``stage``."""
    for frame in footage.frames():
        context.report(Progress(job.name, stage, frame.index, len(analysis.frames)))
        yield frame


def uses_keyframes(analysis: Analysis, settings: Settings) -> bool:
    """Whether a WebUI would paint a few frames of each person, and not each face of each frame."""
    return bool(analysis.times_s) and settings.video_mode == "keyframes"


def repainter_for(job: ClipJob, analysis: Analysis, context: Context) -> Repainter | None:
    cache = job.cache if uses_keyframes(analysis, context.settings) else None
    inpainter = context.inpainter
    return Repainter(context.settings, context.models, inpainter, job.name, cache) if inpainter else None
