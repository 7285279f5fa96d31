"""Draw a head as an OpenPose map, which is what ControlNet's OpenPose models read."""

import math

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.landmarks import Landmarks, Part

_JOINT_COLOURS = {
    "nose": (255, 0, 0),
    "right eye": (170, 0, 255),
    "left eye": (255, 0, 255),
    "right ear": (255, 0, 170),
    "left ear": (255, 0, 85),
}
_LIMB_COLOURS = {
    ("nose", "right eye"): (51, 0, 153),
    ("right eye", "right ear"): (102, 0, 153),
    ("nose", "left eye"): (153, 0, 153),
    ("left eye", "left ear"): (153, 0, 102),
}
_EAR_HIDDEN_DEG = 30


def draw_openpose(joints: dict[str, Array], face_points: Array, size: tuple[int, int]) -> Image:
    """Sizes are fixed pixels and nothing is anti-aliased, as in the pictures that the models were trained on."""
    canvas = np.zeros((size[1], size[0], 3), np.uint8)
    for (start, end), colour in _LIMB_COLOURS.items():
        if start in joints and end in joints:
            x, y = (joints[start][:2] + joints[end][:2]) / 2
            dx, dy = joints[start][:2] - joints[end][:2]
            axes, angle = (int(math.hypot(dx, dy) / 2), 4), int(math.degrees(math.atan2(dy, dx)))
            cv2.fillConvexPoly(canvas, np.asarray(cv2.ellipse2Poly((int(x), int(y)), axes, angle, 0, 360, 1)), colour)
    for name, colour in _JOINT_COLOURS.items():
        if name in joints:
            cv2.circle(canvas, (int(joints[name][0]), int(joints[name][1])), 4, colour, -1)
    for point in face_points:
        cv2.circle(canvas, (int(point[0]), int(point[1])), 3, (255, 255, 255), -1)
    return canvas


def pose_map(landmarks: Landmarks, size: tuple[int, int]) -> Image:
    """The 68 face points, the pupils and the head's joints, for landmarks in the map's own pixels."""
    joints = {
        "nose": landmarks.at(Part.NOSE_TIP),
        "right eye": landmarks.at(Part.RIGHT_EYE),
        "left eye": landmarks.at(Part.LEFT_EYE),
    }
    yaw = landmarks.pose.yaw
    if yaw < _EAR_HIDDEN_DEG:
        joints["right ear"] = landmarks.at(Part.RIGHT_EAR)
    if yaw > -_EAR_HIDDEN_DEG:
        joints["left ear"] = landmarks.at(Part.LEFT_EAR)
    points = np.vstack([landmarks[part] for part in (Part.SIXTY_EIGHT, Part.RIGHT_PUPIL, Part.LEFT_PUPIL)])
    return draw_openpose(joints, points, size)
