"""Image files, through Pillow. An output is built from pixels and a short allow-list, never copied."""

import io
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import pillow_heif
from PIL import ExifTags, ImageOps, JpegImagePlugin

from webui_anon.core.arrays import Array
from webui_anon.core.clip import AS_STORED, MAX_PIXELS, RenderedFrame
from webui_anon.core.errors import MediaError
from webui_anon.media.boxes import clean_aperture, picture_properties
from webui_anon.media.colour_tags import with_colour_tags
from webui_anon.media.deep import deep_encoded, deep_samples
from webui_anon.media.icc import without_text
from webui_anon.media.page import DEEP, Page, as_picture, with_palette

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS or 0, MAX_PIXELS)
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)  # we refuse such a picture ourselves

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF", "PPM")
RAW_FILE = "a camera's RAW file, which cannot be written again. Export it as JPEG or 16-bit TIFF"
_HEIF_COLOUR = ("nclx_profile", "content_light_level", "mastering_display_colour_volume", "ambient_viewing_environment")
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")
_KEPT_MODES = ("1", "L", "LA", "RGB", "RGBA", "CMYK", "LAB")
_MAX_PIXELS_IN_ALL = 4 * MAX_PIXELS
_LOSSLESS_TIFF = ("raw", "tiff_lzw", "tiff_adobe_deflate", "packbits")


class NotAnImageError(MediaError):
    """The content is in no image format that we read."""


