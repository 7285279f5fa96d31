"""Image files, through Pillow. An output is built from pixels and a short allow-list, never copied."""

import io
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
import pillow_heif
from PIL import ExifTags, ImageOps, JpegImagePlugin

from webui_anon.core.arrays import Array
from webui_anon.core.clip import MAX_PIXELS, Edit
from webui_anon.core.errors import MediaError
from webui_anon.media.page import DEEP, Page, as_picture, with_palette
from webui_anon.media.turn import Turn

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS or 0, MAX_PIXELS)
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)  # we refuse such a picture ourselves

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF", "PPM")
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")
_KEPT_MODES = ("1", "L", "LA", "RGB", "RGBA", "CMYK", "LAB")
_MAX_PIXELS_IN_ALL = 4 * MAX_PIXELS
_LOSSLESS_TIFF = ("raw", "tiff_lzw", "tiff_adobe_deflate", "packbits")
_TURN_UPRIGHT = {  # by EXIF orientation
    2: Turn(False, 1, -1),
    3: Turn(False, -1, -1),
    4: Turn(False, -1, 1),
    5: Turn(True, 1, 1),
    6: Turn(True, 1, -1),
    7: Turn(True, -1, -1),
    8: Turn(True, -1, 1),
}


class NotAnImageError(MediaError):
    """The content is in no image format that we read."""


