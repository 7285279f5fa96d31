"""Landmarks behind names, so that no caller needs to know a model's point order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from webui_anon.core.arrays import Array

MESH_POINTS = 468
"""Points on the skin. Two irises follow them, each a centre and four points on its rim, and then the hairline."""
_OWN_POINTS = 489


class Part(Enum):
    """A named point or line of the face mesh. Eye and lip rings start at a corner and run along the lower edge."""

    RIGHT_EYE_OUTER = (33,)
    RIGHT_EYE_INNER = (133,)
    LEFT_EYE_OUTER = (263,)
    LEFT_EYE_INNER = (362,)
    RIGHT_LID_UPPER = (159,)
    RIGHT_LID_LOWER = (145,)
    LEFT_LID_UPPER = (386,)
    LEFT_LID_LOWER = (374,)
    RIGHT_PUPIL = (468,)
    LEFT_PUPIL = (473,)
    NOSE_TIP = (4,)
    NOSE_BRIDGE = (168,)
    MOUTH_RIGHT = (61,)
    MOUTH_LEFT = (291,)
    UPPER_LIP_INNER = (13,)
    LOWER_LIP_INNER = (14,)
    CHIN = (152,)
    FOREHEAD = (10,)
    RIGHT_EAR = (234,)
    LEFT_EAR = (454,)
    RIGHT_SIDE = (33, 234, 127)
    LEFT_SIDE = (263, 454, 356)
    RIGHT_IRIS = (468, 469, 470, 471, 472)
    LEFT_IRIS = (473, 474, 475, 476, 477)
    RIGHT_EYE = (33, 7, 163, 144, 145, 153, 154, 155, 133, 173, 157, 158, 159, 160, 161, 246)
    LEFT_EYE = (263, 249, 390, 373, 374, 380, 381, 382, 362, 398, 384, 385, 386, 387, 388, 466)
    RIGHT_BROW = (70, 63, 105, 66, 107, 55, 65, 52, 53, 46)
    LEFT_BROW = (300, 293, 334, 296, 336, 285, 295, 282, 283, 276)
    LIPS_INNER = (78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308, 415, 310, 311, 312, 13, 82, 81, 80, 191)
    LIPS_OUTER = (61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291, 409, 270, 269, 267, 0, 37, 39, 40, 185)
    BARE_SKIN = (9, 151, 108, 337, 50, 280, 101, 330, 195)  # low forehead, cheeks and nose
    CROWN = (21, 54, 103, 67, 109, 10, 338, 297, 332, 284, 251)  # the mesh's upper edge
    LOWER_FACE = (195, 4, 234, 93, 132, 58, 172, 150, 176, 152, 400, 379, 397, 288, 361, 323, 454)
    HAIRLINE = tuple(range(478, 489))
    OUTLINE = (
        *(10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377),
        *(152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109),
    )
    SIXTY_EIGHT = (  # the classic 68: jaw, brows, nose, eyes, lips
        *(127, 234, 93, 132, 58, 136, 150, 176, 152, 400, 379, 365, 288, 361, 323, 454, 356),
        *(70, 63, 105, 66, 107, 336, 296, 334, 293, 300),
        *(168, 197, 5, 4, 75, 97, 2, 326, 305),
        *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
        *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),
    )

    @cached_property
    def indices(self) -> Array:
        return np.array(self.value)


class Pose(NamedTuple):
    """Head pose in degrees. Positive yaw faces the picture's left, pitch looks up, roll turns clockwise."""

    yaw: float
    pitch: float
    roll: float


