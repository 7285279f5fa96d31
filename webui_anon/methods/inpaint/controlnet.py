"""ControlNet units in one server's spelling, with the pose model that fits the checkpoint."""

import re

from webui_anon.core.errors import ConfigError
from webui_anon.methods.inpaint.capabilities import Capabilities
from webui_anon.methods.inpaint.checkpoints import family_of, missing, without_hash
from webui_anon.methods.inpaint.client import Client
from webui_anon.settings.img2img import CONTROL_MODES, ControlUnit, is_for_other_input

_SKIP = "or run with --no-controlnet"
_UNION = re.compile("union|promax", re.IGNORECASE)
"""One model for many kinds of control picture, OpenPose among them."""
_REFORGE_MODES = dict(zip(CONTROL_MODES, ("Balanced", "Prefer Prompt", "Prefer ControlNet"), strict=True))


def resolved_units(
    client: Client, server: Capabilities, units: tuple[ControlUnit, ...], family: str, checkpoint: str
) -> tuple[ControlUnit, ...]:
    if server.controlnet == "absent":
        raise ConfigError(f"The server has no ControlNet. Install the sd-webui-controlnet extension, {_SKIP}.")
    if server.controlnet == "failed to load":
        raise ConfigError(
            f"The server's ControlNet is installed but did not load. Its console says why at start: mend that, {_SKIP}."
        )
    modules = client.call("/controlnet/module_list")["module_list"]
    most = (client.optional("/controlnet/settings") or {}).get("control_net_unit_count", 3)
    if len(units) > most:
        raise ConfigError(f"The payload has {len(units)} ControlNet units, and the server runs only {most}.")

    def resolved(unit: ControlUnit) -> ControlUnit:
        module = next((module for module in modules if module.lower() == unit.module.lower()), None)
        if module is None:
            raise missing("ControlNet preprocessor", unit.module, modules)
        if unit.any_pose_model:
            model = _pose_model_for(family, checkpoint, unit, server.control_models)
        else:
            model = _named_model(unit, server.control_models)
        changes = {"module": module, "model": model}
        if unit.is_pose and "openpose" not in model.lower():  # a model that is no union ignores this
            changes["union_control_type"] = "OpenPose"
        if server.is_reforge:
            changes["control_mode"] = _REFORGE_MODES[unit.control_mode]
        return unit.model_copy(update=changes)

    return tuple(map(resolved, units))


def _matching(unit: ControlUnit, models: list[str]) -> list[str]:
    """The model of exactly this name or, if there is none, those whose names hold it."""
    name = without_hash(unit.model).lower()
    exact = [model for model in models if without_hash(model).lower() == name]
    partial = [model for model in models if name in model.lower() and not (unit.is_pose and is_for_other_input(model))]
    return exact or partial


def _named_model(unit: ControlUnit, models: list[str]) -> str:
    if unit.model.lower() == "none":
        return "None"
    if matches := _matching(unit, models):
        return matches[0]
    kind = "pose model" if unit.is_pose else "ControlNet model"
    raise missing(kind, unit.model, models, f" Name one of them, {_SKIP}.")


def _pose_model_for(family: str, checkpoint: str, unit: ControlUnit, models: list[str]) -> str:
    def fits(model: str) -> bool:
        return (family_of(model) or ("sdxl" if _UNION.search(model) else "sd15")) == family

    poses = [model for model in models if "pose" in model.lower() and not is_for_other_input(model)]
    poses.sort(key=lambda model: "openpose" not in model.lower())
    if model := next(filter(fits, [*_matching(unit, poses), *poses, *filter(_UNION.search, models)]), None):
        return model
    raise ConfigError(
        f"The server has no OpenPose model for {family}, the family that '{checkpoint}' seems to be of "
        f"(--model-family overrules that). It has: {', '.join(models) or 'none'}. "
        f"Install one, name one with --pose-model, {_SKIP}."
    )
