"""A frame with the masks of its faces, and painting CPU methods through those masks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import Face
from webui_anon.core.geometry import Region, longer_side, origin, region_around
from webui_anon.core.mask import Mask
from webui_anon.mask.composite import erase, paste
from webui_anon.mask.shapes import MaskShape, mask_of
from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.cpu import cpu_methods
from webui_anon.methods.job import FaceJob, Method
from webui_anon.settings.model import Settings
from webui_anon.synthesis.appearance import Surrogate


@dataclass(frozen=True)
class Methods:
    """The mask shape and the CPU methods of a run."""

    shape: MaskShape
    by_name: Mapping[str, Method]

    @classmethod
    def of(cls, settings: Settings, mean_face: MeanFace | None) -> "Methods":
        return cls(settings.mask, cpu_methods(settings, mean_face))


@dataclass(frozen=True)
class MaskedFrame:
    methods: Methods
    original: Image
    masks: dict[Face, Mask]
    """In painting order: patches first, then faces from small to large, as the larger is mostly the nearer;
    and over all of them, drawn regions."""

    @classmethod
    def of(cls, original: Image, faces: Sequence[Face], methods: Methods) -> "MaskedFrame":
        ordered = sorted(faces, key=lambda face: (face.drawn, face.landmarks is not None, longer_side(face.box)))
        masks = {face: mask_of(face, methods.shape, original.shape) for face in ordered}
        return cls(methods, original, {face: mask for face, mask in masks.items() if not mask.is_empty})

    def without_those_left_alone(self) -> "MaskedFrame":
        return replace(self, masks={face: mask for face, mask in self.masks.items() if not face.left_alone})

    def painted(self, method_of: Callable[[Face], str], surrogate_of: Callable[[Face], Surrogate]) -> Image:
        """The frame with every face replaced.

        All faces are erased before any is painted, so no method can carry a neighbour's face along.
        """
        canvas = self.original.copy()
        for mask in self.masks.values():
            erase(canvas, mask)
        for face, mask in self.masks.items():
            method = method_of(face)
            surrogate = surrogate_of(face) if method == "surrogate" else None
            paste(canvas, self.methods.by_name[method](FaceJob(self.original, canvas, face, mask, surrogate)), mask)
        return canvas

    def painted_alone(self, face: Face, method: str, surrogate_of: Callable[[Face], Surrogate]) -> Image:
        """One face by a method, and the others covered, since their surrogates may not be tested yet."""
        return self.painted(lambda each: method if each is face else "cover", surrogate_of)

    def with_real_face(self, canvas: Image, face: Face) -> Image:
        """A painted frame with one face put back, except where another's mask overlaps it."""
        mask = self.masks[face]
        keep = np.ones(canvas.shape[:2], bool)
        keep[mask.region] = mask.alpha == 0
        for other in self.masks.values():
            if other is not mask:
                keep[other.region] |= other.solid > 0
        return np.where(keep[..., None], canvas, self.original)

    def around(self, face: Face, box: Array) -> tuple["MaskedFrame", Face]:
        """A copy of just the part of the frame that a box touches, and the face in that part's pixels."""
        region = region_around(box, 8, self.original.shape)
        part, offset = self.original[region].copy(), -origin(region)
        near = {
            each: mask.shifted(offset, part.shape) for each, mask in self.masks.items() if _touch(mask.region, region)
        }
        moved = {each: each.shifted(offset) for each in near}
        return MaskedFrame(self.methods, part, {moved[each]: mask for each, mask in near.items()}), moved[face]


def _touch(a: Region, b: Region) -> bool:
    return all(one.start < other.stop and other.start < one.stop for one, other in zip(a, b, strict=True))
