"""Find the result in a reply, or say why there is none. A WebUI answers 200 to many requests that failed."""

import base64
import io
import json
from typing import Any

import cv2
import numpy as np
import PIL.Image

from webui_anon.core.arrays import Array, Image
from webui_anon.core.errors import WebUIError
from webui_anon.methods.inpaint.checkpoints import names_of
from webui_anon.methods.inpaint.preflight import Plan
from webui_anon.methods.inpaint.upload import Upload

# Mean change in grey levels. A face that only went through the autoencoder changes by up to 3.7.
_LEAST_CHANGE = 4.5
_MOST_CHANGE_OUTSIDE = 15
_MAX_SIDE_PX = 4096


def checked_result(reply: Any, progress: Any, upload: Upload, plan: Plan) -> Image:
    """The repainted crop. Raises WebUIError, whose ``retry`` is set where chance, not set-up, was to blame."""
    try:
        info = json.loads(reply["info"])
        _check_not_interrupted(info, progress)
        if not reply["images"]:
            raise WebUIError("the reply holds no picture, as after an interrupt", retry=True)
        _check_settings(info, plan)
        result, *others = (_decoded(text) for text in reply["images"][info.get("index_of_first_image", 0) :][:8])
        _check_controlnet(info, others, upload, plan)
    except (KeyError, TypeError, ValueError, AttributeError, OSError, PIL.Image.DecompressionBombError) as error:
        raise WebUIError(f"the reply is malformed ({type(error).__name__})") from None
    _check_pixels(result, upload, plan.recipe.fields["denoising_strength"], plan.recipe.fields["mask_blur"])
    return result


def ignored_keys(reply: Any, plan: Plan) -> list[str]:
    """The payload's keys that this server does not know. Its reply echoes all the others."""
    echo = reply.get("parameters")
    return sorted(plan.recipe.fields.keys() - echo.keys()) if isinstance(echo, dict) and echo else []


def _decoded(text: str) -> Image:
    content = base64.b64decode(text.rpartition(",")[2])
    with PIL.Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP")) as picture:
        if max(picture.size) > _MAX_SIDE_PX:
            raise WebUIError(f"the reply holds a picture of {picture.width}x{picture.height}")
        return np.asarray(picture.convert("RGB"))


def _check_not_interrupted(info: dict[str, Any], progress: Any) -> None:
    state = (progress or {}).get("state", {})
    if (state.get("interrupted") or state.get("skipped")) and state.get("job_timestamp") == info.get("job_timestamp"):
        raise WebUIError("the job was interrupted or skipped on the server", retry=True)


def _is_version(info: dict[str, Any], *starts: str) -> bool:
    """Forge's version starts with f2, reForge's and early Forge's with f1 and f0, and Forge Neo's with neo."""
    return str(info.get("version")).startswith(starts)


def _check_settings(info: dict[str, Any], plan: Plan) -> None:
    fields, extras = plan.recipe.fields, info.get("extra_generation_params") or {}
    if plan.checkpoint and not {info.get("sd_model_name"), info.get("sd_model_hash")} & names_of(plan.checkpoint):
        raise WebUIError(f"the server used the checkpoint '{info.get('sd_model_name')}', not '{plan.checkpoints[0]}'")
    if info["sampler_name"] != fields["sampler_name"]:
        raise WebUIError(f"the server used the sampler '{info['sampler_name']}', not '{fields['sampler_name']}'")
    schedule = fields.get("scheduler", "Automatic")
    # Timestep samplers such as DDIM report no schedule, nor do the samplers that forks of Forge add.
    silent = fields["sampler_name"].startswith(("DDIM", "PLMS", "UniPC")) or _is_version(info, "f0", "f1", "neo")
    if schedule not in ("Automatic", "default", extras.get("Schedule type", schedule if silent else None)):
        raise WebUIError(f"the server did not use the schedule '{schedule}'")
    if plan.recipe.server_blends and "Inpaint area" not in extras:
        raise WebUIError("the server found no mask, and redrew the whole picture")
    if "Mask mode" in extras:
        raise WebUIError("the server inverted the mask, so the face was kept")
    if fields.get("refiner_checkpoint") and "Refiner" not in extras:
        raise WebUIError("the refiner never took over; lower --refiner-switch-at")


def _check_controlnet(info: dict[str, Any], maps: list[Image], upload: Upload, plan: Plan) -> None:
    if plan.builtin_controlnet and not _is_version(info, "f2", "neo"):
        return  # reForge's replies hold no control picture
    units, extras = plan.recipe.units, info.get("extra_generation_params") or {}
    if any(f"ControlNet {index}" not in extras for index in range(len(units))):
        raise WebUIError("the server ignored a ControlNet unit")
    # A failed unit is still reported, and may be followed by the map of an earlier request.
    # A server that blends also crops the map.
    has_pose = any(unit.is_drawn for unit in units) and not plan.recipe.server_blends
    if len(maps) < len(units) or (has_pose and not any(_same_drawing(each, upload.pose) for each in maps)):
        raise WebUIError("ControlNet did not run; the server's console says why (a model of another family?)")


def _same_drawing(returned: Image, sent: Image) -> bool:
    """Allows for JPEG, and for a map that comes back at another size."""
    returned = cv2.resize(returned, sent.shape[1::-1], interpolation=cv2.INTER_AREA)
    a, b = (cv2.GaussianBlur(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), (5, 5), 0) for each in (returned, sent))
    return bool(cv2.norm(a, b) <= 0.3 * cv2.norm(b))


def _mean(values: Array, where: Array) -> float:
    return float(np.mean(cv2.mean(values, where)[:3]))


def _check_pixels(result: Image, upload: Upload, denoise: float, blur_px: int) -> None:
    if result.shape != upload.image.shape:
        raise WebUIError(f"the result is {result.shape[1]}x{result.shape[0]}, not the size that was sent")
    core = cv2.erode(upload.repaint, np.ones((9, 9), np.uint8))
    away = cv2.distanceTransform(~upload.repaint, cv2.DIST_L2, 3) > 16 + 3 * blur_px
    change = cv2.absdiff(result, upload.image)
    if _mean(change, away.view(np.uint8)) > _MOST_CHANGE_OUTSIDE:
        raise WebUIError("the server repainted the picture outside the mask")
    if _mean(result, core) < min(4, _mean(upload.image, core) / 2):
        raise WebUIError("the face came back black, as after NaNs; try the server's --no-half-vae", retry=True)
    # A dark or flat face, or a gentle denoise, changes by less even when all goes well.
    contrast = float(cv2.meanStdDev(upload.image, mask=core)[1].mean())
    if _mean(change, core) < min(_LEAST_CHANGE, 10 * denoise, 1 + 0.3 * contrast):
        raise WebUIError("the face came back unchanged", retry=True)
