"""One real face, as the reference that its replacement is compared with."""

from dataclasses import dataclass

import numpy as np

from webui_anon.analysis.models import Models
from webui_anon.core.arrays import Array, Image
from webui_anon.core.expression import BETWEEN_STRANGERS, Expression
from webui_anon.core.faces import Face
from webui_anon.core.landmarks import Landmarks
from webui_anon.core.recognizer import distance
from webui_anon.core.results import Check
from webui_anon.recognize.same_person import LENIENT, STRICT, SamePerson

_SCALES = np.array([BETWEEN_STRANGERS[key] for key in ("eye_openness_error", "mouth_openness_error", "gaze_error")])
Checks = dict[SamePerson, Check]
"""The identity check of one result, by each of the two standards."""


@dataclass(frozen=True)
class RealFace:
    models: Models
    mesh: Landmarks
    embedding: Array
    limits: dict[SamePerson, float]

    @classmethod
    def of(cls, models: Models, image: Image, face: Face) -> "RealFace":
        assert face.landmarks
        embedding = models.embed(image, face.landmarks)
        return cls(models, face.landmarks, embedding, {each: each.limit(embedding) for each in (STRICT, LENIENT)})

    def test(self, canvas: Image, shown: Landmarks) -> Checks:
        """``shown`` is the mesh of what the canvas shows in this face's place."""
        apart = distance(self.embedding, self.models.embed(canvas, shown))
        return {standard: Check(apart, round(limit, 6)) for standard, limit in self.limits.items()}

    def expression_error(self, canvas: Image, shown: Landmarks) -> float:
        """On the scale where two strangers differ by 1. Infinite if no mesh fits the result."""
        mesh = self.models.mesh.follow(canvas, shown)
        if mesh is None:
            return np.inf
        errors = Expression.of(self.mesh).errors(Expression.of(mesh)) / _SCALES
        pose = np.abs(np.subtract(self.mesh.pose[:2], mesh.pose[:2])).mean() / BETWEEN_STRANGERS["pose_error_deg"]
        return float(max(*errors, pose))
