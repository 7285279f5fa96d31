"""Render a synthetic identity in a real face's pose, expression and light. One renderer for photos and video."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.colour import brightness, from_log, skin_likeness, to_bytes, to_log
from webui_anon.core.geometry import (
    bounds,
    centre,
    extent,
    fill_polygon,
    invert,
    origin,
    resample,
    resize,
    rotation,
    scale_of,
    smoothstep,
    transform,
    window,
)
from webui_anon.core.landmarks import MESH_POINTS, Landmarks, Part
from webui_anon.core.mask import Mask
from webui_anon.synthesis.appearance import Appearance, Look, shipped_appearance
from webui_anon.synthesis.lighting import GRAIN, Lighting, colourfulness
from webui_anon.synthesis.openings import draw_eye, draw_mouth
from webui_anon.synthesis.surroundings import hair_from_above, steps_outside
from webui_anon.synthesis.template import Template, shipped_template
from webui_anon.synthesis.warp import spread, texture_lookup

_COARSE_PX = 80
"""Smooth things (the hairline, colour at the edge) are worked out on a grid of this size."""
_EYES = ((Part.RIGHT_EYE, Part.RIGHT_IRIS, Part.RIGHT_PUPIL), (Part.LEFT_EYE, Part.LEFT_IRIS, Part.LEFT_PUPIL))


@dataclass(frozen=True)
class _Stage:
    """An upright square that holds a mask, as a fine grid for the face and a coarse one for what is smooth."""

    size: int
    fine: Array
    coarse: Array
    """Maps from each grid to the frame."""

    @classmethod
    def around(cls, mask: Mask, roll_rad: float, texture_px: int) -> "_Stage":
        turn = rotation(roll_rad)
        upright = bounds(mask.polygon @ turn)
        side = float(extent(upright).max()) + 2 * mask.feather_px + 2
        # Small faces are drawn larger and shrunk; large ones gain nothing beyond the texture's own detail.
        size = int(np.clip(round(side / _COARSE_PX + 0.2), 2, 2.1 * texture_px // _COARSE_PX)) * _COARSE_PX
        fine, coarse = (window(turn @ centre(upright), side, roll_rad, (n, n)) for n in (size, _COARSE_PX))
        coarse[:, 2] = transform(fine, np.full(2, (size / _COARSE_PX - 1) / 2))  # as cv2.resize aligns them
        return cls(size, fine, coarse)

    def refined(self, coarse: Array) -> Array:
        return cv2.resize(coarse, (self.size, self.size))


class Renderer:
    def __init__(self, template: Template, appearance: Appearance) -> None:
        self.template, self.appearance, self.lighting = template, appearance, Lighting(template)

    def reshaped(self, landmarks: Landmarks, look: Look) -> Landmarks:
        """The surrogate's own mesh: the person's pose and expression, with the identity's features."""
        points = landmarks.points.copy()
        points[:MESH_POINTS] += look.offset @ self.template.pose_of(points)[:, :3].T
        for lids, iris, _ in _EYES:
            points[iris.indices] += (points[lids.indices] - landmarks[lids]).mean(0)
        return Landmarks(points)

    def shading(self, landmarks: Landmarks, light: Array, size: int) -> Array:
        """What light and expression add to a look's texture in one frame."""
        creases = resize(self.appearance.creases(self.template.frontal(landmarks.points)), (size, size))
        return np.asarray(self.lighting.field(light, size) + creases)

    def __call__(
        self, original: Image, erased: Image, landmarks: Landmarks, light: Array, mask: Mask, look: Look
    ) -> Image:
        """The new pixels of the mask's region. ``erased`` is the frame with no real face left in it."""
        stage = _Stage.around(mask, landmarks.roll_rad, len(look.texture))
        mesh = self.reshaped(landmarks, look).moved(invert(stage.fine))
        face, covered = self._skin(landmarks, mesh, light, look, stage.size)

        polygon = transform(invert(stage.coarse), mask.polygon)
        steps = steps_outside(polygon, mask.feather_px / scale_of(stage.coarse), _COARSE_PX)
        step_px = mask.cut_from(cv2.transform(steps, stage.coarse[:, :2]), stage.coarse)
        step_px[..., 0] += np.arange(mask.size[0], dtype=np.float32)
        step_px[..., 1] += np.arange(mask.size[1], dtype=np.float32)[:, None]
        outside = cv2.remap(erased[mask.region], step_px, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

        to_region = stage.coarse - np.column_stack([np.zeros((2, 2)), origin(mask.region)])
        grid = (_COARSE_PX, _COARSE_PX)
        around, real = to_log(resample(outside, to_region, grid)), to_log(resample(original, stage.coarse, grid))
        face, alpha = self._joined(face, covered, mesh, stage, around, real, fill_polygon(polygon, grid) > 0)

        colours = from_log(face)
        for lids, _, pupil in sorted(_EYES, key=lambda eye: -mesh.at(eye[0])[2]):
            self._eye(colours, mesh, lids, pupil, look, light)
        draw_mouth(colours, mesh[Part.LIPS_INNER], original, landmarks)
        drawn = mask.cut_from(to_bytes(colours), stage.fine)
        drawn = _with_grain(drawn, float(light[GRAIN]), landmarks.at(Part.NOSE_BRIDGE)[:2] - origin(mask.region))
        alpha = mask.cut_from(alpha, stage.fine)
        return cv2.blendLinear(drawn, outside, alpha, 1 - alpha)

    def _skin(self, real: Landmarks, mesh: Landmarks, light: Array, look: Look, size: int) -> tuple[Array, Array]:
        """The lit texture on the mesh as log colour, and where the mesh is."""
        texture = look.texture + self.shading(real, light, len(look.texture))
        if (colour := colourfulness(light)) < 1:
            grey = brightness(texture)[..., None]
            texture = grey + (texture - grey) * colour
        if mesh.size < 0.7 * len(texture):
            texture = resize(texture, (round(1.3 * mesh.size) + 1,) * 2)
        texels = self.template.texels(len(texture))
        lookup, covered = texture_lookup(mesh.skin, texels, self.template.triangles, (size, size))
        return cv2.remap(texture, lookup[0], lookup[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), covered

    @staticmethod
    def _joined(
        face: Array, covered: Array, mesh: Landmarks, stage: _Stage, around: Array, real: Array, solid: Array
    ) -> tuple[Array, Array]:
        """Carry the skin on past the mesh to meet what is around it. Returns the face and its alpha."""
        grid = (_COARSE_PX, _COARSE_PX)
        unit = mesh.size * _COARSE_PX / stage.size  # the face's size on the coarse grid
        inside: Array = covered.astype(np.float32)
        coarse_inside = resize(inside, grid)
        core = cv2.erode(coarse_inside, np.ones((3, 3), np.uint8))
        skin = spread(resize(face, grid), (core > 0.99).astype(np.float32))
        skin = cv2.GaussianBlur(skin, (0, 0), 0.03 * unit)

        # Bend the colour near the edge towards any skin outside it, such as neck and ears.
        beyond = skin_likeness(around, skin) * ~solid
        weight = cv2.GaussianBlur(beyond, (0, 0), 0.07 * unit)[..., None]
        bend = cv2.GaussianBlur((around - skin) * beyond[..., None], (0, 0), 0.07 * unit) / (weight + 0.04)

        # Above the brows, skin runs as far as the real hairline. Elsewhere it runs on where skin is outside.
        brow = mesh.at(Part.LEFT_BROW, Part.RIGHT_BROW)[1] * _COARSE_PX / stage.size
        above = smoothstep((brow - np.arange(_COARSE_PX, dtype=np.float32)[:, None]) / (0.1 * unit) - 0.15)
        hair = hair_from_above(skin_likeness(cv2.GaussianBlur(real, (0, 0), 0.7), skin), solid)
        from_edge = smoothstep(cv2.distanceTransform(solid.astype(np.uint8), cv2.DIST_L2, 5) / (0.06 * unit))
        fading = cv2.GaussianBlur(coarse_inside, (0, 0), 0.04 * unit)
        onward = from_edge * np.maximum(above * (1 - hair), skin_likeness(around, skin) * np.minimum(2.5 * fading, 1))

        inside = cv2.GaussianBlur(inside, (0, 0), max(0.008 * mesh.size, 0.6))
        alpha = np.maximum(inside * stage.refined(1 - above * hair), stage.refined(onward))
        own = smoothstep(stage.refined(cv2.GaussianBlur(core, (0, 0), 0.7)) * 1.3 - 0.1) * covered
        own = np.where(stage.refined(onward) > 0.02, own, covered).astype(np.float32)
        face = cv2.blendLinear(face, stage.refined(skin), own, 1 - own)
        return face + stage.refined(bend), alpha

    @staticmethod
    def _eye(colours: Array, mesh: Landmarks, lids: Part, pupil: Part, look: Look, light: Array) -> None:
        ring = mesh[lids]
        if np.ptp(ring[:, 0]) < 0.35 * np.linalg.norm(ring[0] - ring[8]):
            return  # the far eye of a profile
        x, y = np.clip(np.round(mesh.at(lids)[:2] + np.array([0, 0.11 * mesh.size])).astype(int), 0, len(colours) - 1)
        draw_eye(colours, ring, mesh.at(pupil), look.iris, colours[y, x].copy(), light)


@cache
def _noise() -> Array:
    noise = cv2.GaussianBlur(np.random.default_rng(0).standard_normal((256, 256), np.float32), (0, 0), 0.6)
    return np.asarray(noise / noise.std())


def _with_grain(drawn: Image, strength: float, anchor: Array) -> Image:
    """Add the picture's grain. It moves with the face, so that it does not flicker."""
    height, width = drawn.shape[:2]
    x, y = -np.round(anchor).astype(int) % 256
    tile = np.round(_noise() * strength + 128).astype(np.uint8)
    grain = np.tile(tile, ((y + height) // 256 + 1, (x + width) // 256 + 1))[y : y + height, x : x + width]
    return cv2.addWeighted(drawn, 1, cv2.cvtColor(grain, cv2.COLOR_GRAY2RGB), 1, -128)


@cache
def shipped_renderer() -> Renderer:
    return Renderer(shipped_template(), shipped_appearance())
