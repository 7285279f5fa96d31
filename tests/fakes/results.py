"""Wrong results that a WebUI could return: pictures that are no face, and meshes of another pose or expression."""

import cv2
import numpy as np

from tests.pictures import picture
from webui_anon.core.landmarks import Landmarks, Part


def _noise(cell_px):
    def paint(image, seed):
        cells = np.random.default_rng(seed).integers(0, 256, (len(image) // cell_px, image.shape[1] // cell_px, 3))
        return cv2.resize(cells.astype(np.uint8), image.shape[1::-1])

    return paint


NO_FACE = {
    "fine noise": _noise(1),
    "coarse noise": _noise(8),
    "blobs": _noise(32),
    "noise over the face": lambda image, seed: cv2.addWeighted(image, 0.5, _noise(8)(image, seed), 0.5, 0),
    "flat": lambda image, _: np.full_like(image, (205, 160, 140)),
    "bricks": lambda image, _: cv2.resize(picture("brick"), image.shape[1::-1]),
    "a cup": lambda image, _: cv2.resize(picture("coffee"), image.shape[1::-1]),
}


def turned(mesh, degrees):
    """About the head's own vertical axis, towards the camera and past it."""
    turn = cv2.Rodrigues(mesh.axes[1].astype(float) * np.radians(degrees) * -np.sign(mesh.pose.yaw))[0]
    middle = mesh.at(Part.LEFT_EAR, Part.RIGHT_EAR)
    return Landmarks(((mesh.points - middle) @ turn.T + middle).astype(np.float32))


def with_eyes_shut(mesh):
    points = mesh.points.copy()
    for eye in (Part.LEFT_EYE, Part.RIGHT_EYE):
        points[eye.indices[9:]] = points[eye.indices[7:0:-1]]
    return Landmarks(points)


def with_mouth_open(mesh):
    points, down = mesh.points.copy(), mesh.axes[1]
    below = (points - mesh.at(Part.UPPER_LIP_INNER, Part.LOWER_LIP_INNER)) @ down > 0
    below[Part.LIPS_INNER.indices] = np.isin(np.arange(20), range(1, 10))
    across = np.abs((points - mesh.at(Part.LOWER_LIP_INNER)) @ mesh.axes[0]) / mesh.size
    points += (below * 0.16 * mesh.size * np.exp(-((across / 0.16) ** 2)))[:, None] * down
    return Landmarks(points.astype(np.float32))
