"""The paper's transforms as methods: on the aligned face, or on a whole picture that is already a crop."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.colour import to_bytes
from webui_anon.core.geometry import resample, window
from webui_anon.core.landmarks import Landmarks
from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.chriskos.projection import Projection
from webui_anon.methods.chriskos.svd import SvdDid
from webui_anon.methods.job import FaceJob
from webui_anon.settings.model import PROJECTIONS, Settings

Transform = Callable[[Array], Array]
"""From (H, W, C) in 0..1 to the same."""

_WIDTH = 1.35  # of the aligned picture, in face sizes: it holds the whole mask


def aligned_size(height_px: int) -> tuple[int, int]:
    return round(height_px * 5 / 6), height_px


def aligned_view(mesh: Landmarks, size: tuple[int, int]) -> Array:
    return window((mesh.skin.mean(0) - 0.1 * mesh.size * mesh.axes[1])[:2], _WIDTH * mesh.size, mesh.roll_rad, size)


def as_values(image: Image) -> Array:
    """In 0..1, with one channel if the picture is grey."""
    grey = np.array_equal(image[..., 0], image[..., 1]) and np.array_equal(image[..., 0], image[..., 2])
    return (image[..., :1] if grey else image) / 255


def transform_for(name: str, settings: Settings, mean_face: MeanFace | None) -> Transform:
    if name in PROJECTIONS:
        assert mean_face
        return Projection(name == "pdid-m", mean_face, settings.radius)
    steps = frozenset(settings.svd_steps.split(","))
    gamma = settings.gamma if name == "svd-sdid" else 1
    return SvdDid(
        steps, settings.zeroed, settings.filter_radius, settings.sobel, settings.alpha, settings.luminosity, gamma
    )


@dataclass(frozen=True)
class PaperMethod:
    transform: Transform
    size: tuple[int, int]

    def _applied(self, image: Image) -> Image:
        return to_bytes(np.broadcast_to(self.transform(as_values(image)) * 255, image.shape))

    def __call__(self, job: FaceJob) -> Image:
        if job.face.landmarks is None:  # only with --whole-image: any other face without a mesh is covered
            return self._applied(job.original)
        view = aligned_view(job.face.landmarks, self.size)
        return job.mask.cut_from(self._applied(resample(job.original, view, self.size)), view)
