"""Read FairFace pictures into what the fits need."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image

from webui_anon.analysis.models import Models
from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import AgeGroup, Face, Gender
from webui_anon.core.landmarks import Landmarks
from webui_anon.runtime.threads import ordered_map

_AGE_GROUPS: dict[str, AgeGroup] = {
    "0-2": "infant",
    "3-9": "child",
    "10-19": "teen",
    **dict.fromkeys(("20-29", "30-39", "40-49"), "adult"),
    **dict.fromkeys(("50-59", "60-69", "70+"), "senior"),
}
_FACE = Face(np.array([22, 15, 202, 215.0]), 1)
"""FairFace crops are aligned, so the face is always here."""


@dataclass(frozen=True, eq=False)
class Donor:
    image: Image
    landmarks: Landmarks
    embedding: Array
    age_group: AgeGroup
    gender: Gender
    age_years: float
    """The middle of the labelled range."""


def read_donors(folder: Path, models: Models) -> list[Donor]:
    """Every picture of ``labels.json`` that takes a mesh, in the order of their names."""
    labels = json.loads((folder / "labels.json").read_bytes())

    def read(name: str) -> Donor | None:
        with PIL.Image.open(folder / name) as picture:
            image = np.asarray(picture.convert("RGB"))
        landmarks = models.mesh(image, _FACE)
        if landmarks is None:
            return None
        gender: Gender = "female" if labels[name]["gender"] == "Female" else "male"
        age = labels[name]["age"]
        years = float(np.mean([int(end) for end in age.replace("+", "-79").split("-")])) + 0.5
        return Donor(image, landmarks, models.exact_embed(image, landmarks), _AGE_GROUPS[age], gender, years)

    return [donor for donor in ordered_map(read, sorted(labels)) if donor]