class ImageClip:
    """A photo, an animation or a file of pages. Of a stereo or multi-view JPEG, only the main view."""

    framing, added_suffix = AS_STORED, ""

    def __init__(self, path: Path, backdrop: int | None = None) -> None:
        self._path, self.notes = path, list[str]()
        try:
            with PIL.Image.open(path, formats=FORMATS) as picture:
                if _is_raw(picture):
                    raise MediaError(RAW_FILE)
                self.notes += ["only its main view is written"] * (picture.format == "MPO")
                self._format = "JPEG" if picture.format == "MPO" else str(picture.format)
                self._indexed = picture.mode == "P" or self._format == "GIF"
                self._options = self._save_options(picture, path)
                self._pages = list(self._read_pages(picture, path))
        except PIL.UnidentifiedImageError as error:
            raise NotAnImageError("not a picture or video in a format that webui-anon reads") from error
        except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning) as error:
            raise MediaError(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels") from error
        except (OSError, ValueError, SyntaxError, EOFError) as error:
            if getattr(error, "errno", None):  # the file is gone or locked, which is no damage
                raise
            raise MediaError(f"cannot be decoded: {error}") from error
        if backdrop is not None and self.transparent:
            self._pages = [page.laid_on(backdrop) for page in self._pages]
            self.notes.append("its transparency drew a face, so it is written opaque")

    @property
    def transparent(self) -> bool:
        return any(page.alpha is not None for page in self._pages)

    @property
    def frame_count(self) -> int:
        return len(self._pages)

    def frames(self, start: int = 0) -> Iterator[Page]:
        return iter(self._pages[start:])

    def _read_pages(self, picture: PIL.Image.Image, path: Path) -> Iterator[Page]:
        count = 1 if self._format == "JPEG" else getattr(picture, "n_frames", 1)
        animated = count > 1 and self._format in _ANIMATED
        pixels = count * picture.width * picture.height if animated else sum(_page_sizes(picture, count))
        if count > 1 and pixels > _MAX_PIXELS_IN_ALL:
            raise MediaError(
                f"its {count} frames or pages pass the limit of {_MAX_PIXELS_IN_ALL // 10**6:,} megapixels"
            )
        index, time_s = 0, 0.0
        for position in range(count):
            if count > 1:
                picture.seek(position)
            if position and self._format == "TIFF" and picture.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:
                continue  # a thumbnail
            if picture.width * picture.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            samples, mode = self._samples(picture, path, position)
            duration_ms, profile = picture.info.get("duration", 0), without_text(picture.info.get("icc_profile") or b"")
            yield Page(index, time_s if animated else None, samples, mode, profile, duration_ms)
            index, time_s = index + 1, time_s + (duration_ms or 100) / 1000

    def _samples(self, picture: PIL.Image.Image, path: Path, position: int) -> tuple[Array, str]:
        deep = self._format in ("PNG", "TIFF") and any(";16" in str(tile.args) for tile in getattr(picture, "tile", ()))
        if (deep and picture.mode in ("RGB", "RGBA")) or (self._format == "HEIF" and picture.info["bit_depth"] > 8):
            return deep_samples(picture, path, position), DEEP
        upright = ImageOps.exif_transpose(self._avif_shown(picture, path) if self._format == "AVIF" else picture)
        if upright.mode.startswith(("I", "F")):
            samples = np.asarray(upright)
            return samples.astype(samples.dtype.newbyteorder("=")), DEEP
        if self._indexed or (upright.has_transparency_data and upright.mode not in ("LA", "RGBA")):
            upright = upright.convert("RGBA")
        elif upright.mode not in _KEPT_MODES:
            upright = upright.convert("RGB")
        return np.asarray(upright), upright.mode

    def _avif_shown(self, picture: PIL.Image.Image, path: Path) -> PIL.Image.Image:
        """Pillow applies no crop, and reads 8 bits."""
        with path.open("rb") as file:
            crops = [clean_aperture(box.content(file), picture.size) for box in picture_properties(file, b"clap")]
            deep = any(box.content(file)[2] & 0x40 for box in picture_properties(file, b"av1C"))
        self.notes = ["its depth is written as 8 bits"] * deep
        for left, top, right, bottom in crops[:1]:
            return picture.crop((left, top, picture.width - right, picture.height - bottom))
        return picture

    def _save_options(self, picture: PIL.Image.Image, path: Path) -> dict[str, Any]:
        """What it takes to write the file back as it was encoded."""
        kept = {"JPEG": ("dpi",), "TIFF": ("dpi",), "BMP": ("dpi",), "HEIF": (*_HEIF_COLOUR, "pixel_aspect_ratio")}
        options = {
            key: picture.info[key] for key in kept.get(self._format, ("loop",)) if picture.info.get(key) is not None
        }
        if not all(1 < each < 1 << 16 for each in options.get("dpi", ())):  # Pillow gives 1 for none
            del options["dpi"]
        if isinstance(picture, JpegImagePlugin.JpegImageFile):
            sampling = JpegImagePlugin.get_sampling(picture)
            return options | {"qtables": picture.quantization, "subsampling": sampling, "optimize": True}
        if self._format == "WEBP":
            lossless = b"VP8L" in path.read_bytes()
            return options | {"lossless": lossless, "exact": True, "quality": 50 if lossless else 92}
        if self._format == "TIFF":
            compression = picture.info.get("compression")
            return options | {"compression": compression if compression in _LOSSLESS_TIFF else "tiff_adobe_deflate"}
        extra: dict[str, dict[str, Any]] = {
            "PNG": {"compress_level": 3},
            "GIF": {"disposal": 2},
            "AVIF": {"quality": 88, "speed": 8},
            "HEIF": {"quality": 70, "enc_params": {"preset": "faster"}, "bit_depth": picture.info.get("bit_depth")},
        }
        return options | extra.get(self._format, {})

    def write(self, path: Path, frames: Iterable[RenderedFrame]) -> None:
        """Encoded in memory: some encoders write a file's name into it, or hide a full disk."""
        edited = [page.edited(rendered) for page, rendered in zip(self._pages, frames, strict=True)]
        options = self._options | ({"icc_profile": profile} if (profile := self._pages[0].icc_profile) else {})
        if any(page.mode == DEEP and (page.samples.ndim == 3 or self._format == "HEIF") for page in self._pages):
            encoded = deep_encoded([samples for samples, _ in edited], self._format, options)
        else:
            encoded = self._encoded(edited, options)
        path.write_bytes(with_colour_tags(encoded, self._path, self._format))

    def _encoded(self, edited: list[tuple[Array, Array]], options: dict[str, Any]) -> bytes:
        pictures = [
            with_palette(samples, touched)
            if self._indexed and (len(edited) == 1 or self._format == "GIF")
            else as_picture(samples, page.mode)
            for page, (samples, touched) in zip(self._pages, edited, strict=True)
        ]
        if len(pictures) > 1:
            options |= {"save_all": True, "append_images": pictures[1:]}
        if self._pages[0].time_s is not None:
            options["duration"] = [page.duration_ms for page in self._pages]
        encoded = io.BytesIO()
        pictures[0].save(encoded, self._format, **options)
        return encoded.getvalue()


def _is_raw(picture: PIL.Image.Image) -> bool:
    """Most RAW files are TIFFs that begin with a preview, which is all that Pillow would read."""
    tags, names = getattr(picture, "tag_v2", {}), ExifTags.Base
    is_canon = picture.format == "TIFF" and tags.offset == 16 and tags.get(names.Compression) == 6  # type: ignore[union-attr]
    return is_canon or names.DNGVersion in tags or (names.SubIFDs in tags and tags.get(names.NewSubfileType, 0) & 1)


def _page_sizes(picture: PIL.Image.Image, count: int) -> Iterator[int]:
    for position in range(count) if count > 1 else ():
        picture.seek(position)
        yield picture.width * picture.height
