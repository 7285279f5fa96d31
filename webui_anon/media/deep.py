"""Pictures with more than 8 bits of colour, which Pillow can neither read nor write."""

import io
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
import pillow_heif
from PIL import ExifTags

from webui_anon.core.arrays import Array
from webui_anon.core.errors import MediaError
from webui_anon.media.orientation import Orientation

_UPRIGHT = {  # by EXIF orientation
    2: Orientation(False, 1, -1),
    3: Orientation(False, -1, -1),
    4: Orientation(False, -1, 1),
    5: Orientation(True, 1, 1),
    6: Orientation(True, 1, -1),
    7: Orientation(True, -1, -1),
    8: Orientation(True, -1, 1),
}


def deep_samples(picture: PIL.Image.Image, path: Path, position: int) -> Array:
    if picture.format == "HEIF":
        return np.array(pillow_heif.open_heif(path, convert_hdr_to_8bit=False)[position])
    # OpenCV turns a TIFF upright, but not a PNG.
    content = np.fromfile(path, np.uint8)
    done, pages = cv2.imdecodemulti(content, cv2.IMREAD_UNCHANGED, None, (position, position + 1))
    if not done:
        raise OSError("its 16-bit samples are damaged")
    samples = _swap_red_and_blue(pages[0])
    orientation = picture.getexif().get(ExifTags.Base.Orientation) if picture.format == "PNG" else 1
    return _UPRIGHT.get(orientation or 1, Orientation())(samples)


def deep_encoded(pages: list[Array], kind: str, options: dict[str, Any]) -> bytes:
    if kind == "HEIF":
        file, content = pillow_heif.HeifFile(), io.BytesIO()
        for samples in pages:
            mode = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}[np.atleast_3d(samples).shape[2]] + ";16" * (
                samples.itemsize > 1
            )
            file.add_frombytes(mode, samples.shape[1::-1], samples.tobytes()).info.update(options)
        file.save(content, **options)
        return content.getvalue()
    pages, suffix = [_swap_red_and_blue(samples) for samples in pages], f".{kind.lower()}"
    across, down = map(round, options.get("dpi", (0, 0)))
    flags = [cv2.IMWRITE_TIFF_RESUNIT, 2, cv2.IMWRITE_TIFF_XDPI, across, cv2.IMWRITE_TIFF_YDPI, down] if across else []
    if "icc_profile" in options and len(pages) == 1:
        metadata = [np.frombuffer(options["icc_profile"], np.uint8)]
        done, encoded = cv2.imencodeWithMetadata(suffix, pages[0], [cv2.IMAGE_METADATA_ICCP], metadata, flags)
    else:
        done, encoded = cv2.imencodemulti(suffix, pages, flags)
    if not done:
        raise MediaError("its 16-bit samples cannot be written")
    return encoded.tobytes()


def _swap_red_and_blue(samples: Array) -> Array:
    return samples if samples.ndim == 2 else np.ascontiguousarray(samples[..., [2, 1, 0, 3][: samples.shape[2]]])
