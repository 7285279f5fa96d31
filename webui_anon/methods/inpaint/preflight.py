"""Check a recipe against what the server has, and put it in that server's spelling.

A WebUI answers 200 to an unknown checkpoint, sampler or ControlNet model and quietly uses something else.
"""

import re
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath
from typing import Any

import requests

from webui_anon.core.errors import ConfigError, WebUIError
from webui_anon.methods.inpaint.client import Client, StatusError, UnreachableError
from webui_anon.methods.inpaint.payload import CHECKPOINT, Recipe
from webui_anon.settings.img2img import ControlUnit
from webui_anon.settings.model import nearest

_UNSUITABLE_OPTIONS = ("save_init_img", "control_net_detectmap_autosaving", "control_net_no_detectmap")
"""Off on a fresh server. On, they store uploads or hide the only sign that ControlNet ran."""
_SDXL = re.compile(r"xl(?![a-z])|sdxl|pony|illustrious|noob", re.IGNORECASE)
_OTHER_FAMILY = re.compile(r"flux|sd_?3|sd_?2\.?1|animal", re.IGNORECASE)
_SKIP = "or run with --no-controlnet"


@dataclass(frozen=True)
class Plan:
    """A recipe as one server wants it, and what its replies must then show."""

    recipe: Recipe
    checkpoint: dict[str, Any] | None = None
    """The server's entry for the checkpoint that was asked for, if one was."""
    checkpoints: tuple[str, ...] = ()
    """The titles of what will paint: the checkpoint, and any refiner."""
    builtin_controlnet: bool = False
    options_before: dict[str, Any] = field(default_factory=dict)
    """The server's values of the options that requests override."""


def preflight(client: Client, recipe: Recipe, family: str) -> Plan:
    """Raises ConfigError for what a user must fix, and WebUIError if the server is down."""
    try:
        return _plan(client, recipe, family)
    except UnreachableError as error:
        if isinstance(error.__cause__, requests.exceptions.SSLError):
            raise ConfigError(f"{error}. Check http or https, or name the certificate with --ca-bundle.") from None
        raise
    except StatusError as error:
        if error.status >= 500 or error.retry:
            raise
        raise ConfigError(_advice(client, error)) from None
    except (WebUIError, KeyError, TypeError, AttributeError) as error:
        cause = error if isinstance(error, WebUIError) else "its replies have another shape"
        raise ConfigError(f"{client.url} does not answer as an A1111 or Forge WebUI does: {cause}.") from None


def _advice(client: Client, error: StatusError) -> str:
    if error.status in (401, 403):
        return f"{client.url} refused us ({error}). Set WEBUI_AUTH=USER:PASSWORD to what the server's --api-auth has."
    if error.status == 404:
        return f"{client.url} has no API (404). Start the WebUI with --api, and check the address's port and path."
    return f"At {client.url}, {error}."


def _plan(client: Client, recipe: Recipe, family: str) -> Plan:
    options = client.call("/sdapi/v1/options")
    if client.optional("/sdapi/v1/version") is not None:
        raise ConfigError(f"{client.url} is SD.Next, whose inpainting differs. Use AUTOMATIC1111 or Forge.")
    fields, notes = dict(recipe.fields), list(recipe.notes)
    fields.pop("scheduler", None)
    fields |= _sampler(client, recipe.fields["sampler_name"], recipe.fields.get("scheduler", "Automatic"))

    overrides = dict(fields.pop("override_settings", {}))
    wanted, refiner = overrides.pop(CHECKPOINT, None), fields.get("refiner_checkpoint")
    for key in overrides.keys() - options.keys():
        raise ConfigError(f"The server has no option '{key}' to override.{nearest(key, options)}")
    overrides |= {key: False for key in _UNSUITABLE_OPTIONS if key in options}
    overrides = {key: value for key, value in overrides.items() if options[key] != value}
    before = {key: options[key] for key in overrides}

    listed = client.call("/sdapi/v1/sd-models") if wanted or refiner else []
    checkpoint = _checkpoint(str(wanted), listed, "checkpoint") if wanted else None
    if checkpoint:
        overrides[CHECKPOINT] = _stable_name(checkpoint)
    if refiner:
        refiner = _checkpoint(refiner, listed, "refiner")
        fields["refiner_checkpoint"] = _stable_name(refiner)
        if options.get("sd_checkpoints_limit") == 1:
            notes.append(
                "With a refiner this server loads two checkpoints per face. Set its sd_checkpoints_limit to 2."
            )
    if overrides:
        fields["override_settings"] = overrides

    loaded = checkpoint["title"] if checkpoint else str(options.get(CHECKPOINT) or "")
    if family == "auto":
        family = "sdxl" if _is_sdxl(loaded) else "sd15"
    units, builtin = _controlnet(client, recipe.units, family, loaded) if recipe.units else ((), False)
    titles = (loaded, refiner["title"]) if refiner else (loaded,)
    return Plan(replace(recipe, fields=fields, units=units, notes=tuple(notes)), checkpoint, titles, builtin, before)


