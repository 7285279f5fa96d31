"""Video frames stay in their own YUV samples; only masked pixels make the trip through RGB and back."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.clip import Edit

_RED_AND_BLUE_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
"""By H.273 matrix code: BT.709 and BT.2020. Any other is read as BT.601, as FFmpeg does."""


@dataclass(frozen=True)
class Sampling:
    bits: int
    chroma_step: int
    """2 for 4:2:0, 1 for 4:4:4."""
    matrix_code: int
    full_range: bool
    interlaced: bool

    @property
    def pixel_format(self) -> str:
        return f"yuv{420 if self.chroma_step == 2 else 444}p{'10le' if self.bits == 10 else ''}"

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
    """Upright Y, U and V. They may be the decoder's own memory."""
    sampling: Sampling
    _pixels: Image | None = field(default=None, init=False)

    def _eight_bits(self, plane: Array) -> Array:
        return plane if self.sampling.bits == 8 else cv2.convertScaleAbs(plane, alpha=0.25)

    @property
    def grey(self) -> Array:
        """Of interlaced video, both fields blended: combing hides a moving face, and both need their cover."""
        luma = self._eight_bits(self.planes[0])
        return cv2.GaussianBlur(luma, (1, 3), 0) if self.sampling.interlaced else luma

    @property
    def pixels(self) -> Image:
        # Not a cached_property: before Python 3.12 that holds one lock for all frames.
        if (pixels := self._pixels) is None:
            luma = self.grey
            chroma = [cv2.resize(self._eight_bits(plane), luma.shape[::-1]) for plane in self.planes[1:]]
            pixels = self._pixels = cv2.transform(cv2.merge([luma, *chroma]), self.sampling.to_rgb)
        return pixels

    def set_aside(self) -> None:
        self._pixels = None

    def apply(self, edit: Edit, planes: list[Array]) -> None:
        """Put an edit's masked pixels into a copy of this frame's planes."""
        step, gain = self.sampling.chroma_step, 1 << (self.sampling.bits - 8)
        for mask in edit.masks:
            assert edit.canvas is not None
            rows, columns = (
                slice(part.start - part.start % step, part.stop + part.stop % step) for part in mask.region
            )
            touched = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
            top, left = mask.region[0].start - rows.start, mask.region[1].start - columns.start
            touched[top : top + mask.size[1], left : left + mask.size[0]] = (mask.alpha > 0) * np.uint8(255)
            colours = edit.canvas[rows, columns].astype(planes[0].dtype, copy=False)
            for index, new in enumerate(cv2.split(cv2.transform(colours, self.sampling.from_rgb * gain))):
                by = step if index else 1
                target = planes[index][rows.start // by : rows.stop // by, columns.start // by : columns.stop // by]
                values, where = (
                    cv2.resize(a, target.shape[::-1], interpolation=cv2.INTER_AREA) for a in (new, touched)
                )
                np.copyto(target, values.clip(0, 256 * gain - 1), where=where > 0)
