"""What all the clips of a run share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from webui_anon.analysis.models import Models
from webui_anon.core.progress import Report
from webui_anon.identity.subject import Subject
from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.inpaint.protocol import Inpainter
from webui_anon.methods.masked_frame import Methods
from webui_anon.settings.model import Settings


@dataclass(frozen=True)
class Context:
    settings: Settings
    models: Models
    secret: bytes
    """Seeds every surrogate."""
    mean_face: MeanFace | None = None
    """For the projection methods."""
    inpainter: Inpainter | None = None
    report: Report = lambda _: None
    """Called for every frame of every pass."""
    subjects: Mapping[str, Subject] = field(default_factory=dict)
    """By folder, with ``--identity per-folder``."""

    @cached_property
    def methods(self) -> Methods:
        return Methods.of(self.settings, self.mean_face)
