"""One score per category, from 0 to 100. All but privacy shrink with the faces and the picture that were lost."""

from typing import Any

import numpy as np

from webui_anon.core.expression import BETWEEN_STRANGERS

_WORST_SEAM, _WORST_FLICKER = 4, 5
_WORST_COLLATERAL = 0.2


def scores(summary: dict[str, Any]) -> dict[str, float | None]:
    """None where a category could not be measured."""
    faces, identity = summary["faces"], summary["identity"]
    intact = max(1 - (summary["collateral"]["changed_share"] or 0) / _WORST_COLLATERAL, 0)
    kept = (1 - (faces["destroyed_share"] or 0)) * intact

    def mean(section: str, key: str) -> Any:
        return summary[section][key]["mean"]

    def usable(parts: list[float] | None) -> float | None:
        if parts is None:
            return 0.0 if faces["destroyed_share"] == 1 else None
        return round(100 * kept * float(np.clip(parts, 0, 1).mean()), 1)

    def paired(parts: Any) -> float | None:
        return usable(parts() if faces["paired"] else None)

    def temporal() -> list[float]:
        parts = [1 - mean("temporal", "flicker") / _WORST_FLICKER, mean("temporal", "landmark_correlation")]
        before, after = (mean("temporal", f"identity_variance_{side}") for side in ("original", "anonymized"))
        return [part for part in (*parts, before / after if after else None) if part is not None]

    shares = [mean("attributes", f"same_{name}") for name in ("gender", "age_group")]
    return {
        "privacy": None
        if identity["match_rate"] is None
        else round(100 * (1 - faces["leaking"] / faces["detected"]), 1),
        "attributes": paired(lambda: shares),
        "expression": paired(lambda: [1 - mean("expression", key) / worst for key, worst in BETWEEN_STRANGERS.items()]),
        "artifacts": paired(lambda: [1 - mean("artifacts", "seam") / _WORST_SEAM]),
        "temporal": None if mean("temporal", "flicker") is None else paired(temporal),
    }
