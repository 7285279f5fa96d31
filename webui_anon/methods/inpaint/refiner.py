"""The refiner: a second checkpoint that takes over part-way. Servers differ in when, and in what it costs."""

from typing import Any

from webui_anon.methods.inpaint.capabilities import Capabilities
from webui_anon.methods.inpaint.checkpoints import Checkpoint, family_of

_SWITCH_BY_STEPS = ("refiner_switch_by_sample_steps", "refiner_use_steps")
"""Without the first, A1111 from 1.9 on and reForge read the switch as a place on the whole noise schedule. Without the
second, Forge Neo reads it as a noise level."""
_AT_ONCE_ON_NEO = 1e-6  # there, 0 turns the refiner off


def options_for_switch(server: Capabilities) -> dict[str, Any]:
    """What makes ``refiner_switch_at`` a share of the steps that run."""
    return {option: True for option in _SWITCH_BY_STEPS if option in server.options}


def switch_for(server: Capabilities, share: float) -> float:
    return max(share, _AT_ONCE_ON_NEO) if server.is_neo else share


def why_controlnet_stops(
    server: Capabilities, options: dict[str, Any], base: Checkpoint | None, refiner: Checkpoint
) -> str | None:
    """ControlNet is attached to the network in memory, and is lost unless the refiner's weights go into that one.

    ``options`` are those in force during a request. No reply shows the loss.
    """
    if server.controlnet == "built in":
        return None if options.get("refiner_fast_sd") else "Forge and its forks load the refiner without it"
    if (options.get("sd_checkpoints_limit") or 1) > 1:
        return "the server keeps several checkpoints loaded; with sd_checkpoints_limit at 1 it goes on"
    if base and base.get("config") != refiner.get("config"):
        return "the two checkpoints do not share one .yaml configuration"
    if base and family_of(base["title"]) != family_of(refiner["title"]):
        return "the two checkpoints seem to be of different families"
    return None
