"""One clip from end to end. Photos, video and arrays all take this path."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from webui_anon.core.clip import Edit, Footage, Frame
from webui_anon.core.errors import MediaError
from webui_anon.methods.inpaint.protocol import Inpainter
from webui_anon.pipeline.analyze import Analysis, analyze
from webui_anon.pipeline.keyframes import MOST_REQUESTS, KeyframePainter, choose_keyframes
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.render import FramePainter
from webui_anon.pipeline.results import FaceResult, Progress
from webui_anon.pipeline.roles import Role, cast
from webui_anon.runtime.threads import WORKERS, ordered_map
from webui_anon.settings.model import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Context:
    """What all clips of a run share."""

    settings: Settings
    models: Models
    inpainter: Inpainter | None
    secret: bytes
    report: Callable[[Progress], None] = lambda _: None
    """Called for every frame of every pass. It ends the work by raising."""


@dataclass
class ClipJob:
    context: Context
    clip: Footage
    name: str
    results: list[FaceResult] = field(default_factory=list)
    """Filled as ``edits`` goes."""
    requests: int = 0

    def _frames(self, stage: str, total: int | None) -> Iterator[Frame]:
        for frame in self.clip.frames():
            self.context.report(Progress(self.name, stage, frame.index, total))
            yield frame

    def analyze(self) -> Analysis:
        return analyze(self._frames("finding faces", self.clip.frame_count), self.context.models)

    def edits(self, analysis: Analysis) -> Iterator[Edit]:
        settings, inpainter = self.context.settings, self.context.inpainter
        roles = cast(analysis, self.context.secret, self.name)
        if inpainter and analysis.times_s:
            roles |= self._keyframes(analysis, roles, inpainter)
            inpainter = inpainter if settings.video_mode == "every-frame" else None
        painter, count = FramePainter(settings, roles, self.name, inpainter), len(analysis.frames)

        def painted(frame: Frame) -> tuple[Edit, list[FaceResult]]:
            if frame.index >= count:
                raise MediaError("the file changed while it was being read")
            return painter(frame, analysis.frames[frame.index])

        done = 0
        for edit, results in ordered_map(painted, self._frames("replacing faces", count), WORKERS + 2):
            self.results += results
            self.requests += sum(result.requests for result in results)
            done += 1
            yield edit
        if done != count:
            raise MediaError("the file changed while it was being read")

    def _keyframes(self, analysis: Analysis, roles: dict[int, Role], inpainter: Inpainter) -> dict[int, Role]:
        settings = self.context.settings
        painter = KeyframePainter(settings, self.context.models, inpainter, analysis, roles, self.name)
        meshed = sum(face.landmarks is not None for face in analysis.faces)
        if settings.video_mode == "every-frame":
            log.info(f"{self.name}: {meshed} requests to the WebUI, one for each face in each frame.")
            referenced = any(unit.module.startswith("reference") for unit in inpainter.recipe.units)
            keyframes, paint = choose_keyframes(analysis, 1) if referenced else {}, painter.with_portrait
        else:
            keyframes, paint = choose_keyframes(analysis), painter.with_views
            log.info(
                f"{self.name}: {sum(map(len, keyframes.values()))} requests to the WebUI for {len(keyframes)} people, "
                f"at most {MOST_REQUESTS * len(keyframes)} with retries (frame by frame: {meshed})."
            )
        scenes = painter.scenes(self._frames("painting keyframes", len(analysis.frames)), keyframes)
        painted = dict(ordered_map(paint, scenes))
        self.requests += sum(role.requests for role in painted.values())
        return painted
