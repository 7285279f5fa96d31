"""Sample-and-test (thesis 6.6): paint a face, embed the result, and draw again while it resembles the real one.

The first draw that passes is taken, not the most distant: whoever suspects a person could replay that choice.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.expression import BETWEEN_STRANGERS, Expression
from webui_anon.core.faces import Face
from webui_anon.core.landmarks import Landmarks
from webui_anon.core.recognizer import distance
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.results import Check
from webui_anon.pipeline.roles import Build, Identity, Role
from webui_anon.pipeline.samples import Sample
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.recognize.strangers import shipped_strangers
from webui_anon.synthesis.render import shipped_renderer

STRICT, LENIENT = 0.1, 0.02
"""The share of strangers of the same age that may be closer to the real face than a result must be.

Surrogates are cheap, so they are held to the first. WebUI results, and faces for which no strict draw is
found, are held to the second. Chosen with tests/benchmarks/surrogates.py.
"""
_STRICT_DRAWS = 8
_FUSSY_DRAWS, _FUSSY_PX = 4, 60  # passing draws that may be spent on a truer expression, where eyes are readable
_TRUE_ENOUGH = 0.33
_SCALES = np.array([BETWEEN_STRANGERS[key] for key in ("eye_openness_error", "mouth_openness_error", "gaze_error")])


@dataclass(frozen=True)
class Original:
    """One real face, and how far from it a result must be."""

    models: Models
    mesh: Landmarks
    embedding: Array
    thresholds: dict[float, float]

    @classmethod
    def of(cls, models: Models, image: Image, face: Face) -> "Original":
        assert face.landmarks
        embedding = models.embed(image, face.landmarks)
        limits = shipped_strangers().thresholds_for(embedding, shipped_attributes()(embedding)[0], (STRICT, LENIENT))
        return cls(models, face.landmarks, embedding, dict(zip((STRICT, LENIENT), limits, strict=True)))

    def test(self, canvas: Image, shown: Landmarks, share: float) -> Check:
        """``shown`` is the mesh of what the canvas shows in this face's place."""
        return Check(distance(self.embedding, self.models.embed(canvas, shown)), round(self.thresholds[share], 6))

    def expression_error(self, canvas: Image, shown: Landmarks) -> float:
        """On the scale where two strangers differ by 1. Infinite if the result is no clear face."""
        mesh = self.models.mesh.follow(canvas, shown)
        if mesh is None:
            return np.inf
        errors = Expression.of(self.mesh).errors(Expression.of(mesh)) / _SCALES
        pose = np.abs(np.subtract(self.mesh.pose[:2], mesh.pose[:2])).mean() / BETWEEN_STRANGERS["pose_error_deg"]
        return float(max(*errors, pose))


class Audition:
    """Tries methods and looks on one person's samples."""

    def __init__(self, models: Models, samples: Sequence[Sample]) -> None:
        self.samples = samples
        self.originals = [Original.of(models, sample.scene.original, sample.face) for sample in samples]

    def _painted(self, index: int, method: str, role: Role) -> tuple[Image, Landmarks]:
        scene, face = self.samples[index].scene, self.samples[index].face
        assert face.landmarks
        shown = shipped_renderer().reshaped(face.landmarks, role.look) if method == "surrogate" and role.look else None
        return scene.painted_alone(face, method, role), shown or face.landmarks

    def test(self, method: str, role: Role, share: float) -> Check | None:
        """The worst of the samples. None for a cover, in which there is nothing to test."""
        indices = range(len(self.samples) if method != "cover" else 0)
        return _worst([self.originals[index].test(*self._painted(index, method, role), share) for index in indices])

    def first_passing(self, identity: Identity, build_of: Callable[[int], Build], most: int) -> Role:
        """``build_of`` gives the real face in each sample. The role has no look if no draw passes."""
        passing: list[tuple[float, Role]] = []
        lenient = failed = None
        for draw in range(most):
            drawn = replace(identity, draw=draw)
            looks = {id(build): drawn.look(build) for build in map(build_of, range(len(self.samples)))}
            roles = [Role(drawn, looks[id(build_of(index))]) for index in range(len(self.samples))]
            painted = [self._painted(index, "surrogate", role) for index, role in enumerate(roles)]
            checks = [original.test(*each, STRICT) for original, each in zip(self.originals, painted, strict=True)]
            eased = [
                replace(c, threshold=round(o.thresholds[LENIENT], 6))
                for c, o in zip(checks, self.originals, strict=True)
            ]
            if all(check.passed for check in checks):
                error = (
                    self.originals[0].expression_error(*painted[0]) if self.originals[0].mesh.size >= _FUSSY_PX else 0
                )
                passing.append((error, replace(roles[0], check=_worst(checks))))
            elif all(check.passed for check in eased):
                lenient = lenient or replace(roles[0], check=_worst(eased))
            else:
                failed = Role(identity, None, _worst(eased))
            done = passing and (passing[-1][0] <= _TRUE_ENOUGH or len(passing) >= _FUSSY_DRAWS)
            if done or (draw + 1 >= _STRICT_DRAWS and (passing or lenient)):
                break
        role = min(passing, key=lambda entry: entry[0])[1] if passing else lenient or failed
        assert role and role.check
        return replace(role, check=replace(role.check, attempts=draw + 1))


def _worst(checks: list[Check]) -> Check | None:
    return min(checks, key=lambda check: check.distance - check.threshold, default=None)
