"""Triangle meshes, rings and smooth fills in picture space."""

import cv2
import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.geometry import Region, fill_polygon, origin, rescaled

_SUPERSAMPLE = 4
_NOWHERE = 0.1234 + 0.1234j  # a texel off the mesh, but in the texture: OpenCV is slow beyond its edge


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


def _runs(lengths: Array) -> Array:
    """0, 1, ... up to each length, one run after another."""
    return np.arange(lengths.sum(), dtype=np.int32) - (lengths.cumsum(dtype=np.int32) - lengths).repeat(lengths)


def texture_lookup(points: Array, texels: Array, triangles: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """For a mesh at (N, 3) ``points``: the (x, y) texel that each pixel shows, and which pixels the mesh covers.

    All rows of all triangles are filled at once, far triangles first. A texel travels as one complex number.
    """
    triangles = triangles[np.argsort(-points[:, 2].take(triangles.T).sum(0))]
    from_top = np.take_along_axis(triangles, np.argsort(points[:, 1].take(triangles)), 1).T
    x, y, u, v = np.vstack([points.T[:2], texels.T]).astype(np.float32).take(from_top, 1)
    values = np.array([x, u, v])
    rows = np.ceil(y).clip(0, shape[0]).astype(np.int32)

    def edges(starts: list[int], ends: list[int]) -> Array:
        """For the upper and the lower part of each triangle: x and texel in its first row, and their steps."""
        steps = (values[:, ends] - values[:, starts]) / np.maximum(y[ends] - y[starts], 1e-3)
        return np.vstack([values[:, starts] + steps * (rows[:2].astype(np.float32) - y[starts]), steps])

    heights = np.diff(rows, axis=0).T.ravel()
    parts = np.array([edges([0, 0], [2, 2]), edges([0, 1], [1, 2])]).swapaxes(2, 3).reshape(2, 6, -1)
    parts, down = parts.repeat(heights, 2), _runs(heights)
    one, other = parts[:, :3] + parts[:, 3:] * down.astype(np.float32)
    left, right = (np.ceil(side(one[0], other[0])).clip(0, shape[1]) for side in (np.minimum, np.maximum))
    across = other - one
    steps = across[1:] / np.copysign(np.maximum(np.abs(across[0]), 1e-3), across[0])
    firsts = one[1:] + steps * (left - one[0])

    widths = (right - left).astype(np.int32)
    along = _runs(widths)
    starts = (rows[:2].T.ravel().repeat(heights) + down) * shape[1] + left.astype(np.intp)
    first, step = (np.ascontiguousarray(pair.T).view(np.complex64).repeat(widths) for pair in (firsts, steps))
    lookup = np.full(shape[0] * shape[1], _NOWHERE, np.complex64)
    lookup[starts.repeat(widths) + along] = first + step * along.astype(np.float32)
    return lookup.view(np.float32).reshape(*shape, 2), (lookup != np.complex64(_NOWHERE)).reshape(shape)


def spread(values: Array, weights: Array) -> Array:
    """Extend (H, W, 3) float32 values smoothly over the pixels whose weight, in 0..1, is low."""
    if min(weights.shape) <= 2:
        mean = (values * weights[..., None]).sum((0, 1)) / max(float(weights.sum()), 1e-9)
        return np.broadcast_to(mean, values.shape).astype(np.float32)
    coarse_weights = cv2.pyrDown(weights)
    coarse = cv2.pyrDown(values * in_colour(weights)) / in_colour(np.maximum(coarse_weights, 1e-9))
    filled = cv2.pyrUp(spread(coarse, np.minimum(coarse_weights * 4, 1)), dstsize=weights.shape[::-1])
    return np.asarray(cv2.blendLinear(values, filled, weights, 1 - weights))


def rounded(ring: Array) -> Array:
    """A ring with twice the points, on a smooth curve through the given ones, its two corners kept sharp."""
    around = np.concatenate([ring[-1:], ring, ring[:2]])
    after = around[2:-1]
    between = (9 * (ring + after) - around[:-3] - around[3:]) / 16
    at_corners = [0, len(ring) // 2 - 1, len(ring) // 2, -1]
    between[at_corners] = (ring + after)[at_corners] / 2
    return np.stack([ring, between], 1).reshape(-1, 2)


def coverage(ring: Array, region: Region) -> Array:
    """How much of each pixel of a region is inside a ring. A ring with no height covers next to nothing."""
    height, width = (part.stop - part.start for part in region)
    fine = (rounded(ring[:, :2]) - origin(region) + 0.5) * _SUPERSAMPLE - 0.5
    filled = fill_polygon(fine, (height * _SUPERSAMPLE, width * _SUPERSAMPLE))
    return rescaled(filled, (width, height)).astype(np.float32) / 255


def blend_into(face: Array, region: Region, colours: Array, alpha: Array) -> None:
    face[region] = cv2.blendLinear(colours.astype(np.float32, copy=False), face[region], alpha, 1 - alpha)


def blurred(values: Array, sigma: float) -> Array:
    """OpenCV's own kernel for floats is wider than shows."""
    return cv2.GaussianBlur(values, (2 * round(2.7 * sigma) + 1,) * 2, sigma)


def in_colour(field: Array) -> Array:
    """A field in each of three channels. Broadcasting it there would be several times slower."""
    return cv2.cvtColor(field.astype(np.float32, copy=False), cv2.COLOR_GRAY2RGB)
