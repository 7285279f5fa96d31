"""What a WebUI does to pixels: its mask blur, its "only masked" region, and a stand-in for diffusion."""

import base64
import io

import cv2
import numpy as np
from PIL import Image, ImageOps


def decode(text):
    picture = Image.open(io.BytesIO(base64.b64decode(text.rpartition(",")[2], validate=True)))
    return ImageOps.exif_transpose(picture)


def pixels(text):
    return np.asarray(decode(text))


def encode(image, kind="png"):
    content = io.BytesIO()
    Image.fromarray(image).save(content, kind, **({"compress_level": 1} if kind == "png" else {"quality": 80}))
    return base64.b64encode(content.getvalue()).decode()


def blurred(mask, sigma):
    size = 2 * int(2.5 * sigma + 0.5) + 1
    return cv2.GaussianBlur(cv2.GaussianBlur(mask, (size, 1), sigma), (1, size), sigma) if sigma else mask


def _grown(low, high, wanted, limit):
    missing = int(wanted - (high - low))
    low, high = low - missing // 2, high + missing - missing // 2
    if high >= limit:
        low, high = low - (high - limit), limit
    if low < 0:
        low, high = 0, high - low
    return low, min(high, limit)


def only_masked_region(soft_mask, padding, width, height):
    rows, columns = soft_mask.shape
    x, y, w, h = cv2.boundingRect(soft_mask)
    x1, y1, x2, y2 = max(x - padding, 0), max(y - padding, 0), min(x + w + padding, columns), min(y + h + padding, rows)
    if (x2 - x1) / (y2 - y1) > width / height:
        y1, y2 = _grown(y1, y2, (x2 - x1) * height / width, rows)
    else:
        x1, x2 = _grown(x1, x2, (y2 - y1) * width / height, columns)
    return x1, y1, x2, y2


def tint(image, seed):
    """A change that keeps the face a face: bluer, by an amount that depends on the seed."""
    return np.clip(image + np.array([-12, 0, 24 + seed % 8]), 0, 255).astype(np.uint8)


def inpaint(image, soft_mask, size, padding, generate, overlay=True):
    """``padding`` is None for the whole picture."""
    if padding is None:
        image, weight = cv2.resize(image, size), np.minimum(cv2.resize(soft_mask, size) / 127.5, 1)
        region = np.s_[:, :]
    else:
        x1, y1, x2, y2 = only_masked_region(soft_mask, padding, *size)
        weight, region = soft_mask / 255, np.s_[y1:y2, x1:x2]
    start = cv2.resize(image[region], size)
    cells = cv2.resize(weight[region], (size[0] // 8, size[1] // 8), interpolation=cv2.INTER_AREA) >= 0.5
    raw = np.where(cv2.resize(cells.astype(np.uint8), size, interpolation=0)[..., None], generate(start), start)
    if not overlay:
        return raw
    result, share = image.copy(), weight[region][..., None]
    result[region] = np.round(cv2.resize(raw, share.shape[1::-1]) * share + image[region] * (1 - share))
    return result
