"""Render a synthetic identity in a real face's pose, expression and light. One renderer for photos and video."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.colour import brightness, from_log, to_bytes, to_log
from webui_anon.core.geometry import (
    bounds,
    centre,
    extent,
    fill_polygon,
    invert,
    origin,
    resample,
    rescaled,
    rotation_matrix,
    scale_of,
    transform,
    window,
)
from webui_anon.core.landmarks import MESH_POINTS, Landmarks, Part
from webui_anon.core.mask import Mask
from webui_anon.synthesis.appearance import Appearance, Surrogate, shipped_appearance
from webui_anon.synthesis.covering import with_covering
from webui_anon.synthesis.detail import with_grain
from webui_anon.synthesis.eyes import draw_eye, unshrunk
from webui_anon.synthesis.lighting import BLUR, CONTRAST, COVERING, GRAIN, Lighting, colourfulness, hides_mouth
from webui_anon.synthesis.mouth import draw_mouth
from webui_anon.synthesis.surroundings import Joint, steps_outside
from webui_anon.synthesis.template import Template, shipped_template
from webui_anon.synthesis.warp import blurred, in_colour, texture_lookup

_COARSE_PX = 80
"""Smooth things (the hairline, colour at the edge) are worked out on a grid of this size."""
_EYES = ((Part.RIGHT_EYE, Part.RIGHT_IRIS, Part.RIGHT_PUPIL), (Part.LEFT_EYE, Part.LEFT_IRIS, Part.LEFT_PUPIL))


@dataclass(frozen=True)
class _Grids:
    """An upright square that holds a mask, as a fine grid for the face and a coarse one for what is smooth."""

    size: int
    fine: Array
    coarse: Array
    """Maps from each grid to the frame."""

    @classmethod
    def around(cls, mask: Mask, roll_rad: float, texture_px: int) -> "_Grids":
        rotation = rotation_matrix(roll_rad)
        upright = bounds(mask.polygon @ rotation)
        side = float(extent(upright).max()) + 2 * mask.feather_px + 2
        # Small faces are drawn larger and shrunk; large ones gain nothing beyond the texture's own detail.
        size = int(np.clip(round(side / _COARSE_PX + 0.2), 2, max(1.5 * texture_px // _COARSE_PX, 5))) * _COARSE_PX
        fine, coarse = (window(rotation @ centre(upright), side, roll_rad, (n, n)) for n in (size, _COARSE_PX))
        coarse[:, 2] = transform(fine, np.full(2, (size / _COARSE_PX - 1) / 2))  # as cv2.resize aligns them
        return cls(size, fine, coarse)

    def refined(self, coarse: Array) -> Array:
        return cv2.resize(coarse, (self.size, self.size))


def _drawn_inwards(erased: Image, mask: Mask, coarse_polygon: Array, grids: _Grids) -> Image:
    """The mask's region, filled by stretching what lies just outside the opaque part."""
    steps = steps_outside(coarse_polygon, mask.feather_px / scale_of(grids.coarse), _COARSE_PX)
    x, y = (mask.cut_from(axis, grids.coarse) for axis in cv2.split(cv2.transform(steps, grids.coarse[:, :2])))
    x += np.arange(mask.size[0], dtype=np.float32)
    y += np.arange(mask.size[1], dtype=np.float32)[:, None]
    return cv2.remap(erased[mask.region], x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


class Renderer:
    def __init__(self, template: Template, appearance: Appearance) -> None:
        self.template, self.appearance, self.lighting = template, appearance, Lighting(template)

    def reshaped(self, landmarks: Landmarks, surrogate: Surrogate) -> Landmarks:
        """The surrogate's own mesh: the person's pose and expression, with the identity's features."""
        points = landmarks.points.copy()
        points[:MESH_POINTS] += surrogate.offset @ self.template.pose_of(points)[:, :3].T
        corners = Part.LEFT_EYE_INNER, Part.LEFT_EYE_OUTER, Part.RIGHT_EYE_INNER, Part.RIGHT_EYE_OUTER
        across = landmarks.axes[0] * [1, 1, 0]
        glance = across * (across @ (landmarks.at(Part.LEFT_PUPIL, Part.RIGHT_PUPIL) - landmarks.at(*corners)))
        for (lids, iris, pupil), trim in zip(_EYES, surrogate.eye_trim, strict=True):
            ring = points[lids.indices]
            points[lids.indices], moved = unshrunk(
                ring, landmarks.at(pupil) + (ring - landmarks[lids]).mean(0), glance, trim
            )
            points[iris.indices] += moved - landmarks.at(pupil)
        if (
            named := landmarks.named
        ) is not landmarks:  # each of the other model's points goes with the nearest of ours
            nearest = np.linalg.norm(named.skin[:, None, :2] - landmarks.skin[:, :2], axis=2).argmin(1)
            points[-len(named.points) :][: len(nearest), :2] += (points - landmarks.points)[nearest, :2]
        return Landmarks(points)

    def shading(self, landmarks: Landmarks, light: Array, size: int) -> Array:
        """What light and expression add to a surrogate's texture in one frame."""
        creases = self.appearance.creases(self.template.frontal(landmarks.points), size)
        return rescaled(self.lighting.field(light, len(creases)) + creases, (size, size))

    def __call__(
        self, original: Image, erased: Image, landmarks: Landmarks, light: Array, mask: Mask, surrogate: Surrogate
    ) -> Image:
        """The new pixels of the mask's region. ``erased`` is the frame with no real face left in it."""
        grids = _Grids.around(mask, landmarks.roll_rad, len(surrogate.texture))
        mesh = self.reshaped(landmarks, surrogate).moved(invert(grids.fine))
        face, covered = self._skin(landmarks, mesh, light, surrogate, grids.size)
        polygon = transform(invert(grids.coarse), mask.polygon)
        outside = _drawn_inwards(erased, mask, polygon, grids)

        grid, shrink = (_COARSE_PX, _COARSE_PX), _COARSE_PX / grids.size
        to_region = grids.coarse - np.column_stack([np.zeros((2, 2)), origin(mask.region)])
        joint = Joint.between(
            rescaled(face, grid),
            rescaled(covered, grid),
            to_log(resample(outside, to_region, grid)),
            to_log(resample(original, grids.coarse, grid)),
            fill_polygon(polygon, grid) > 0,
            mesh.size * shrink,
            float(mesh.at(Part.LEFT_BROW, Part.RIGHT_BROW)[1]) * shrink,
        )
        onward = grids.refined(joint.onward)
        own = covered * (1 - (1 - grids.refined(joint.own)) * np.minimum(20 * onward, 1))
        face = cv2.blendLinear(face, grids.refined(joint.skin), own, 1 - own, face)
        face += grids.refined(joint.bend)
        colours = from_log(face)
        for lids, _, pupil in sorted(_EYES, key=lambda eye: -mesh.at(eye[0])[2]):
            x, y = np.clip(mesh.at(lids)[:2] + np.array([0, 0.11 * mesh.size]), 0, grids.size - 1).astype(int)
            draw_eye(colours, mesh[lids], mesh.at(pupil), surrogate, colours[y, x].copy(), light)
        draw_mouth(colours, mesh[Part.LIPS_INNER], original, landmarks)
        drawn = to_bytes(colours)
        if (sigma := float(light[BLUR]) * mesh.size) > 0.3:
            drawn = cv2.GaussianBlur(drawn, (0, 0), sigma)
        anchor = landmarks.at(Part.NOSE_BRIDGE)[:2] - origin(mask.region)
        drawn = with_grain(mask.cut_from(drawn, grids.fine), float(light[GRAIN]), anchor)

        edged = blurred(covered, max(0.008 * mesh.size, sigma, 0.6))
        alpha = mask.cut_from(np.maximum(edged * grids.refined(1 - joint.hair), onward), grids.fine)
        dimming = cv2.cvtColor(mask.cut_from(to_bytes(255 * joint.dimming), grids.coarse), cv2.COLOR_GRAY2RGB)
        patch = cv2.blendLinear(drawn, cv2.multiply(outside, dimming, scale=1 / 255), alpha, 1 - alpha)
        return with_covering(patch, original, landmarks, light[COVERING], mask) if hides_mouth(light) else patch

    def _skin(
        self, real: Landmarks, mesh: Landmarks, light: Array, surrogate: Surrogate, size: int
    ) -> tuple[Array, Array]:
        """The lit texture on the mesh as log colour, and where the mesh is."""
        texture = surrogate.texture
        while len(texture) > max(2.2 * mesh.size, _COARSE_PX):
            texture = rescaled(texture, (len(texture) // 2,) * 2)
        texture = cv2.scaleAdd(texture, float(light[CONTRAST]), self.shading(real, light, len(texture)))
        if (colour := colourfulness(light)) < 1:
            grey = in_colour(brightness(texture))
            texture = grey + (texture - grey) * colour
        texels = self.template.texels(len(texture))
        lookup, covered = texture_lookup(mesh.skin, texels, self.template.triangles, (size, size))
        skin = cv2.remap(texture, lookup, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return skin, covered.astype(np.float32)


@cache
def shipped_renderer() -> Renderer:
    return Renderer(shipped_template(), shipped_appearance())
