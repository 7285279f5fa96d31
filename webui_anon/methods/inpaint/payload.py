"""From a payload file and the user's flags to one checked recipe. Nothing here talks to a server."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from webui_anon.core.errors import ConfigError
from webui_anon.settings.img2img import CONTROL_MODES, ControlUnit, Img2Img, is_for_other_input
from webui_anon.settings.json_file import read_json
from webui_anon.settings.model import DEFAULT_PAYLOAD, Settings, explain, nearest

_PACKAGE = Path(__file__).resolve().parents[2]
PRESETS = _PACKAGE / "payloads" if (_PACKAGE / "payloads").is_dir() else _PACKAGE.parent / "payloads"
"""Inside the package once installed, beside it in a checkout."""

CHECKPOINT = "sd_model_checkpoint"
FIXED: dict[str, Any] = {
    "batch_size": 1,
    "n_iter": 1,
    "inpainting_mask_invert": 0,
    "resize_mode": 0,
    "save_images": False,
    "send_images": True,
    "override_settings_restore_afterwards": True,
}
"""Sent whatever a payload says: one picture of the masked area is returned, nothing is saved, and overrides are
undone."""

_PAGE_KEYS = (
    *("init_images", "mask", "latent_mask", "firstpass_image", "include_init_images", "infotext", "force_task_id"),
    *("mask_mode", "seed_enable_extras", "script_name", "script_args", "comments"),
    *("do_not_save_samples", "do_not_save_grid", "mask_blur_x", "mask_blur_y", "sampler_index"),
)
_FLAG_KEYS = {
    "prompt": "prompt",
    "negative_prompt": "negative_prompt",
    "denoise": "denoising_strength",
    "steps": "steps",
    "cfg": "cfg_scale",
    "sampler": "sampler_name",
    "mask_blur": "mask_blur",
    "padding": "inpaint_full_res_padding",
    "checkpoint": f"override_settings.{CHECKPOINT}",
    "refiner": "refiner_checkpoint",
    "refiner_switch_at": "refiner_switch_at",
}
_POSE_UNIT = ControlUnit(
    model="openpose", control_mode="ControlNet is more important", is_pose=True, any_pose_model=True
)
_REFERENCE_UNIT = ControlUnit(module="reference_only", threshold_a=0.5)
_DEFAULT_PADDING_COEFFICIENT = 0.5
_DEFAULT_REFINER_SWITCH = 0.4
_LEAST_DENOISE_OF_A_REAL_FACE = 0.3


@dataclass(frozen=True)
class Recipe:
    fields: dict[str, Any]
    """The img2img keys that are the same for every face."""
    units: tuple[ControlUnit, ...]
    seed: int
    mask_blur_px: int
    padding_px: int
    padding_coefficient: float
    """Padding is the sum of both; one of them is 0."""
    notes: tuple[str, ...] = ()
    server_blends: bool = False
    controlnet_stops_at: float | None = None
    """The share of the steps after which one server drops ControlNet, if it does."""

    @property
    def size(self) -> tuple[int, int]:
        return self.fields["width"], self.fields["height"]


def read_payload(name: str) -> dict[str, Any]:
    """The file of that name or, if there is none, the preset."""
    path = next((path for path in (Path(name), PRESETS / name, PRESETS / f"{name}.json") if path.is_file()), None)
    if path is None:
        presets = ", ".join(sorted(preset.name for preset in PRESETS.glob("*.json")))
        raise ConfigError(f"There is no payload file or preset '{name}'. The presets are {presets}.")
    payload = read_json(path)
    if not isinstance(payload, dict):
        raise ConfigError(f"{path} must hold one JSON object, {{...}}, of img2img keys.")
    return payload


def load_recipe(settings: Settings) -> Recipe:
    name = settings.payload or DEFAULT_PAYLOAD
    payload = {key: value for key, value in read_payload(name).items() if value is not None}
    notes: list[str] = []
    if isinstance(payload.get("sampler_index"), str):  # the older name
        payload.setdefault("sampler_name", payload["sampler_index"])
    if "mask_blur_x" in payload:
        payload.setdefault("mask_blur", payload["mask_blur_x"])
    _apply_flags(payload, settings)
    left_out = [key for key in _PAGE_KEYS if payload.pop(key, None) not in (None, "", [], {})]
    if not payload.get("refiner_checkpoint") or str(payload["refiner_checkpoint"]).lower() == "none":
        if settings.refiner_switch_at is not None:
            raise ConfigError("--refiner-switch-at needs a refiner: add --refiner NAME.")
        payload = {key: value for key, value in payload.items() if not key.startswith("refiner_")}
    else:
        payload.setdefault("refiner_switch_at", _DEFAULT_REFINER_SWITCH)

    try:
        checked = Img2Img(**payload)
        units = _units(checked.alwayson_scripts, bool(settings.pose_model) or settings.controlnet, left_out)
        if settings.reference and not any(unit.module.startswith("reference") for unit in units):
            units += (_REFERENCE_UNIT,)
    except ValidationError as error:
        raise ConfigError(f"In {name} or the flags that change it:\n{explain(error)}") from None
    for key in checked.model_extra or ():
        if suggestion := nearest(key, [*Img2Img.model_fields, *_PAGE_KEYS], 0.8) or _flag_named(key):
            raise ConfigError(f"{name}: '{key}' is not an img2img key, and a server would ignore it.{suggestion}")
    if settings.init == "original" and checked.denoising_strength < _LEAST_DENOISE_OF_A_REAL_FACE:
        raise ConfigError(
            f"With --init original, a denoise below {_LEAST_DENOISE_OF_A_REAL_FACE} returns the real face."
        )

    if left_out:
        notes.append(f"Left out of {name}, as parts of the WebUI's page: {', '.join(left_out)}.")
    if overruled := [f"{key}={json.dumps(value)}" for key, value in FIXED.items() if payload.get(key, value) != value]:
        notes.append(f"Whatever {name} says, requests have {', '.join(overruled)}.")
    if not payload.get("inpaint_full_res", True):
        notes.append(f"{name} asks for the whole picture, but only a crop around each face is uploaded.")

    local = {"seed", "mask_blur", "inpaint_full_res_padding", "alwayson_scripts"}
    always = {"width", "height", "sampler_name", "denoising_strength", "restore_faces", "tiling"}
    fields = checked.model_dump(include=(checked.model_fields_set | always) - local, exclude_none=True)
    # By default the crop, the padding and the soft edge are made here, so the server must paint the upload as it is.
    server_blends = settings.blending == "server"
    fields |= FIXED | {"inpaint_full_res": server_blends, "mask_blur": checked.mask_blur if server_blends else 0}
    units = tuple(_pose_unit(unit, settings) if unit.is_pose else unit for unit in units)
    padding, coefficient = checked.inpaint_full_res_padding, settings.padding_coefficient
    if coefficient is not None or padding is None:
        padding, coefficient = 0, _DEFAULT_PADDING_COEFFICIENT if coefficient is None else coefficient
    return Recipe(
        fields, units, checked.seed, checked.mask_blur, padding, coefficient or 0, tuple(notes), server_blends
    )


def _pose_unit(unit: ControlUnit, settings: Settings) -> ControlUnit:
    preprocessor = unit.module if "openpose" in unit.module else "openpose_full"
    named = {"model": settings.pose_model, "any_pose_model": False} if settings.pose_model else {}
    return unit.model_copy(update={"module": "none" if settings.pose_map == "local" else preprocessor, **named})


def _classified(unit: ControlUnit) -> ControlUnit:
    """A unit without a preprocessor expects a ready control picture. Unless its model's name says which, it gets a pose
    map: the server would otherwise put the upload in its place."""
    module, model = unit.module.lower(), unit.model.lower()
    ready = module == "none" and model != "none" and not is_for_other_input(model)
    is_pose = ready or "openpose" in module + model
    generic = is_pose and ("openpose" in model or model == "none")
    return unit.model_copy(update={"is_pose": is_pose, "any_pose_model": generic})


def _flag_named(key: str) -> str:
    return f" Did you mean '{_FLAG_KEYS[key]}'?" if key in _FLAG_KEYS else ""


def _apply_flags(payload: dict[str, Any], settings: Settings) -> None:
    changes = {key: getattr(settings, name) for name, key in _FLAG_KEYS.items() if getattr(settings, name) is not None}
    if settings.size:
        sides = settings.size.lower().split("x")
        changes |= {"width": sides[0], "height": sides[-1]}
    changes |= settings.payload_keys
    if "sampler_name" in changes:
        payload.pop("scheduler", None)  # the payload's schedule belongs to the payload's sampler
    for dotted, value in changes.items():
        *parents, last = dotted.split(".")
        target: Any = payload
        try:
            for part in parents:
                target = target[int(part)] if isinstance(target, list) else target.setdefault(part, {})
            target[int(last) if isinstance(target, list) else last] = value
        except (AttributeError, IndexError, TypeError, ValueError):
            raise ConfigError(f"The payload has no place '{dotted}' to set.") from None


def _units(scripts: dict[str, Any], controlnet: bool | None, left_out: list[str]) -> tuple[ControlUnit, ...]:
    """The enabled ControlNet units, less any picture of their own. No other script acts through the API."""
    units = []
    for script, body in scripts.items():
        if script.lower() != "controlnet":
            left_out.append(f"script '{script}'")
            continue
        given = body.get("args") if isinstance(body, dict) else None
        if not isinstance(given, list) or not all(isinstance(unit, dict) for unit in given):
            raise ConfigError('The payload\'s ControlNet part must look like {"args": [{...}, ...]}.')
        for unit in given:
            if unit.get("enabled", True) and controlnet is not False:
                if unit.get("image") or unit.get("input_image"):
                    left_out.append("a ControlNet unit's own picture")
                fields = {key: value for key, value in unit.items() if value is not None}
                fields["control_mode"] = _control_mode(fields.get("control_mode", 0))
                units.append(_classified(ControlUnit(**fields)))
    if controlnet and not any(unit.is_pose for unit in units):
        units.insert(0, _POSE_UNIT)
    return tuple(units)


def _control_mode(mode: Any) -> Any:
    """Older payloads count the modes, and some spell them as the extension's enum."""
    spellings = {f"ControlMode.{name}": index for index, name in enumerate(("BALANCED", "PROMPT", "CONTROL"))}
    index = spellings.get(mode, mode) if isinstance(mode, str) else mode
    return CONTROL_MODES[int(index)] if index in (0, 1, 2) else mode
