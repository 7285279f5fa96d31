"""Check a recipe against what the server has, and put it in that server's spelling.

A WebUI answers 200 to an unknown checkpoint, sampler or ControlNet model and quietly uses something else.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import requests

from webui_anon.core.errors import ConfigError, WebUIError
from webui_anon.methods.inpaint.capabilities import Capabilities
from webui_anon.methods.inpaint.checkpoints import (
    Checkpoint,
    family_of,
    find_checkpoint,
    missing,
    require_checkpoint,
    same_checkpoint,
    without_hash,
)
from webui_anon.methods.inpaint.client import Client, StatusError, UnreachableError
from webui_anon.methods.inpaint.controlnet import resolved_units
from webui_anon.methods.inpaint.payload import CHECKPOINT, Recipe
from webui_anon.methods.inpaint.refiner import options_for_switch, switch_for, why_controlnet_stops
from webui_anon.settings.model import nearest

_CONTROLNET_OPTIONS = ("control_net_detectmap_autosaving", "control_net_no_detectmap")
_UNSUITABLE_OPTIONS = ("save_init_img", *_CONTROLNET_OPTIONS)
"""Off on a fresh server. On, they store uploads or hide the only sign that ControlNet ran."""


@dataclass(frozen=True)
class Plan:
    """A recipe as one server wants it, and what its replies must then show."""

    recipe: Recipe
    checkpoint: Checkpoint | None = None
    """The server's entry for the checkpoint that was asked for, if one was."""
    checkpoints: tuple[str, ...] = ()
    """The titles of what will paint: the checkpoint, and any refiner."""
    builtin_controlnet: bool = False
    options_before: dict[str, Any] = field(default_factory=dict)
    """The server's values of the options that requests override."""
    earliest_switch: float = 0
    """The ``refiner_switch_at`` at which this server gives the refiner the most steps."""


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
    server, fields, notes = Capabilities.of(client), dict(recipe.fields), list(recipe.notes)
    fields |= _sampler(client, fields["sampler_name"], fields.pop("scheduler", "Automatic"))
    overrides = dict(fields.pop("override_settings", {}))
    wanted, refiner_name = overrides.pop(CHECKPOINT, None), fields.pop("refiner_checkpoint", None)
    switch = fields.pop("refiner_switch_at", 0)

    listed = client.call("/sdapi/v1/sd-models") if wanted or refiner_name else []
    checkpoint = require_checkpoint(str(wanted), listed, "checkpoint") if wanted else None
    title = checkpoint["title"] if checkpoint else server.options.get(CHECKPOINT)
    if not title:
        raise ConfigError(
            f"{client.url} has no checkpoint loaded. If it has finished starting, its console says why. "
            "Load one there, or name one with --checkpoint."
        )
    refiner = require_checkpoint(refiner_name, listed, "refiner") if refiner_name else None
    if refiner and same_checkpoint(refiner["title"], title):
        notes.append(f"The refiner is the checkpoint itself, {title}, so that one paints every step.")
        refiner = None
    if refiner:
        fields["refiner_checkpoint"] = without_hash(refiner["title"])
        fields["refiner_switch_at"] = switch_for(server, switch)
        overrides = options_for_switch(server) | overrides

    overrides = _overrides(server, overrides)
    before = {key: server.options[key] for key in overrides if key in server.options}
    if checkpoint:
        overrides[CHECKPOINT] = without_hash(title)
    if overrides:
        fields["override_settings"] = overrides

    family = family_of(title) or "sd15" if family == "auto" else family
    recipe = replace(recipe, units=recipe.units and resolved_units(client, server, recipe.units, family, title))
    if (
        refiner
        and any(unit.guidance_end > switch for unit in recipe.units)
        and (cause := why_controlnet_stops(server, server.options | overrides, find_checkpoint(title, listed), refiner))
    ):
        recipe = replace(recipe, controlnet_stops_at=switch)
        notes.append(
            f"On {client.url}, ControlNet stops when the refiner takes over, after {switch:.0%} of the steps: "
            f"{cause}. To hold the pose throughout, use --refiner none."
        )
    titles = (title, refiner["title"]) if refiner else (title,)
    recipe = replace(recipe, fields=fields, notes=tuple(notes))
    return Plan(recipe, checkpoint, titles, server.controlnet == "built in", before, switch_for(server, 0))


def _overrides(server: Capabilities, asked: dict[str, Any]) -> dict[str, Any]:
    """An override can outlast its request, so a listed option is sent only if its value must change."""
    has_extension, options = server.controlnet == "extension", server.options
    for key in asked.keys() - options.keys():
        if not (key.startswith("control_net_") and (has_extension or server.controlnet == "built in")):
            raise ConfigError(f"The server has no option '{key}' to override.{nearest(key, options)}")
    off = [key for key in _UNSUITABLE_OPTIONS if key in options or (has_extension and key in _CONTROLNET_OPTIONS)]
    wanted = asked | dict.fromkeys(off, False)
    return {key: value for key, value in wanted.items() if key not in options or options[key] != value}


def _sampler(client: Client, name: str, schedule: str) -> dict[str, str]:
    """Up to 1.8 a sampler's name holds its schedule; from 1.9 on they are two fields."""

    def plain(text: str) -> str:
        return text.lower().replace(" ", "")  # stable-diffusion.cpp writes dpm++2m

    samplers, schedulers = client.call("/sdapi/v1/samplers"), client.optional("/sdapi/v1/schedulers")
    names = {plain(alias): each["name"] for each in samplers for alias in (*(each["aliases"] or ()), each["name"])}
    labels = {plain(alias): each["label"] for each in schedulers or () for alias in (each["name"], each["label"])}
    key, automatic = plain(name), plain(schedule) == "automatic"
    if schedulers is None and not automatic and not key.endswith(plain(schedule)):
        name, key = f"{name} {schedule}", key + plain(schedule)
    for label in labels:
        if key not in names and key.removesuffix(label) in names:
            key, schedule, automatic = key.removesuffix(label), label, False
    if key not in names:
        raise missing("sampler", name, [each["name"] for each in samplers])
    if plain(schedule) in labels:
        return {"sampler_name": names[key], "scheduler": labels[plain(schedule)]}
    if schedulers is None or automatic:
        return {"sampler_name": names[key]}
    raise missing("scheduler", schedule, [each["label"] for each in schedulers])


def restore_options(client: Client, plan: Plan) -> None:
    """An override of an option that the server never saved outlasts its request, so put any such back."""
    if plan.options_before:
        now = client.call("/sdapi/v1/options")
        if stuck := {key: value for key, value in plan.options_before.items() if now.get(key) != value}:
            client.call("/sdapi/v1/options", stuck)