class ImageClip:
    """A photo, an animation or a file of pages. Of a stereo or multi-view JPEG, only the main view."""

    notes = ()

    def __init__(self, path: Path) -> None:
        try:
            with PIL.Image.open(path, formats=FORMATS) as picture:
                self._format = "JPEG" if picture.format == "MPO" else str(picture.format)
                self._indexed = picture.mode == "P" or self._format == "GIF"
                self._options = self._save_options(picture, path)
                self._pages = list(self._read_pages(picture, path))
        except PIL.UnidentifiedImageError as error:
            raise NotAnImageError("not a picture or video in a format that webui-anon reads") from error
        except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning) as error:
            raise MediaError(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels") from error
        except (OSError, ValueError, SyntaxError, EOFError) as error:
            raise MediaError(f"cannot be decoded: {error}") from error

    @property
    def frame_count(self) -> int:
        return len(self._pages)

    def frames(self, start: int = 0) -> Iterator[Page]:
        return iter(self._pages[start:])

    def _read_pages(self, picture: PIL.Image.Image, path: Path) -> Iterator[Page]:
        count = 1 if self._format == "JPEG" else getattr(picture, "n_frames", 1)
        animated = count > 1 and self._format in _ANIMATED
        index, time_s, pixels = 0, 0.0, 0
        for position in range(count):
            if count > 1:
                picture.seek(position)
            if position and self._format == "TIFF" and picture.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:
                continue  # a thumbnail
            pixels += picture.width * picture.height
            if picture.width * picture.height > MAX_PIXELS or pixels > _MAX_PIXELS_IN_ALL:
                raise PIL.Image.DecompressionBombError
            samples, mode = self._samples(picture, path, position)
            duration_ms = picture.info.get("duration", 0)
            yield Page(index, time_s if animated else None, samples, mode, picture.info.get("icc_profile"), duration_ms)
            index, time_s = index + 1, time_s + (duration_ms or 100) / 1000

    def _samples(self, picture: PIL.Image.Image, path: Path, position: int) -> tuple[Array, str]:
        deep = self._format in ("PNG", "TIFF") and any(";16" in str(tile.args) for tile in getattr(picture, "tile", ()))
        if deep and picture.mode in ("RGB", "RGBA"):
            return self._deep_colour(picture, path, position), DEEP
        upright = ImageOps.exif_transpose(picture)
        if upright.mode.startswith(("I", "F")):
            samples = np.asarray(upright)
            return samples.astype(samples.dtype.newbyteorder("=")), DEEP
        if self._indexed or (upright.has_transparency_data and upright.mode not in ("LA", "RGBA")):
            upright = upright.convert("RGBA")
        elif upright.mode not in _KEPT_MODES:
            upright = upright.convert("RGB")
        return np.asarray(upright), upright.mode

    def _deep_colour(self, picture: PIL.Image.Image, path: Path, position: int) -> Array:
        """Pillow keeps only 8 bits of colour, so OpenCV reads these. It turns a TIFF upright, but not a PNG."""
        content = np.fromfile(path, np.uint8)
        done, pages = cv2.imdecodemulti(content, cv2.IMREAD_UNCHANGED, None, (position, position + 1))
        if not done:
            raise OSError("its 16-bit samples are damaged")
        samples = _swap_red_and_blue(pages[0])
        orientation = picture.getexif().get(ExifTags.Base.Orientation) if self._format == "PNG" else 1
        return _TURN_UPRIGHT.get(orientation or 1, Turn())(samples)

    def _save_options(self, picture: PIL.Image.Image, path: Path) -> dict[str, Any]:
        """What it takes to write the file back as it was encoded."""
        options = {"loop": picture.info["loop"]} if "loop" in picture.info else {}
        if isinstance(picture, JpegImagePlugin.JpegImageFile):
            sampling = JpegImagePlugin.get_sampling(picture)
            return {"qtables": picture.quantization, "subsampling": sampling, "optimize": True}
        if self._format == "WEBP":
            lossless = b"VP8L" in path.read_bytes()
            return options | {"lossless": lossless, "exact": True, "quality": 50 if lossless else 92}
        if self._format == "TIFF":
            compression = picture.info.get("compression")
            return {"compression": compression if compression in _LOSSLESS_TIFF else "tiff_adobe_deflate"}
        extra: dict[str, dict[str, Any]] = {
            "PNG": {"compress_level": 3},
            "GIF": {"disposal": 2},
            "AVIF": {"quality": 88, "speed": 8},
            "HEIF": {"quality": 70, "enc_params": {"preset": "faster"}},
        }
        return options | extra.get(self._format, {})

    def write(self, path: Path, edits: Iterable[Edit]) -> None:
        edited = [page.edited(edit) for page, edit in zip(self._pages, edits, strict=True)]
        if any(page.mode == DEEP and page.samples.ndim == 3 for page in self._pages):
            self._write_deep_colour(path, [samples for samples, _ in edited])
            return
        pictures = [
            with_palette(samples, touched)
            if self._indexed and (len(edited) == 1 or self._format == "GIF")
            else as_picture(samples, page.mode)
            for page, (samples, touched) in zip(self._pages, edited, strict=True)
        ]
        options = dict(self._options)
        if self._pages[0].icc_profile:
            options["icc_profile"] = self._pages[0].icc_profile
        if len(pictures) > 1:
            options |= {"save_all": True, "append_images": pictures[1:]}
        if self._pages[0].time_s is not None:
            options["duration"] = [page.duration_ms for page in self._pages]
        encoded = io.BytesIO()  # some encoders write a file's name into it, or hide a full disk
        pictures[0].save(encoded, self._format, **options)
        path.write_bytes(encoded.getbuffer())

    def _write_deep_colour(self, path: Path, pages: list[Array]) -> None:
        pages = [_swap_red_and_blue(samples) for samples in pages]
        suffix, profile = f".{self._format.lower()}", self._pages[0].icc_profile
        if profile and len(pages) == 1:
            metadata = [np.frombuffer(profile, np.uint8)]
            done, encoded = cv2.imencodeWithMetadata(suffix, pages[0], [cv2.IMAGE_METADATA_ICCP], metadata)
        else:
            done, encoded = cv2.imencodemulti(suffix, pages)
        if not done:
            raise MediaError("its 16-bit samples cannot be written")
        path.write_bytes(encoded.tobytes())


def _swap_red_and_blue(samples: Array) -> Array:
    return samples if samples.ndim == 2 else np.ascontiguousarray(samples[..., [2, 1, 0, 3][: samples.shape[2]]])
