"""The methods that need no server."""

import cv2
import numpy as np

from webui_anon.core.arrays import Image
from webui_anon.core.geometry import longer_side, resize
from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.chriskos.method import PaperMethod, aligned_size, transform_for
from webui_anon.methods.job import FaceJob, Method
from webui_anon.settings.model import PAPER_METHODS, Settings
from webui_anon.synthesis.render import shipped_renderer

_BLOCKS = 7  # across a face
_DRAWN_COLOUR = (64, 64, 64)


def synthetic(job: FaceJob) -> Image:
    """A synthetic face with the same pose, gaze and expression."""
    face = job.face
    assert face.landmarks and face.light is not None and job.surrogate
    return shipped_renderer()(job.original, job.erased, face.landmarks, face.light, job.mask, job.surrogate)


def cover(job: FaceJob) -> Image:
    """One flat colour, the mean of what it hides or, for a drawn region, always the same."""
    colour = _DRAWN_COLOUR if job.face.drawn else cv2.mean(job.original[job.mask.region], job.mask.solid)[:3]
    return np.full((*job.mask.size[::-1], 3), np.round(colour), np.uint8)


def _blocks(job: FaceJob, across: int) -> Image:
    width, height = (max(round(side * across / longer_side(job.face.box)), 1) for side in job.mask.size)
    return resize(job.original[job.mask.region], (width, height))


def blur(job: FaceJob) -> Image:
    """A Gaussian blur with a sigma of an eighth of the face."""
    return resize(cv2.GaussianBlur(_blocks(job, 32), (0, 0), 4), job.mask.size)


def pixelate(job: FaceJob) -> Image:
    return cv2.resize(_blocks(job, _BLOCKS), job.mask.size, interpolation=cv2.INTER_NEAREST)


def cpu_methods(settings: Settings, mean_face: MeanFace | None) -> dict[str, Method]:
    """By name. ``mean_face`` is needed if the settings use a projection."""
    methods: dict[str, Method] = {"surrogate": synthetic, "cover": cover, "blur": blur, "pixelate": pixelate}
    size = aligned_size(settings.aligned_size)
    used = (name for name in PAPER_METHODS if settings.uses(name))
    return methods | {name: PaperMethod(transform_for(name, settings, mean_face), size) for name in used}
