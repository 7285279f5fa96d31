"""Video frames stay in their own YUV samples; only masked pixels make the trip through RGB and back."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.clip import RenderedFrame
from webui_anon.core.mask import Mask

_RED_AND_BLUE_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
"""By H.273 matrix code: BT.709 and BT.2020. Any other is read as BT.601, as FFmpeg does."""


@dataclass(frozen=True)
class Sampling:
    bits: int
    """8, 10 or 16."""
    white_bits: int
    """How many of those are in use."""
    chroma_step: int
    """2 for 4:2:0, 1 for 4:4:4, and 0 for grey."""
    matrix_code: int
    full_range: bool
    interlaced: bool

    @property
    def pixel_format(self) -> str:
        return ("gray", "yuv444p", "yuv420p")[self.chroma_step] + (f"{self.bits}le" if self.bits > 8 else "")

    @property
    def gain(self) -> int:
        """Stored levels to one of 8 bits."""
        return 1 << self.white_bits - 8

    @property
    def black(self) -> tuple[int, int, int]:
        return 0 if self.full_range else 16 * self.gain, 1 << self.bits - 1, 1 << self.bits - 1

    @cached_property
    def from_rgb(self) -> Array:
        """(3, 4), to 8-bit YUV."""
        red, blue = _RED_AND_BLUE_SHARES.get(self.matrix_code, (0.299, 0.114))
        luma = np.array([red, 1 - red - blue, blue])
        rows = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
        spans = np.array([255, 255, 255] if self.full_range else [219, 224, 224]) / 255
        return np.column_stack([rows * spans[:, None], [0 if self.full_range else 16, 128, 128]])

    @cached_property
    def to_rgb(self) -> Array:
        return np.linalg.inv(np.vstack([self.from_rgb, [0, 0, 0, 1]]))[:3]


@dataclass(eq=False)
class YuvFrame:
    index: int
    time_s: float
    pts: int
    duration: int
    planes: list[Array]
    """Upright Y, U and V, or Y alone. They may be the decoder's own memory."""
    sampling: Sampling
    shown_size: tuple[int, int]
    """With square pixels, which is how faces are sought and drawn."""
    _pixels: Image | None = field(default=None, init=False)

    def _eight_bits(self, index: int) -> Array:
        sampling, plane = self.sampling, self.planes[index]
        shift = 128 - sampling.black[index] / sampling.gain if index else 0
        return plane if sampling.bits == 8 else cv2.convertScaleAbs(plane, alpha=1 / sampling.gain, beta=shift)

    @property
    def grey(self) -> Array:
        """The brightness. In interlaced video both fields are blended, since combing hides a moving face from the
        detectors."""
        luma = self._eight_bits(0)
        luma = cv2.GaussianBlur(luma, (1, 3), 0) if self.sampling.interlaced else luma
        square = luma.shape[::-1] == self.shown_size
        return luma if square else cv2.resize(luma, self.shown_size, interpolation=cv2.INTER_CUBIC)

    @property
    def pixels(self) -> Image:
        # Not a cached_property: before Python 3.12 that holds one lock for all frames.
        if (pixels := self._pixels) is None:
            luma = self.grey
            chroma = [cv2.resize(self._eight_bits(index), self.shown_size) for index in range(1, len(self.planes))]
            yuv = cv2.merge([luma, *(chroma or [np.full_like(luma, 128)] * 2)])
            pixels = self._pixels = cv2.transform(yuv, self.sampling.to_rgb)
        return pixels

    def free_pixels(self) -> None:
        self._pixels = None

    def _unstretched(self, rendered: RenderedFrame) -> RenderedFrame:
        """In the pixels of the planes. Masks grow by the pixel over which scaling smears their edge."""
        shape = self.planes[0].shape
        if rendered.canvas is None or shape[::-1] == self.shown_size:
            return rendered
        scale = np.divide(shape[::-1], self.shown_size)
        masks = [Mask(mask.polygon * scale, mask.feather_px + 1, shape) for mask in rendered.masks]
        canvas = cv2.resize(rendered.canvas, shape[::-1], interpolation=cv2.INTER_AREA)
        return RenderedFrame(self, canvas, [mask for mask in masks if not mask.is_empty])

    def apply(self, rendered: RenderedFrame, planes: list[Array]) -> None:
        """Put a rendered frame's masked pixels into a copy of this frame's planes."""
        rendered, step, gain = self._unstretched(rendered), self.sampling.chroma_step or 1, self.sampling.gain
        from_rgb = np.column_stack([self.sampling.from_rgb[:, :3] * gain, self.sampling.black])
        for mask in rendered.masks:
            assert rendered.canvas is not None
            rows, columns = (
                slice(part.start - part.start % step, part.stop + part.stop % step) for part in mask.region
            )
            touched = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
            top, left = mask.region[0].start - rows.start, mask.region[1].start - columns.start
            touched[top : top + mask.size[1], left : left + mask.size[0]] = (mask.alpha > 0) * np.uint8(255)
            colours = rendered.canvas[rows, columns].astype(planes[0].dtype, copy=False)
            for index, new in enumerate(cv2.split(cv2.transform(colours, from_rgb))[: len(planes)]):
                by = step if index else 1
                target = planes[index][rows.start // by : rows.stop // by, columns.start // by : columns.stop // by]
                values, where = (
                    cv2.resize(a, target.shape[::-1], interpolation=cv2.INTER_AREA) for a in (new, touched)
                )
                np.copyto(target, values.clip(0, (1 << self.sampling.bits) - 1), where=where > 0)