@dataclass(frozen=True, eq=False)
class Landmarks:
    """A face mesh in frame pixels. ``points`` is (489, 3); z grows away from the camera.

    Another model's points may follow them in the same array, and so move, blend and smooth with the mesh.
    """

    points: Array

    def _indices(self, part: Part) -> Sequence[int]:
        return part.value

    def __getitem__(self, part: Part) -> Array:
        """A part's points, as (N, 3)."""
        return self.points.take(self._indices(part), 0)

    @property
    def named(self) -> "Landmarks":
        """The points that masks, pose maps and measures use: SPIGA's if they were fitted, or else the mesh's."""
        return WflwLandmarks(self.points[_OWN_POINTS:]) if len(self.points) > _OWN_POINTS else self

    def with_named(self, other: "Landmarks") -> Self:
        return replace(self, points=np.vstack([self.points[:_OWN_POINTS], other.points]))

    def at(self, *parts: Part) -> Array:
        """The (x, y, z) middle of one or more parts."""
        indices = [index for part in parts for index in self._indices(part)]
        chosen = self.points.take(indices, 0)
        return np.asarray(chosen[0] if len(indices) == 1 else np.add.reduce(chosen) / len(indices))

    @property
    def skin(self) -> Array:
        return self.points[:MESH_POINTS]

    @cached_property
    def axes(self) -> Array:
        """The head's unit axes as rows: towards its left, towards the chin, and into the head."""
        across = self.at(Part.LEFT_SIDE) - self.at(Part.RIGHT_SIDE)
        across = across / np.linalg.norm(across)
        down = self.at(Part.CHIN) - self.at(Part.FOREHEAD)
        down = down - across * (across @ down)
        down = down / np.linalg.norm(down)
        return np.array([across, down, across[[1, 2, 0]] * down[[2, 0, 1]] - across[[2, 0, 1]] * down[[1, 2, 0]]])

    @cached_property
    def size(self) -> float:
        """The mean of the head's width and height in pixels, whichever way it faces."""
        width = np.linalg.norm(self.at(Part.LEFT_EAR) - self.at(Part.RIGHT_EAR))
        return float(width + np.linalg.norm(self.at(Part.CHIN) - self.at(Part.FOREHEAD))) / 2

    @cached_property
    def roll_rad(self) -> float:
        """The head's roll. It is read from both axes, since in profile the line between the eyes is too short to
        trust."""
        across, down, _ = self.axes
        return math.atan2(across[1] - down[0], across[0] + down[1])

    @property
    def pose(self) -> Pose:
        across, down, inward = self.axes
        yaw, pitch = math.asin(min(max(-across[2], -1), 1)), -math.atan2(down[2], inward[2])
        return Pose(math.degrees(yaw), math.degrees(pitch), math.degrees(self.roll_rad))

    @property
    def five(self) -> Array:
        """Eye centres, nose tip and mouth corners as (5, 2): what recognizers align to."""
        eyes = (Part.RIGHT_EYE_OUTER, Part.RIGHT_EYE_INNER), (Part.LEFT_EYE_OUTER, Part.LEFT_EYE_INNER)
        named, groups = self.named, (*eyes, (Part.NOSE_TIP,), (Part.MOUTH_RIGHT,), (Part.MOUTH_LEFT,))
        return np.array([named.at(*group)[:2] for group in groups])

    def moved(self, matrix: Array) -> Self:
        """The same landmarks through a (2, 3) similarity map."""
        flat = self.points[:, :2] @ matrix[:, :2].T + matrix[:, 2]
        depth = self.points[:, 2] * math.hypot(matrix[0, 0], matrix[1, 0])
        return replace(self, points=np.column_stack([flat, depth]).astype(np.float32))

    def shifted(self, offset: Array) -> Self:
        return replace(self, points=self.points + np.array([offset[0], offset[1], 0], np.float32))


_WFLW: dict[Part, Sequence[int]] = {
    Part.RIGHT_EYE_OUTER: (60,),
    Part.RIGHT_EYE_INNER: (64,),
    Part.LEFT_EYE_OUTER: (72,),
    Part.LEFT_EYE_INNER: (68,),
    Part.RIGHT_LID_UPPER: (62,),
    Part.RIGHT_LID_LOWER: (66,),
    Part.LEFT_LID_UPPER: (70,),
    Part.LEFT_LID_LOWER: (74,),
    Part.RIGHT_PUPIL: (96,),
    Part.LEFT_PUPIL: (97,),
    Part.NOSE_TIP: (54,),
    Part.NOSE_BRIDGE: (51,),
    Part.MOUTH_RIGHT: (76,),
    Part.MOUTH_LEFT: (82,),
    Part.UPPER_LIP_INNER: (90,),
    Part.LOWER_LIP_INNER: (94,),
    Part.CHIN: (16,),
    Part.RIGHT_EAR: (2,),
    Part.LEFT_EAR: (30,),
    Part.RIGHT_EYE: range(60, 68),
    Part.LEFT_EYE: range(68, 76),
    Part.SIXTY_EIGHT: (
        *(*range(0, 33, 2), *range(33, 38), *range(42, 47), *range(51, 60)),
        *(60, 61, 63, 64, 65, 67, 68, 69, 71, 72, 73, 75, *range(76, 96)),
    ),
}
WFLW_POINTS = 98


class WflwLandmarks(Landmarks):
    """WFLW's 98 flat points, then an origin and the tips of the head's three axes. Only some parts exist."""

    @classmethod
    def of(cls, flat: Array, axes: Array) -> Self:
        points = np.column_stack([flat, np.zeros(WFLW_POINTS)])
        return cls(np.vstack([points, points.mean(0) + np.vstack([np.zeros(3), axes * flat.std()])]).astype(np.float32))

    def _indices(self, part: Part) -> Sequence[int]:
        return _WFLW[part]

    @property
    def skin(self) -> Array:
        return self.points[:WFLW_POINTS]

    @cached_property
    def axes(self) -> Array:
        u, _, vt = np.linalg.svd(self.points[WFLW_POINTS + 1 :] - self.points[WFLW_POINTS])
        return u @ vt  # smoothing bends them a little
