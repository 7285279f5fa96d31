"""The measures of a pair of faces: each one's name, section and value, written once for JSON, CSV and report."""

from dataclasses import dataclass
from typing import Literal

from webui_anon.core.expression import Expression
from webui_anon.core.recognizer import distance
from webui_anon.evaluate.bench import thesis
from webui_anon.evaluate.bench.readings import Reading

Section = Literal["identity", "attributes", "expression", "artifacts", "temporal"]


@dataclass(frozen=True)
class Metric:
    key: str
    section: Section
    label: str
    is_share: bool = False
    absent: str = "no face has a mesh on both sides"
    """Why there is no value when there is none, and how to get one."""


_DEEPFACE = "needs the extra 'deepface', and --attributes deepface"
_PAL = "needs the extra 'pal', and --pal with PAL4Inpaint's TorchScript file"
METRICS = (
    Metric("cosine_distance", "identity", "Identity cosine distance"),
    Metric("same_identity", "identity", "Same identity, by the fixed threshold", True),
    Metric("confidence_original", "attributes", "Detector confidence, original"),
    Metric("confidence_anonymized", "attributes", "Detector confidence, output"),
    Metric("same_gender", "attributes", "Same gender", True),
    Metric("same_age_group", "attributes", "Same age group", True),
    Metric("age_difference_years", "attributes", "Age difference (years)"),
    Metric("same_race", "attributes", "Same race", True, _DEEPFACE),
    Metric("same_emotion", "attributes", "Same emotion", True, _DEEPFACE),
    Metric("eye_openness_error", "expression", "Eye openness error"),
    Metric("mouth_openness_error", "expression", "Mouth openness error"),
    Metric("gaze_error", "expression", "Gaze error"),
    Metric("yaw_error_deg", "expression", "Yaw error (degrees)"),
    Metric("pitch_error_deg", "expression", "Pitch error (degrees)"),
    Metric("roll_error_deg", "expression", "Roll error (degrees)"),
    Metric("pose_error_deg", "expression", "Mean pose error (degrees)"),
    Metric("seam", "artifacts", "Seam (grey levels per pixel)"),
    Metric("perceptual_artifact_ratio", "artifacts", "Perceptual artifact ratio", False, _PAL),
    Metric("perceptual_artifact_ratio_original", "artifacts", "The same of the original", False, _PAL),
    Metric("flicker", "temporal", "Flicker (grey levels)", False, "needs video"),
)
VIDEO_METRICS = (
    Metric("landmark_correlation", "temporal", "Landmark correlation", False, "needs video of a moving face"),
    Metric("identity_variance_original", "temporal", "Identity variance, original (rad²)", False, "needs video"),
    Metric("identity_variance_anonymized", "temporal", "Identity variance, output (rad²)", False, "needs video"),
)
"""These have one value per person, not per face."""


def compare_faces(original: Reading, other: Reading, *, by_cosine: bool, fixed_threshold: float) -> dict[str, float]:
    """The thesis's statistics of two faces that both have a mesh."""
    assert original.face.landmarks and other.face.landmarks
    meshes = original.face.landmarks.named, other.face.landmarks.named
    assert original.embedding is not None and other.embedding is not None
    assert original.age_years is not None and other.age_years is not None
    eyes, mouth, gaze = Expression.of(meshes[0]).errors(Expression.of(meshes[1]))
    yaw, pitch, roll = thesis.orientation_difference(
        thesis.orientation(meshes[0]), thesis.orientation(meshes[1])
    ).round(3)
    values = {
        "cosine_distance": distance(original.embedding, other.embedding, by_cosine=True),
        "same_identity": distance(original.embedding, other.embedding, by_cosine=by_cosine) < fixed_threshold,
        "confidence_original": original.face.score,
        "confidence_anonymized": other.face.score,
        "same_gender": original.gender == other.gender,
        "same_age_group": original.age_group == other.age_group,
        "age_difference_years": abs(original.age_years - other.age_years),
        **{f"same_{name}": label == other.labels[name] for name, label in original.labels.items()},
        "eye_openness_error": eyes,
        "mouth_openness_error": mouth,
        "gaze_error": gaze,
        "yaw_error_deg": yaw,
        "pitch_error_deg": pitch,
        "roll_error_deg": roll,
        "pose_error_deg": (yaw + pitch + roll) / 3,
    }
    if original.artifact_ratio is not None and other.artifact_ratio is not None:
        values["perceptual_artifact_ratio"] = other.artifact_ratio
        values["perceptual_artifact_ratio_original"] = original.artifact_ratio
    return {key: float(value) for key, value in values.items()}
