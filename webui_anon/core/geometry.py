"""Boxes, similarity transforms and resampling."""

import math

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image

Region = tuple[slice, slice]
"""Rows and columns of a frame."""


def bounds(points: Array) -> Array:
    """The box around (N, 2+) points."""
    axes = np.ascontiguousarray(points.T[:2])  # NumPy is slow along a short last axis
    return np.concatenate([axes.min(1), axes.max(1)])


def centre(box: Array) -> Array:
    return (box[..., :2] + box[..., 2:4]) / 2


def extent(box: Array) -> Array:
    """Width and height."""
    return box[..., 2:4] - box[..., :2]


def longer_side(box: Array) -> float:
    return float(max(box[2] - box[0], box[3] - box[1]))


def scaled(box: Array, factor: float) -> Array:
    """About its centre."""
    half = extent(box) * (factor / 2)
    return np.concatenate([centre(box) - half, centre(box) + half], -1)


def corners(box: Array) -> Array:
    return box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)


def hull_of(points: Array) -> Array:
    """The convex hull of (N, 2+) points, as (M, 2)."""
    return np.asarray(cv2.convexHull(np.ascontiguousarray(points[:, :2], np.float32))[:, 0])


def circle(count: int) -> Array:
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def grown(polygon: Array, margin: float) -> Array:
    """The convex hull of all that lies within ``margin`` of a polygon."""
    return hull_of((polygon[:, None] + margin * circle(16)).reshape(-1, 2))


def _intersections(a: Array, b: Array) -> Array:
    sides = np.minimum(a[:, None, 2:4], b[None, :, 2:4]) - np.maximum(a[:, None, :2], b[None, :, :2])
    return np.asarray(sides.clip(0).prod(2))


def iou(a: Array, b: Array) -> Array:
    """Intersection over union of (N, 4) and (M, 4) boxes, as (N, M)."""
    shared = _intersections(a, b)
    return np.asarray(shared / np.maximum(extent(a).prod(1)[:, None] + extent(b).prod(1) - shared, 1e-9))


def share_inside(a: Array, b: Array) -> Array:
    """The share of each of (N, 4) boxes that lies in each of (M, 4) boxes, as (N, M)."""
    return np.asarray(_intersections(a, b) / np.maximum(extent(a).prod(1)[:, None], 1e-9))


def region_around(box: Array, margin: float, shape: tuple[int, ...]) -> Region:
    """The whole pixels within ``margin`` of a box, clipped to a frame. May be empty."""
    height, width = shape[:2]
    x1, x2 = (min(max(v, 0), width) for v in (math.floor(box[0] - margin), math.ceil(box[2] + margin) + 1))
    y1, y2 = (min(max(v, 0), height) for v in (math.floor(box[1] - margin), math.ceil(box[3] + margin) + 1))
    return slice(y1, y2), slice(x1, x2)


def origin(region: Region) -> Array:
    """The (x, y) of a region's first pixel."""
    return np.array([region[1].start, region[0].start], np.float32)


def rotation_matrix(angle_rad: float) -> Array:
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return np.array([[cos, -sin], [sin, cos]])


def window(middle: Array, side: float, angle_rad: float, size: tuple[int, int]) -> Array:
    """The (2, 3) map from a crop of ``size`` (width, height) to a rotated window of a frame, ``side`` pixels wide."""
    linear = rotation_matrix(angle_rad) * (side / size[0])
    return np.column_stack([linear, middle - linear @ (np.array(size) / 2)])


def transform(matrix: Array, points: Array) -> Array:
    """Apply a (2, 3) map to (..., 2) points."""
    return np.asarray(points[..., :2] @ matrix[:, :2].T + matrix[:, 2])


def invert(matrix: Array) -> Array:
    return cv2.invertAffineTransform(matrix)


def scale_of(matrix: Array) -> float:
    return math.hypot(matrix[0, 0], matrix[1, 0])


def similarity(source: Array, target: Array) -> Array:
    """The least-squares rotation, scale and shift from (N, D) points to others, as a (D, D + 1) map."""
    evenly = np.full(len(source), 1 / len(source))
    source_mean, target_mean = evenly @ source, evenly @ target
    centred = source - source_mean
    u, spread, vt = np.linalg.svd((target - target_mean).T @ centred)
    if np.linalg.det(u @ vt) < 0:  # never mirror
        u[:, -1] *= -1
        spread[-1] *= -1
    linear = u @ vt * (spread.sum() / max((centred**2).sum(), 1e-12))
    return np.column_stack([linear, target_mean - linear @ source_mean])


def resample(
    image: Image,
    crop_to_frame: Array,
    size: tuple[int, int],
    *,
    border: int = cv2.BORDER_REPLICATE,
    interpolation: int = cv2.INTER_LINEAR,
) -> Image:
    """Cut a crop of ``size`` (width, height) through a similarity map, without aliasing when it shrinks."""
    step = 2 ** int(math.log2(max(scale_of(crop_to_frame) / 1.05, 1)))
    if step > 1:
        seen = bounds(transform(crop_to_frame, corners(np.array([0, 0, *size]))))
        region = region_around(seen, step, image.shape)
        rows, columns = (length // step for length in image[region].shape[:2])
        if rows and columns:
            image = rescaled(image[region][: rows * step, : columns * step], (columns, rows))
            shift = crop_to_frame[:, 2] - origin(region) - (step - 1) / 2
            crop_to_frame = np.column_stack([crop_to_frame[:, :2], shift]) / step
    return cv2.warpAffine(image, crop_to_frame, size, flags=interpolation | cv2.WARP_INVERSE_MAP, borderMode=border)


def resize(image: Array, size: tuple[int, int]) -> Array:
    """Resize to (width, height): by area when shrinking, linearly when growing."""
    if size == image.shape[1::-1]:
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_LINEAR)


def no_larger_than(image: Array, side_px: int) -> Array:
    scale = min(side_px / max(image.shape[:2]), 1)
    return resize(image, (max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)))


def face_crop(image: Image, box: Array, side_px: int) -> Image:
    """A square that shows a box and what is around it."""
    return resample(image, window(centre(box), 1.5 * longer_side(box), 0, (side_px, side_px)), (side_px, side_px))


def rescaled(image: Array, size: tuple[int, int]) -> Array:
    """Nearly ``resize``, and several times as fast: it halves, which OpenCV does best, and interpolates the rest."""
    while (height := image.shape[0]) >= 2 * size[1] and (width := image.shape[1]) >= 2 * size[0]:
        image = cv2.resize(image, (width // 2, height // 2))
    return image if size == image.shape[1::-1] else cv2.resize(image, size)


def fill_polygon(points: Array, shape: tuple[int, ...], *, smooth: bool = False) -> Array:
    """A uint8 picture that is 255 inside a polygon, placed to a sixteenth of a pixel."""
    canvas = np.zeros(shape[:2], np.uint8)
    fixed = np.round(points[:, :2] * 16).astype(np.int32)
    cv2.fillPoly(canvas, [fixed], 255, cv2.LINE_AA if smooth else cv2.LINE_8, 4)
    return canvas


def smoothstep(values: Array) -> Array:
    """0 below 0, 1 above 1, and a smooth rise between."""
    clipped = np.minimum(np.maximum(values, 0), 1)
    return np.asarray(clipped * clipped * (3 - 2 * clipped))
