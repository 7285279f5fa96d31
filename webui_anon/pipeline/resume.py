"""Whether what an earlier run made of a file still stands."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Any

from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.pipeline.results import FileResult
from webui_anon.settings.edits import Edits
from webui_anon.settings.model import PROJECTIONS, Settings

_NO_BEARING = "payload mean_face fallback attempts no_face rename edits clear_edits accept_damaged".split()
"""Files that count by their content, and settings that act only on the files that ``stands`` looks at one by one."""


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Basis:
    """Digests of all that decides an analysis, a keyframe and an output, besides the input."""

    analysis: str
    keyframes: str
    output: str

    @classmethod
    def of(
        cls,
        settings: Settings,
        recipe: Recipe | None,
        secret: bytes,
        mean_face: MeanFace | None,
        made_by: dict[str, Any],
    ) -> "Basis":
        """``made_by`` is the run's description, with its ``versions``, ``models`` and ``revision``."""
        back_ends = settings.detector, settings.landmarks, settings.whole_image
        analysis = digest(made_by["versions"]["webui-anon"], made_by["models"], made_by["revision"], back_ends)
        # As typed, not as a server completes it: a server that is down must not outdate its good results.
        recipe = recipe and replace(recipe, notes=())
        checks = settings.identity_check, settings.expression_check
        keyframes = digest(recipe, settings.candidates, checks, settings.model_family, settings.age_group)
        chosen = {name: value for name, value in settings.deciding().items() if name not in _NO_BEARING}
        mean = (
            (mean_face.mean.tolist(), mean_face.svdd_radius) if mean_face and settings.method in PROJECTIONS else None
        )
        return cls(analysis, keyframes, digest(analysis, keyframes, chosen, mean, secret))


def edits_digest(edits: Edits) -> str:
    """Records hold it, so it must stay what it is for the same edits: ``ignore`` is no part of their repr."""
    return digest(edits, *edits.ignore)


def is_held_back(people: int, settings: Settings, edits: Edits) -> bool:
    """Whoever covers a region of a file without faces has looked at it, and so releases it too."""
    return not people and settings.no_face == "hold" and not (edits.release or edits.cover)


def stands(earlier: FileResult, settings: Settings, edits: Edits) -> bool:
    """For a result with this run's basis and input. A failure or a fallback is tried again."""
    wanted = "held_back" if is_held_back(earlier.people, settings, edits) else "written"
    return earlier.status == wanted and earlier.edits == edits_digest(edits) and not earlier.faces.get("fallback")
