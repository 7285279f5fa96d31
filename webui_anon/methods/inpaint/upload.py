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
    grown,
    invert,
    longer_side,
    origin,
    region_around,
    resample,
    rotation_matrix,
    scale_of,
    transform,
    window,
)
from webui_anon.core.landmarks import Landmarks
from webui_anon.core.mask import Mask
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.methods.inpaint.pose_map import pose_map
from webui_anon.methods.inpaint.prompt import PROMPTS, UNDESCRIBED, Description, filled

_BLUR_REACH = 2.5  # a WebUI cuts its mask blur off at this many sigmas


def _png(image: Array) -> str:
    encoded = cv2.imencode(".png", image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1]
    return base64.b64encode(encoded.tobytes()).decode()


def _padding(face: Face, recipe: Recipe) -> int:
    return round(recipe.padding_px + recipe.padding_coefficient * longer_side(face.box))


def softened(mask: Mask, face: Face, recipe: Recipe) -> Mask:
    """The mask through which a result is pasted: the payload's mask blur, outwards only."""
    reach = _BLUR_REACH * recipe.mask_blur_px
    if recipe.server_blends:  # the soft edge is in the result already
        return replace(mask, polygon=grown(mask.polygon, reach + 1), feather_px=0)
    return replace(mask, feather_px=min(reach, 0.25 * longer_side(face.box)))


def crop_view(mask: Mask, face: Face, recipe: Recipe) -> tuple[Array, tuple[int, int]]:
    """The map from the upload to the frame, and the upload's size.

    That is the WebUI's "only masked" region about the face's own axes or, if the server is to find that region
    itself, a plain part of the frame that is sure to hold it.
    """
    soft, aspect = softened(mask, face, recipe), recipe.size[0] / recipe.size[1]
    if recipe.server_blends:
        box = bounds(soft.polygon)
        width, height = extent(box) + 2 * _padding(face, recipe)
        # At the frame's edge, the server adds it all on one side.
        short = np.maximum([height * aspect - width, width / aspect - height], 0)
        region = region_around(box + np.concatenate([-short, short]), _padding(face, recipe) + 1, mask.frame_shape)
        return np.column_stack([np.eye(2), origin(region)]), (
            region[1].stop - region[1].start,
            region[0].stop - region[0].start,
        )
    roll_rad = face.landmarks.roll_rad if face.landmarks else face.roll_rad
    rotation = rotation_matrix(roll_rad)
    upright = bounds(mask.polygon @ rotation)
    width, height = extent(upright) + 2 * (soft.feather_px + 1 + _padding(face, recipe))
    return window(rotation @ centre(upright), max(width, height * aspect), roll_rad, recipe.size), recipe.size


def crop_box(mask: Mask, face: Face, recipe: Recipe) -> Array:
    """The part of the frame that an upload is cut from."""
    view, size = crop_view(mask, face, recipe)
    return bounds(transform(view, corners(np.array([0, 0, *size]))))


@dataclass(frozen=True, eq=False)
class Upload:
    image: Image
    repaint: Array
    """uint8, 0 or 255."""
    shown: Landmarks
    """The mesh of the face in ``image``."""
    view: Array
    mask: Mask
    padding_px: int
    reference: Image | None = None
    """A synthetic face for a reference unit to hold on to."""
    description: Description = UNDESCRIBED

    @classmethod
    def cut(cls, canvas: Image, mask: Mask, face: Face, shown: Landmarks, recipe: Recipe) -> "Upload":
        """``shown`` is the mesh of the face that ``canvas`` shows."""
        (view, size), soft = crop_view(mask, face, recipe), softened(mask, face, recipe)
        repaint = fill_polygon(transform(invert(view), mask.polygon), size[::-1])
        if not recipe.server_blends:
            outside = cv2.distanceTransform(~repaint, cv2.DIST_L2, 5)
            repaint = (outside <= (soft.feather_px + 1) / scale_of(view)).astype(np.uint8) * 255
        image = resample(canvas, view, size, interpolation=cv2.INTER_CUBIC)
        return cls(image, repaint, shown.moved(invert(view)), view, soft, _padding(face, recipe))

    @cached_property
    def pose(self) -> Image:
        return pose_map(self.shown.named, (self.image.shape[1], self.image.shape[0]))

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
        request |= {key: filled(recipe.fields[key], self.description) for key in PROMPTS if key in request}
        if request.get("subseed", -1) == -1:
            request["subseed"] = int.from_bytes(digest[4:]) >> 1
        if recipe.server_blends:
            request["inpaint_full_res_padding"] = self.padding_px
        units = []
        for unit in recipe.units:
            fields = unit.model_dump(exclude_none=True)
            fields |= {"enabled": True, "save_detected_map": True, "resize_mode": "Just Resize"}
            if unit.is_drawn:
                fields["image"] = pose
            elif unit.module.startswith("reference") and self.reference is not None:
                fields["image"] = _png(self.reference)
            units.append(fields)
        return request | ({"alwayson_scripts": {"controlnet": {"args": units}}} if units else {})
