"""Digests of all that decides a result. An earlier result is reused only if they are unchanged."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Any

from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.inpaint.payload import Recipe
from webui_anon.settings.edits import Edits
from webui_anon.settings.model import PROJECTIONS, Settings
from webui_anon.store.records import Provenance

_LEFT_OUT = "payload mean_face fallback attempts no_face rename edits clear_edits accept_damaged".split()
"""Left out of the fingerprint. The first two name files, whose content counts instead. The others affect only some
files, which ``batch.resume`` checks one by one."""


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Fingerprints:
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
        made_by: Provenance,
    ) -> "Fingerprints":
        back_ends = settings.detector, settings.landmarks, settings.whole_image
        analysis = digest(made_by.versions["webui-anon"], made_by.models, made_by.revision, back_ends)
        # The recipe as typed, not as a server completed it, so that a server that is down does not outdate good
        # results.
        recipe = recipe and replace(recipe, notes=())
        checks = settings.identity_check, settings.expression_check
        keyframes = digest(recipe, settings.candidates, checks, settings.model_family, settings.age_group)
        chosen = {name: value for name, value in settings.deciding().items() if name not in _LEFT_OUT}
        mean = (
            (mean_face.mean.tolist(), mean_face.svdd_radius) if mean_face and settings.method in PROJECTIONS else None
        )
        return cls(analysis, keyframes, digest(analysis, keyframes, chosen, mean, secret))


def edits_digest(edits: Edits) -> str:
    """Stored in records, so the same edits must always give the same digest. ``ignore`` is not in the repr of
    ``Edits``, and is added apart."""
    return digest(edits, *edits.ignore)
