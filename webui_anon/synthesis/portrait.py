"""A picture of nobody: a surrogate on a drawn head, made from the shipped statistics alone."""

import cv2
import numpy as np

from webui_anon.core.arrays import Image
from webui_anon.core.colour import brightness, from_log, to_bytes
from webui_anon.core.faces import Face
from webui_anon.core.geometry import bounds, grown, hull_of
from webui_anon.core.landmarks import Landmarks, Part
from webui_anon.core.mask import Mask
from webui_anon.synthesis.lighting import plain_light, skin_colour
from webui_anon.synthesis.render import shipped_renderer

_SIDE_PX, _FACE_PX = 448, 170
_YAW_RAD = 0.25  # a turned head shows whether a server holds the pose
_WALL, _HAIR, _SHIRT, _SKIN = (168, 176, 184), (62, 44, 34), (58, 84, 122), (204, 156, 132)
_TEETH = (214, 204, 194)


def _mean_mesh() -> Landmarks:
    rotation = cv2.Rodrigues(np.array([0, _YAW_RAD, 0]))[0]
    skin = Landmarks(shipped_renderer().template.shape @ rotation.T * _FACE_PX + [_SIDE_PX / 2, _SIDE_PX / 2, 0])
    irises = np.repeat([skin.at(Part.RIGHT_EYE), skin.at(Part.LEFT_EYE)], 5, 0)
    hairline = skin[Part.CROWN] - [0, 0.08 * _FACE_PX, 0]
    return Landmarks(np.vstack([skin.points, irises, hairline]).astype(np.float32))


def synthetic_portrait() -> tuple[Image, Face]:
    renderer, mesh, light = shipped_renderer(), _mean_mesh(), plain_light(_SKIN)
    head = hull_of(np.vstack([mesh.skin, mesh[Part.HAIRLINE]])[:, :2])
    x, y = mesh.at(Part.LEFT_EAR, Part.RIGHT_EAR)[:2].astype(int).tolist()
    picture = np.full((_SIDE_PX, _SIDE_PX, 3), _WALL, np.uint8)
    cv2.ellipse(picture, (x, y - 22), (104, 122), 0, 0, 360, _HAIR, -1)
    cv2.ellipse(picture, (x, _SIDE_PX + 10), (200, 110), 0, 0, 360, _SHIRT, -1)
    cv2.ellipse(picture, (x, y + 80), (54, 78), 0, 0, 360, to_bytes(from_log(skin_colour(light) - 0.2)).tolist(), -1)
    cv2.fillConvexPoly(picture, head.astype(np.int32), _SKIN)
    cv2.fillConvexPoly(picture, hull_of(mesh[Part.LIPS_OUTER][:, :2]).astype(np.int32), _TEETH)  # the renderer reads it
    picture = np.asarray(cv2.GaussianBlur(picture, (0, 0), 1.5))

    own_shape = renderer.appearance.identity_of(renderer.template.shape, mesh)
    surrogate = renderer.appearance.draw(1, "adult", "female", own_shape, float(brightness(skin_colour(light))))
    mask = Mask(grown(head, 1), 4, picture.shape)
    patch = renderer(picture, picture, mesh, light, mask, surrogate)
    picture[mask.region] = cv2.blendLinear(patch, picture[mask.region], mask.alpha, 1 - mask.alpha)
    shown = renderer.reshaped(mesh, surrogate)
    return picture, Face(bounds(shown.skin), 1, landmarks=shown, light=light)
