"""The Python API, which the command line uses too."""

import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from webui_anon.analysis.models import Models
from webui_anon.batch.inputs import Input
from webui_anon.batch.resources import Resources, SharedCache
from webui_anon.batch.run import BatchRun
from webui_anon.core.arrays import Image
from webui_anon.core.clip import RenderedFrame
from webui_anon.core.errors import ConfigError, MediaError, NoFaceError
from webui_anon.core.progress import Report
from webui_anon.core.results import ImageResult, RunResult
from webui_anon.media.files import open_clip
from webui_anon.media.memory import ArrayClip
from webui_anon.pipeline.clip import anonymize_clip, find_faces
from webui_anon.pipeline.context import Context
from webui_anon.pipeline.job import ClipJob
from webui_anon.pipeline.surrogates import planned_requests
from webui_anon.runtime.threads import ordered_map
from webui_anon.settings.model import Settings

PathLike = str | os.PathLike[str]


class _ArrayJob(ClipJob):
    canvas: Image | None = None

    def __init__(self, image: Image) -> None:
        super().__init__("")
        self._image = np.ascontiguousarray(image)

    def read(self) -> ArrayClip:
        return ArrayClip(self._image)

    def hold_back(self) -> None:
        raise NoFaceError('No face was found, so one may have been missed. no_face="copy" returns the picture.')

    def write(self, frames: Iterator[RenderedFrame]) -> None:
        (frame,) = frames
        self.canvas = frame.canvas


class Anonymizer:
    """Holds settings and loaded models, for any number of calls.

    Bad settings, missing models and a wrongly set up server raise ConfigError before anything is written.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        download_bar: Callable[[str], Any] | None = None,
        shared: SharedCache | None = None,
    ) -> None:
        self._resources = Resources(settings or Settings(), download_bar, shared)
        self.settings = self._resources.settings

    @property
    def models(self) -> Models:
        return self._resources.models

    def run(
        self, source: PathLike | Sequence[PathLike], output: PathLike, on_progress: Report = lambda _: None
    ) -> RunResult:
        """Anonymize files or folders into ``output``. A file that fails is in the result, and raises nothing."""
        sources = [Path(each) for each in ([source] if isinstance(source, str | os.PathLike) else source)]
        return BatchRun(self._resources, sources, Path(output), on_progress).run()

    def image(self, image: Image) -> ImageResult:
        """Anonymize an upright RGB uint8 array. Raises NoFaceError rather than hand back a picture untouched."""
        image, resources = np.asarray(image), self._resources
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise MediaError(f"An image must be uint8 of shape (H, W, 3), not {image.dtype} of shape {image.shape}.")
        if self.settings.dry_run or self.settings.edits:
            raise ConfigError("A dry run and edits belong to an output folder, so they need run().")
        job, secret = _ArrayJob(image), resources.seeded_secret() or secrets.token_bytes(32)
        with resources.connected(resources.recipe(), None) as inpainter:
            anonymize_clip(job, Context(self.settings, self.models, secret, resources.mean_face([]), inpainter))
        return ImageResult(image.copy() if job.canvas is None else job.canvas, job.tally.faces)

    def planned_requests(self, inputs: Sequence[Input]) -> int:
        """How many requests a run would send if none needed a retry. It analyzes every file to find out."""
        if self.settings.method != "inpaint":
            return 0
        models, analyses = self.models, {} if self._resources.analyses is None else self._resources.analyses

        def count(source: Input) -> int:
            with suppress(MediaError, OSError):
                if source.path not in analyses:
                    analyses[source.path] = find_faces(open_clip(source.path), self.settings, models, lambda _: None)
                return planned_requests(analyses[source.path], self.settings)
            return 0

        return sum(ordered_map(count, inputs))


def anonymize(source: PathLike | Sequence[PathLike], output: PathLike, settings: Settings | None = None) -> RunResult:
    """Anonymize files or folders into the folder ``output``."""
    return Anonymizer(settings).run(source, output)


def anonymize_image(image: Image, settings: Settings | None = None) -> ImageResult:
    """Anonymize one RGB array. For many, keep an ``Anonymizer``, which loads the models once."""
    return Anonymizer(settings).image(image)
