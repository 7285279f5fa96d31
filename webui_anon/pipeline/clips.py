"""One clip from end to end. Photos, video and arrays all take this path."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from webui_anon.core.clip import CHANGED, Edit, Footage, Frame
from webui_anon.core.errors import MediaError
from webui_anon.methods.inpaint.protocol import Inpainter
from webui_anon.pipeline.analyze import Analysis, analyze, whole_frames
from webui_anon.pipeline.casting import Casting
from webui_anon.pipeline.kept import Kept
from webui_anon.pipeline.keyframes import MOST_REQUESTS
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.render import FramePainter, Painted
from webui_anon.pipeline.repaint import Repainter
from webui_anon.pipeline.results import FaceResult, Progress
from webui_anon.pipeline.samples import choose
from webui_anon.pipeline.scene import Kit
from webui_anon.pipeline.subjects import Subject, folder_of
from webui_anon.runtime.threads import POOL, ordered_map
from webui_anon.settings.model import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Context:
    """What all clips of a run share."""

    settings: Settings
    models: Models
    kit: Kit
    inpainter: Inpainter | None
    secret: bytes
    report: Callable[[Progress], None] = lambda _: None
    """Called for every frame of every pass. It ends the work by raising."""
    subjects: Mapping[str, Subject] = field(default_factory=dict)
    """By folder, with ``--identity per-folder``."""
    analyses: dict[Path, Analysis] | None = None
    """Where analyses are kept for later runs over the same files, if they are."""


@dataclass
class ClipJob:
    context: Context
    clip: Footage
    name: str
    path: Path = field(default_factory=Path)
    kept: Kept | None = None
    results: list[FaceResult] = field(default_factory=list)
    """Filled as ``edits`` goes."""
    patched: list[float] = field(default_factory=list)
    """Likewise: the share of each frame that lies under patches."""
    requests: int = 0

    def _report(self, stage: str, total: int | None, done: int) -> None:
        self.context.report(Progress(self.name, stage, done, total))

    def _frames(self, stage: str, total: int | None) -> Iterator[Frame]:
        for frame in self.clip.frames():
            self._report(stage, total, frame.index)
            yield frame

    def analyze(self, confirm_input: Callable[[], None] = lambda: None) -> Analysis:
        """``confirm_input`` raises if what was read is not what an analysis would be kept for."""
        context = self.context
        known = {} if context.analyses is None else context.analyses
        analysis = known.get(self.path) or (self.kept.analysis() if self.kept else None)
        if analysis is None:
            on_frame = partial(self._report, "finding faces", self.clip.frame_count)
            whole = context.settings.whole_image
            analysis = whole_frames(self.clip, on_frame) if whole else analyze(self.clip, context.models, on_frame)
            confirm_input()
            if self.kept and analysis.times_s:
                self.kept.store_analysis(analysis)
        known[self.path] = analysis
        return analysis

    def edits(self, analysis: Analysis) -> Iterator[Edit]:
        context, settings, count = self.context, self.context.settings, len(analysis.frames)
        kept = self.kept if analysis.times_s and settings.video_mode == "keyframes" else None
        repaint = Repainter(settings, context.models, context.inpainter, self.name, kept) if context.inpainter else None
        of_video = repaint if analysis.times_s else None
        subject = context.subjects.get(folder_of(self.name))
        casting = Casting(settings, context.models, context.kit, analysis, context.secret, self.name, subject, of_video)
        if of_video:
            self._announce(analysis)
        roles = casting.roles(partial(self._frames, "choosing faces", count))
        self.requests += sum(role.requests for role in roles.values()) - sum(repaint.spared if repaint else ())
        painter = FramePainter(
            settings, context.kit, roles, None if of_video and settings.video_mode == "keyframes" else repaint
        )

        def painted(frame: Frame) -> Painted:
            if frame.index >= count:
                raise MediaError(CHANGED)
            return painter(frame, analysis.frames[frame.index])

        done = 0
        ahead = 2 * POOL.size if painter.repaint else None  # this thread may itself be waiting for a server
        for edit, results, patched in ordered_map(painted, self._frames("replacing faces", count), ahead):
            self.results += results
            self.patched.append(patched)
            self.requests += sum(result.requests for result in results)
            done += 1
            yield edit
        if done != count:
            raise MediaError(CHANGED)

    def _announce(self, analysis: Analysis) -> None:
        people, planned = analysis.meshed_by_person(), planned_requests(analysis, self.context.settings)
        if self.context.settings.video_mode == "every-frame":
            log.info(f"{self.name}: {planned} requests to the WebUI, for each face in each frame.")
            return
        who = "1 person" if len(people) == 1 else f"{len(people)} people"
        log.info(
            f"{self.name}: {planned} requests to the WebUI for {who}, "
            f"at most {MOST_REQUESTS * len(people)} with retries (frame by frame: {sum(map(len, people.values()))})."
        )


def planned_requests(analysis: Analysis, settings: Settings) -> int:
    """Without retries."""
    people = analysis.meshed_by_person().values()
    if settings.video_mode == "every-frame" or not analysis.times_s:
        return sum(map(len, people)) * settings.candidates
    return sum(min(len(choose(faces, analysis).keyframes) * settings.candidates, MOST_REQUESTS) for faces in people)