def same_checkpoint(one: str, other: str) -> bool:
    """Of two titles: by their hashes if both have one yet, else by their files' names."""
    (name, _, digest), (other_name, _, other_digest) = one.partition(" ["), other.partition(" [")
    if digest and other_digest:
        return digest == other_digest
    return PureWindowsPath(name).name == PureWindowsPath(other_name).name


def _is_sdxl(name: str) -> bool:
    return bool(_SDXL.search(re.sub(r"XL", "xl_", name.split(" [")[0])))


def _missing(kind: str, name: str, names: list[str], advice: str = "") -> ConfigError:
    return ConfigError(f"The server has no {kind} '{name}'. It has: {', '.join(names) or 'none'}.{advice}")


def _sampler(client: Client, name: str, schedule: str) -> dict[str, str]:
    """Up to 1.8 a sampler's name holds its schedule; from 1.9 on they are two fields."""
    samplers, schedulers = client.call("/sdapi/v1/samplers"), client.optional("/sdapi/v1/schedulers")
    names = {alias.lower(): each["name"] for each in samplers for alias in (*(each["aliases"] or ()), each["name"])}
    listed = [each["name"] for each in samplers]
    if schedulers is None:
        if schedule.lower() != "automatic" and not name.lower().endswith(schedule.lower()):
            name = f"{name} {schedule}"
        if name.lower() not in names:
            raise _missing("sampler", name, listed)
        return {"sampler_name": names[name.lower()]}

    labels = {alias.lower(): each["label"] for each in schedulers for alias in (each["name"], each["label"])}
    for label in labels:
        if name.lower() not in names and name.lower().removesuffix(f" {label}") in names:
            name, schedule = name[: -len(label) - 1], label
    if name.lower() not in names:
        raise _missing("sampler", name, listed)
    if schedule.lower() not in labels:
        raise _missing("scheduler", schedule, [each["label"] for each in schedulers])
    return {"sampler_name": names[name.lower()], "scheduler": labels[schedule.lower()]}


def _stable_name(entry: dict[str, Any]) -> str:
    """A title gains its hash on first use; without it, it is an alias before and after."""
    return str(entry["title"]).split(" [")[0]


def checkpoint_names(entry: dict[str, Any]) -> set[str]:
    file = PureWindowsPath(entry.get("filename") or _stable_name(entry))  # takes both kinds of slash
    names = entry["title"], _stable_name(entry), entry["model_name"], file.name, file.stem
    return {name for name in (*names, entry.get("hash"), entry.get("sha256")) if name}


def _checkpoint(name: str, listed: list[dict[str, Any]], kind: str) -> dict[str, Any]:
    for spelling in (name, name.split(" [")[0]):
        for entry in listed:
            if spelling in checkpoint_names(entry):
                return entry
    raise _missing(kind, name, [entry["title"] for entry in listed], f" Choose one with --{kind}.")


def _controlnet(
    client: Client, units: tuple[ControlUnit, ...], family: str, loaded: str
) -> tuple[tuple[ControlUnit, ...], bool]:
    listed = client.optional("/controlnet/model_list")
    if listed is None:
        raise ConfigError(f"The server has no ControlNet. Install the sd-webui-controlnet extension, {_SKIP}.")
    models = [model for model in listed["model_list"] if model != "None"]
    modules = client.call("/controlnet/module_list")["module_list"]
    builtin = client.optional("/controlnet/version") is None
    most = (client.optional("/controlnet/settings") or {}).get("control_net_unit_count", 3)
    if len(units) > most:
        raise ConfigError(f"The payload has {len(units)} ControlNet units, and the server runs only {most}.")

    def resolved(unit: ControlUnit) -> ControlUnit:
        module = next((module for module in modules if module.lower() == unit.module.lower()), None)
        if module is None:
            raise _missing("ControlNet preprocessor", unit.module, modules)
        name = unit.model.split(" [")[0].lower()
        matches = [model for model in models if name in model.lower()]
        if unit.is_pose and ("openpose" in name or name == "none"):
            matches = _pose_models(matches + models, family)
            if not matches:
                raise ConfigError(
                    f"The server has no OpenPose model for {family}, the family that '{loaded}' seems to be of "
                    f"(--model-family overrules that). It has: {', '.join(models) or 'none'}. Install one, {_SKIP}."
                )
        elif name == "none":
            matches = ["None"]
        elif not matches:
            raise _missing("ControlNet model", unit.model, models, f" Name one of them, {_SKIP}.")
        return unit.model_copy(update={"module": module, "model": matches[0]})

    return tuple(resolved(unit) for unit in units), builtin


def _pose_models(models: list[str], family: str) -> list[str]:
    poses = [model for model in models if "openpose" in model.lower() and not _OTHER_FAMILY.search(model)]
    return [model for model in poses if _is_sdxl(model) == (family == "sdxl")]


def restore_options(client: Client, plan: Plan) -> None:
    """An override of an option that the server never saved outlasts its request, so put any such back."""
    if plan.options_before:
        now = client.call("/sdapi/v1/options")
        if stuck := {key: value for key, value in plan.options_before.items() if now.get(key) != value}:
            client.call("/sdapi/v1/options", stuck)
