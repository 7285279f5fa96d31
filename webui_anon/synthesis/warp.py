"""Triangle meshes, rings and smooth fills in picture space."""

import cv2
import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.geometry import Region, fill_polygon, origin, resize

_SUPERSAMPLE = 4


def rasterize(triangles: Array, shape: tuple[int, int]) -> Array:
    """Per pixel, the index of the last of (N, 3, 2) triangles that covers it, or -1."""
    owner = np.full(shape, -1, np.int16)
    fill = cv2.fillConvexPoly
    for index, corners in enumerate(np.round(triangles * 16).astype(np.int32)):
        fill(owner, corners, index, cv2.LINE_8, 4)
    return owner


def signed_areas(edges: Array) -> Array:
    """Twice the area of each triangle, from its two edges (N, 2, 2) that leave the first corner."""
    return np.asarray(edges[:, 0, 0] * edges[:, 1, 1] - edges[:, 0, 1] * edges[:, 1, 0])


def texture_lookup(points: Array, texels: Array, triangles: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """For a mesh at (N, 3) ``points``: the texel that each pixel shows, and which pixels the mesh covers."""
    placed = points[triangles]
    edges = placed[:, 1:, :2] - placed[:, :1, :2]
    area = signed_areas(edges)
    # Far triangles first. Slivers are left out: their neighbours' edge pixels cover them.
    order = np.argsort(-placed[:, :, 2].mean(1))
    order = order[np.abs(area[order]) > 0.3]
    placed, source = placed[order, :, :2], texels[triangles[order]]
    maps = np.linalg.solve(np.dstack([placed, np.ones(placed.shape[:2])]), source)
    table = np.hstack([maps.reshape(-1, 6), source.min(1), source.max(1)]).astype(np.float32).T.copy()

    owner = rasterize(placed, shape)
    covered = owner >= 0
    y, x = (axis.astype(np.float32) for axis in np.nonzero(covered))
    entry = table.take(owner[covered], 1)
    lookup = np.zeros((2, *shape), np.float32)
    for axis in range(2):
        # A pixel on a thin triangle's edge can land far outside it, so hold it to the triangle's bounds.
        along = entry[axis] * x + entry[2 + axis] * y + entry[4 + axis]
        lookup[axis][covered] = np.minimum(np.maximum(along, entry[6 + axis]), entry[8 + axis])
    return lookup, covered


def spread(values: Array, weights: Array) -> Array:
    """Extend (H, W, C) float32 values smoothly over the pixels whose weight, in 0..1, is low."""
    if min(weights.shape) <= 2:
        mean = (values * weights[..., None]).sum((0, 1)) / max(float(weights.sum()), 1e-9)
        return np.broadcast_to(mean, values.shape).astype(np.float32)
    coarse_weights = cv2.pyrDown(weights)
    coarse = cv2.pyrDown(values * weights[..., None]) / np.maximum(coarse_weights, 1e-9)[..., None]
    filled = cv2.pyrUp(spread(coarse, np.minimum(coarse_weights * 4, 1)), dstsize=weights.shape[::-1])
    return np.asarray(cv2.blendLinear(values, filled, weights, 1 - weights))


def rounded(ring: Array) -> Array:
    """A ring with twice the points, on a smooth curve through the given ones, its two corners kept sharp."""
    before, after = np.roll(ring, 1, 0), np.roll(ring, -1, 0)
    between = (9 * (ring + after) - before - np.roll(ring, -2, 0)) / 16
    at_corners = [0, len(ring) // 2 - 1, len(ring) // 2, -1]
    between[at_corners] = (ring + after)[at_corners] / 2
    return np.stack([ring, between], 1).reshape(-1, 2)


def coverage(ring: Array, region: Region) -> Array:
    """How much of each pixel of a region is inside a ring. A ring with no height covers next to nothing."""
    height, width = (part.stop - part.start for part in region)
    fine = (rounded(ring[:, :2]) - origin(region) + 0.5) * _SUPERSAMPLE - 0.5
    filled = fill_polygon(fine, (height * _SUPERSAMPLE, width * _SUPERSAMPLE))
    return resize(filled, (width, height)).astype(np.float32) / 255


def blend_into(face: Array, region: Region, colours: Array, alpha: Array) -> None:
    face[region] += (colours - face[region]) * alpha[..., None]
