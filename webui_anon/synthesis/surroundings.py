"""What lies between a rendered face and the edge of its mask: forehead, hair, neck and background.

None of it is copied from inside the mask. Skin is the surrogate's own, and all else is drawn inwards from
just outside. The real picture decides only, at low resolution, where the hair is and how dark.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.colour import brightness, skin_likeness, to_bytes
from webui_anon.core.geometry import fill_polygon, smoothstep
from webui_anon.synthesis import warp
from webui_anon.synthesis.warp import in_colour, spread

_NEIGHBOURS = np.ones((3, 3), np.uint8)


def steps_outside(polygon: Array, feather: float, size: int) -> Array:
    """Per pixel of a square grid, the (x, y) step that takes it out of the polygon and into the feather.

    Steps fade to nothing at the feather's outer edge, so the picture is stretched without a seam.
    """
    solid = fill_polygon(polygon, (size, size))
    signed = cv2.distanceTransform(solid, cv2.DIST_L2, 5) - cv2.distanceTransform(~solid, cv2.DIST_L2, 5)
    smooth = cv2.GaussianBlur(signed, (0, 0), 1.5)
    outwards: Array = np.array([cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)])
    outwards /= -np.sqrt(outwards[0] ** 2 + outwards[1] ** 2 + 1e-3)
    depth = np.maximum(cv2.GaussianBlur(signed, (0, 0), 0.8) + float(feather), 0)
    reach = 0.6 * float(feather)
    steps = outwards * (depth - reach * np.tanh(depth / reach))
    # From deep inside, the way out bends, and one straight step falls short.
    grid = np.arange(size, dtype=np.float32)
    short = cv2.merge(list(outwards * np.maximum(depth - 1.25 * reach, 0)))
    rest = cv2.remap(short, steps[0] + grid, steps[1] + grid[:, None], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.merge(list(steps)) + rest)


def _reaching_in(likeness: Array, solid: Array) -> Array:
    """1 where non-skin reaches in unbroken from outside the mask. A mole or a birthmark is an island."""
    unlike = to_bytes(255 - 255 * likeness * solid)
    reached: Array = ~solid * np.uint8(255)
    for _ in range(len(solid) // 4):
        reached = cv2.min(cv2.dilate(reached, _NEIGHBOURS), unlike)
    return reached * np.float32(1 / 255)


@dataclass(frozen=True)
class Joint:
    """How a rendered face meets its surroundings. Every field is on the coarse grid."""

    skin: Array
    """The face's log colour, carried on past the mesh."""
    own: Array
    """Where the mesh's own texture, not ``skin``, shows."""
    onward: Array
    """Where skin runs on past the mesh."""
    hair: Array
    """Where hair or a hat hangs over the mesh."""
    bend: Array
    """Log colour to add to the face, so that it meets the neck and ears."""
    dimming: Array
    """A factor for what is drawn inwards, where that is a wall and the picture had dark hair."""

    @classmethod
    def between(
        cls, face: Array, covered: Array, around: Array, real: Array, solid: Array, unit: float, brow: float
    ) -> "Joint":
        """``face``, ``around`` and ``real`` are log colours. ``unit`` is the face's size, ``brow`` a row."""

        def blurred(values: Array, share: float) -> Array:
            return warp.blurred(values, max(share * unit, 0.3))

        core = cv2.erode(covered, _NEIGHBOURS)
        skin = blurred(spread(face, (core > 0.99).astype(np.float32)), 0.03)
        skin_around = skin_likeness(around, skin)
        beyond = skin_around * ~solid
        bend = blurred((around - skin) * in_colour(beyond), 0.07) / in_colour(blurred(beyond, 0.07) + 0.04)

        # Above the brows, skin runs as far as the real hairline. Elsewhere it runs on where skin is outside.
        rows = np.arange(len(solid), dtype=np.float32)[:, None]
        above = smoothstep((brow - rows) / (0.1 * unit) - 0.15)
        hair = _reaching_in(skin_likeness(blurred(real, 0.01), skin), solid)
        from_edge = smoothstep(cv2.distanceTransform(solid.astype(np.uint8), cv2.DIST_L2, 5) / (0.06 * unit))
        near = np.minimum(2.5 * blurred(covered, 0.04), 1)
        cheeks = smoothstep((brow - rows) / (0.2 * unit) + 3)  # but not under the chin, which would lose its line
        onward = blurred(from_edge * np.maximum(above, skin_around * near * cheeks) * (1 - hair), 0.022)
        temples = smoothstep((brow - rows) / (0.15 * unit) + 1.6)  # lower down, what is dark is a beard or a jawline
        dimming = np.exp(blurred(np.minimum(brightness(real - around), 0) * hair * solid * temples, 0.01))
        return cls(
            skin,
            smoothstep(blurred(core, 0.012) * 1.3 - 0.1),
            onward,
            blurred(above * hair * (1 - skin_around), 0.02),
            bend,
            dimming,
        )
