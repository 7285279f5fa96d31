"""The img2img request's keys and ranges, so that a mistake is named here and not answered with a 500."""

import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

CONTROL_MODES = ("Balanced", "My prompt is more important", "ControlNet is more important")
_OTHER_INPUT = re.compile(
    "tile|inpaint|blur|canny|depth|normal|scribble|sketch|line|mlsd|edge|hed|seg|shuffle|ip2p|ip.?adapter|color|"
    "bright|illumin|qr|style|instant|photomaker|pulid"
)


def is_for_other_input(model: str) -> bool:
    """Whether a ControlNet model's name says that it reads something else than an OpenPose map."""
    name = model.lower()
    return "densepose" in name or "animal" in name or ("pose" not in name and bool(_OTHER_INPUT.search(name)))


class Img2Img(BaseModel):
    """Defaults are the server's own. Keys that only a fork knows pass through."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True)

    prompt: str = ""
    negative_prompt: str = ""
    styles: list[str] = []
    seed: int = -1
    subseed: int = -1
    subseed_strength: float = Field(default=0, ge=0, le=1)
    seed_resize_from_h: int = -1
    seed_resize_from_w: int = -1
    sampler_name: str = "Euler"
    scheduler: str = "Automatic"
    steps: int = Field(default=50, ge=1, le=150)
    cfg_scale: float = Field(default=7, ge=0, le=30)
    image_cfg_scale: float | None = None
    denoising_strength: float = Field(default=0.75, ge=0.15, le=1)  # below, a result cannot be told from a failed job
    initial_noise_multiplier: float = Field(default=1, gt=0, le=1.5)
    width: int = Field(default=512, ge=64, le=2048, multiple_of=8)
    height: int = Field(default=512, ge=64, le=2048, multiple_of=8)
    mask_blur: int = Field(default=4, ge=0, le=64)
    mask_round: bool = True
    inpaint_full_res_padding: int | None = Field(default=None, ge=0, le=4096)
    inpainting_fill: int = Field(default=0, ge=0, le=3)
    restore_faces: bool = False
    tiling: bool = False
    eta: float | None = None
    s_min_uncond: float | None = None
    s_churn: float | None = None
    s_tmax: float | None = None
    s_tmin: float | None = None
    s_noise: float | None = None
    disable_extra_networks: bool = False
    refiner_checkpoint: str | None = None
    refiner_switch_at: float | None = Field(default=None, ge=0, lt=1)
    override_settings: dict[str, Any] = {}
    alwayson_scripts: dict[str, Any] = {}
    # Set by webui-anon whatever a payload says; see methods/inpaint/payload.py.
    batch_size: Any = None
    n_iter: Any = None
    inpaint_full_res: Any = None
    inpainting_mask_invert: Any = None
    resize_mode: Any = None
    save_images: Any = None
    send_images: Any = None
    override_settings_restore_afterwards: Any = None


class ControlUnit(BaseModel):
    """The fields of a ControlNet unit that the extension and Forge both read."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)

    module: str = "none"
    model: str = "None"
    weight: float = Field(default=1, ge=0, le=2)
    guidance_start: float = Field(default=0, ge=0, le=1)
    guidance_end: float = Field(default=1, ge=0, le=1)
    control_mode: Literal["Balanced", "My prompt is more important", "ControlNet is more important"] = "Balanced"
    pixel_perfect: bool = False
    processor_res: int | None = None
    threshold_a: float | None = None
    threshold_b: float | None = None
    union_control_type: str | None = None
    is_pose: bool = Field(default=False, exclude=True)
    any_pose_model: bool = Field(default=False, exclude=True)
    """Whether any pose model of the checkpoint's family will do, if the server lacks ``model``."""

    @property
    def is_drawn(self) -> bool:
        """Whether the unit gets a pose map that we draw, in place of a preprocessor's."""
        return self.is_pose and self.module.lower() == "none"
