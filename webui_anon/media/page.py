"""One picture of an image file, held in the file's own mode and depth so that untouched pixels stay exact."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import PIL.Image

from webui_anon.core.arrays import Array, Image
from webui_anon.core.clip import RenderedFrame

DEEP = "deep"
"""The mode of more than 8 bits a sample, with 1, 3 or 4 channels. Any other mode is Pillow's."""
_FAINT_LEVELS, _MOST_DETAIL = 16, 0.15


@dataclass(frozen=True, eq=False)
class Page:
    index: int
    time_s: float | None
    samples: Array
    """Upright, (H, W) or (H, W, C)."""
    mode: str
    icc_profile: bytes | None = None
    duration_ms: float = 0

    @cached_property
    def _white(self) -> float:
        """A deep picture's full scale. Lab cameras store 10 or 12 bits in 16, and floats have no fixed range."""
        colour = self.samples if self.samples.ndim == 2 else self.samples[..., :3]
        peak = float(np.nanmax(colour))
        return max(peak, 1e-9) if colour.dtype.kind == "f" else float(2 ** max(int(peak).bit_length(), 8) - 1)

    @cached_property
    def pixels(self) -> Image:
        """Alpha is ignored, so a face under transparent pixels shows. For one that alpha draws, see ``laid_on``."""
        if self.mode == DEEP:
            levels = np.nan_to_num(self.samples * np.float32(255 / self._white)).clip(0, 255).round().astype(np.uint8)
            return np.dstack([levels] * 3) if levels.ndim == 2 else np.ascontiguousarray(levels[..., :3])
        return self.samples if self.mode == "RGB" else np.asarray(as_picture(self.samples, self.mode).convert("RGB"))

    @property
    def grey(self) -> Array:
        return cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)

    @property
    def _opaque(self) -> int:
        return int(np.iinfo(self.samples.dtype).max)

    @property
    def alpha(self) -> Array | None:
        """None unless something is transparent."""
        has_alpha = self.mode in ("LA", "RGBA", DEEP) and self.samples.shape[2:] in ((2,), (4,))
        return self.samples[..., -1] if has_alpha and self.samples[..., -1].min() < self._opaque else None

    def laid_on(self, level: int) -> "Page":
        """As a viewer shows it on a background of that grey level."""
        if self.alpha is None:
            return self
        share = self.alpha[..., None] / np.float32(self._opaque)
        samples = np.rint(self.samples * share + level * self._opaque / 255 * (1 - share)).astype(self.samples.dtype)
        samples[..., -1] = self._opaque
        return replace(self, samples=samples)

    def _featureless(self, alpha: Array) -> Array:
        """Remove any face from the alpha channel. A plain edge or ramp stays; where there was more detail, it becomes
        opaque."""
        levels = np.ascontiguousarray(alpha // (self._opaque // 255), np.uint8)
        plain = cv2.medianBlur(levels, min(max(alpha.shape) // 4 * 2 + 1, 255))
        if np.mean(cv2.absdiff(plain, levels) > _FAINT_LEVELS) > _MOST_DETAIL:
            return np.full_like(alpha, self._opaque)
        return plain.astype(alpha.dtype) * (self._opaque // 255)

    def free_pixels(self) -> None:
        self.__dict__.pop("pixels", None)

    def edited(self, rendered: RenderedFrame) -> tuple[Array, Array]:
        """The samples with the rendered frame's masked pixels put in, and which pixels those are."""
        samples, touched = self.samples.copy(), np.zeros(self.samples.shape[:2], bool)
        for mask in rendered.masks:
            assert rendered.canvas is not None
            where = mask.alpha > 0
            new = self._native(rendered.canvas[mask.region])
            if self.mode in ("LA", "RGBA", DEEP) and new.ndim == 3 and samples.shape[2] in (2, 4):
                new = np.dstack([new[..., : samples.shape[2] - 1], self._featureless(samples[mask.region][..., -1])])
            samples[mask.region][where] = new[where]
            touched[mask.region] |= where
        return samples, touched

    def _native(self, rgb: Image) -> Array:
        if self.mode != DEEP:
            return np.asarray(PIL.Image.fromarray(rgb).convert(self.mode))
        levels = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) if self.samples.ndim == 2 else rgb
        return (levels * (self._white / 255)).astype(self.samples.dtype)


def as_picture(samples: Array, mode: str) -> PIL.Image.Image:
    """A new Pillow image, which therefore carries no metadata."""
    if mode in ("1", DEEP):
        return PIL.Image.fromarray(samples)
    return PIL.Image.frombytes(mode, samples.shape[1::-1], samples.tobytes())


def with_palette(samples: Array, touched: Array) -> PIL.Image.Image:
    """An RGBA picture in 256 colours: every colour of the untouched pixels, and what room is left for the rest."""
    packed = np.ascontiguousarray(samples).view(np.uint32)[..., 0]
    packed = np.where(samples[..., 3] == 0, 0, packed).astype(np.uint32)
    palette = np.unique(packed[~touched | (packed == 0)]).view(np.uint8).reshape(-1, 4)
    if len(palette) > 256:  # frames of an animation can pile up more
        return PIL.Image.fromarray(samples).quantize()
    if touched.any() and len(palette) < 256:
        extra = PIL.Image.fromarray(samples[touched][None]).quantize(256 - len(palette)).convert("RGBA")
        palette = np.unique(np.vstack([palette, np.asarray(extra)[0]]), axis=0)
    colours, which = np.unique(packed, return_inverse=True)
    weights = np.array([1, 1, 1, 4], np.float32)  # a wrong opacity is worse than a wrong colour
    wanted = colours.view(np.uint8).reshape(-1, 4) * weights
    nearest = [match.trainIdx for match in cv2.BFMatcher().match(wanted, palette * weights)]
    picture = PIL.Image.fromarray(np.array(nearest, np.uint8)[which].reshape(packed.shape))
    opaque = palette[:, 3].min() == 255
    picture.putpalette(palette[:, : 3 if opaque else 4].tobytes(), "RGB" if opaque else "RGBA")
    return picture
