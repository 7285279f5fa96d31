"""What leaves this machine for one face: an upright crop, its mask and a pose map."""

import base64
import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import Face
from webui_anon.core.geometry import (
    bounds,
    centre,
    corners,
    extent,
    fill_polygon,
    invert,
    longer_side,
    resample,
    rotation,
    scale_of,
    transform,
    window,
)
from webui_anon.core.landmarks import Landmarks
from webui_anon.core.mask import Mask
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.methods.inpaint.pose_map import pose_map

_BLUR_REACH = 2.5  # a WebUI cuts its mask blur off at this many sigmas


def _png(image: Array) -> str:
    encoded = cv2.imencode(".png", image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1]
    return base64.b64encode(encoded.tobytes()).decode()


def softened(mask: Mask, face: Face, recipe: Recipe) -> Mask:
    """The mask through which a result is pasted: the payload's mask blur, outwards only."""
    return replace(mask, feather_px=min(_BLUR_REACH * recipe.mask_blur_px, 0.25 * longer_side(face.box)))


def crop_view(mask: Mask, face: Face, recipe: Recipe) -> Array:
    """The map from the upload to the frame: the WebUI's "only masked" region, about the face's own axes."""
    roll_rad = face.landmarks.roll_rad if face.landmarks else face.roll_rad
    turn = rotation(roll_rad)
    upright = bounds(mask.polygon @ turn)
    padding = recipe.padding_px + recipe.padding_coefficient * longer_side(face.box)
    width, height = extent(upright) + 2 * (softened(mask, face, recipe).feather_px + 1 + padding)
    return window(turn @ centre(upright), max(width, height * recipe.size[0] / recipe.size[1]), roll_rad, recipe.size)


def crop_box(mask: Mask, face: Face, recipe: Recipe) -> Array:
    """The part of the frame that an upload is cut from."""
    return bounds(transform(crop_view(mask, face, recipe), corners(np.array([0, 0, *recipe.size]))))


@dataclass(frozen=True, eq=False)
class Upload:
    image: Image
    repaint: Array
    """uint8, 0 or 255."""
    shown: Landmarks
    """The mesh of the face in ``image``."""
    view: Array
    mask: Mask
    reference: Image | None = None
    """A synthetic face for a reference unit to hold on to."""

    @classmethod
    def cut(cls, canvas: Image, mask: Mask, face: Face, shown: Landmarks, recipe: Recipe) -> "Upload":
        """``shown`` is the mesh of the face that ``canvas`` shows."""
        view, soft = crop_view(mask, face, recipe), softened(mask, face, recipe)
        outside = cv2.distanceTransform(~fill_polygon(transform(invert(view), mask.polygon), recipe.size[::-1]), 2, 5)
        repaint = (outside <= (soft.feather_px + 1) / scale_of(view)).astype(np.uint8) * 255
        image = resample(canvas, view, recipe.size, interpolation=cv2.INTER_CUBIC)
        return cls(image, repaint, shown.moved(invert(view)), view, soft)

    @cached_property
    def pose(self) -> Image:
        return pose_map(self.shown, (self.image.shape[1], self.image.shape[0]))

    def patch(self, result: Image) -> Image:
        """A result in the pixels of the mask's region."""
        return self.mask.cut_from(result, self.view)

    @cached_property
    def _encoded(self) -> tuple[str, str, str]:
        return _png(self.image), _png(self.repaint), _png(self.pose)

    def request(self, recipe: Recipe, face_seed: int, attempt: int) -> dict[str, Any]:
        image, mask, pose = self._encoded
        digest = hashlib.blake2b(f"{recipe.seed} {face_seed} {attempt}".encode(), digest_size=8).digest()
        request = recipe.fields | {"init_images": [image], "mask": mask, "seed": int.from_bytes(digest[:4]) >> 1}
        if request.get("subseed", -1) == -1:
            request["subseed"] = int.from_bytes(digest[4:]) >> 1
        units = []
        for unit in recipe.units:
            fields = unit.model_dump(exclude_none=True)
            fields |= {"enabled": True, "save_detected_map": True, "resize_mode": "Just Resize"}
            if unit.is_pose:
                fields |= {"image": pose, "module": unit.module if unit.module.lower() == "none" else "none"}
            elif unit.module.startswith("reference") and self.reference is not None:
                fields["image"] = _png(self.reference)
            units.append(fields)
        return request | ({"alwayson_scripts": {"controlnet": {"args": units}}} if units else {})
