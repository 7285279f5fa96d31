"""From ``--vary`` to a list of checked settings."""

import csv
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from webui_anon.core.errors import ConfigError
from webui_anon.settings.load import load_settings, with_environment
from webui_anon.settings.model import PROJECTIONS, WEBUI_ONLY, Settings

MOST_POINTS = 1000
_FIRST_DRAW: dict[str, Any] = {"seed": 1, "identity_check": False, "expression_check": False, "attempts": 1}
_NOT_TO_VARY = ("url", "auth", "fallback", "dry_run", "models", "workers", "scheduler")
_RIVALS = {"padding": "padding_coefficient", "padding_coefficient": "padding"}


@dataclass(frozen=True)
class Point:
    values: dict[str, str]
    """What was varied to get here. Empty for the base."""
    settings: Settings

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.values.items()) or "base"


def parse_axis(text: str) -> tuple[str, list[str]]:
    """``key=a,b``. A value with a comma goes in double quotes, as in a CSV file; a JSON list works too."""
    key, equals, listed = text.partition("=")
    key = key.strip().replace("-", "_")
    if not equals or not listed.strip():
        raise ConfigError(f"--vary takes key=value,value and got '{text}'.")
    if key in _NOT_TO_VARY:
        raise ConfigError(f"A sweep cannot vary {key}.")
    try:
        values = (
            json.loads(listed)
            if listed.startswith('["')
            else next(csv.reader([listed], skipinitialspace=True, strict=True))
        )
    except (ValueError, csv.Error) as error:
        raise ConfigError(f"The values of --vary {key} cannot be read: {error}.") from None
    return key, list(dict.fromkeys(str(value).strip() for value in values))


def _settings(flags: Mapping[str, Any], assignments: Sequence[str], values: dict[str, str]) -> Settings:
    given = _FIRST_DRAW | {name: value for name, value in flags.items() if value is not None}
    if given.get("fallback", "none") != "none" or given.get("dry_run"):
        raise ConfigError("In a sweep a server failure is a failed point, so it takes no --fallback or --dry-run.")
    for name in (_RIVALS[key] for key in values if key in _RIVALS):
        given.pop(name, None)
    if "method" in values:  # the base's flags for one method must not stop another
        unused = [] if values["method"] == "inpaint" else list(WEBUI_ONLY)
        unused += [] if values["method"] in PROJECTIONS else ["radius", "mean_face"]
        given = {name: value for name, value in given.items() if name not in unused}
    varied = [f"{key}={value}" for key, value in values.items()]
    return with_environment(load_settings(given, [*assignments, *varied, "fallback=none"]))


def points_for(
    flags: Mapping[str, Any], assignments: Sequence[str], axes: Sequence[str], *, grid: bool, base: bool
) -> list[Point]:
    """Every combination or, without ``grid``, each value with all else as in the base. ``base`` adds that too."""
    varied: dict[str, list[str]] = {}
    for key, values in map(parse_axis, axes):
        varied[key] = list(dict.fromkeys(varied.get(key, []) + values))
    if (prod if grid else sum)(map(len, varied.values())) > MOST_POINTS:
        raise ConfigError(f"That is more than the limit of {MOST_POINTS} points.")
    if grid:
        choices = [dict(zip(varied, values, strict=True)) for values in product(*varied.values())]
    else:
        choices = [{key: value} for key, values in varied.items() for value in values]
    if base:
        choices.insert(0, {})
    points = []
    for choice in choices:
        try:
            points.append(Point(choice, _settings(flags, assignments, choice)))
        except ConfigError as error:
            raise ConfigError(f"At {Point(choice, Settings()).label}: {error}") from None
    return points
