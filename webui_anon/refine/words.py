"""A face in plain words, for a prompt. A wrong word would be painted, so only what is measured well is said."""

from collections.abc import Sequence

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.expression import READABLE_PX, Expression
from webui_anon.core.faces import AgeGroup, Face
from webui_anon.core.landmarks import Landmarks
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.synthesis.lighting import hides_mouth

AGE_WORDS: dict[AgeGroup, str] = {
    "infant": "baby",
    "child": "child",
    "teen": "teenager",
    "adult": "adult",
    "senior": "older adult",
}
_LEAST_PX = 36
_MOST_YAW_DEG = 35  # in profile an infant passes for an adult, and a shut eye for an open one
_SHUT_EYES, _SHUT_BABY_EYES = 0.13, 0.16  # in openness; babies have rounder eyes, and an adult may just squint
_OPEN_MOUTH = 0.25  # a smile that shows teeth is less open


def _is_frontal(mesh: Landmarks) -> bool:
    return mesh.size >= _LEAST_PX and abs(mesh.pose.yaw) <= _MOST_YAW_DEG


def age_words(views: Sequence[tuple[Landmarks, Array]]) -> str:
    """From meshes of one person, each with its embedding."""
    embeddings = [embedding for mesh, embedding in views if _is_frontal(mesh)]
    if not embeddings:
        return ""
    odds = shipped_attributes().age_probabilities(np.mean(embeddings, 0))
    young, grown = odds["infant"] + odds["child"], odds["adult"] + odds["senior"]
    confident: dict[AgeGroup, bool] = {
        "infant": odds["infant"] >= 0.6,
        "child": young >= 0.75,
        "senior": odds["senior"] >= 0.8,
        "adult": grown >= 0.55 and young <= 0.15,
        "teen": odds["teen"] >= 0.7,
    }
    return next((AGE_WORDS[group] for group, sure in confident.items() if sure), "")


def expression_words(face: Face, age: str = "") -> str:
    """``age`` is from ``age_words``. No emotion is named, as a mesh reads crying as smiling."""
    mesh = face.landmarks
    if not mesh or not _is_frontal(mesh):
        return ""
    expression, shut = Expression.of(mesh), _SHUT_BABY_EYES if age == AGE_WORDS["infant"] else _SHUT_EYES
    seen = {
        "eyes closed": mesh.size >= READABLE_PX and expression.eyes.mean() < shut,
        "mouth open": not hides_mouth(face.light) and expression.mouth > _OPEN_MOUTH,
    }
    return ", ".join(words for words, sure in seen.items() if sure)
