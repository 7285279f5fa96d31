"""Sample-and-test (thesis 6.6): paint a face, embed the result, and draw again while it resembles the real one.

The first draw that passes is taken, not the most distant: whoever suspects a person could replay that choice.
Nor is it the one with the truest expression, which measurably favours draws that resemble the person.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.expression import BETWEEN_STRANGERS, READABLE_PX, Expression
from webui_anon.core.faces import Face
from webui_anon.core.landmarks import Landmarks
from webui_anon.core.recognizer import distance
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.results import Check
from webui_anon.pipeline.roles import Build, Identity, Role
from webui_anon.pipeline.samples import Sample
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.recognize.strangers import shipped_strangers
from webui_anon.runtime.threads import ordered_map
from webui_anon.synthesis.appearance import Look
from webui_anon.synthesis.eyes import eye_trim
from webui_anon.synthesis.render import shipped_renderer
from webui_anon.synthesis.views import View

STRICT, LENIENT = 0.2, 0.02
"""The share of strangers of the same age that may be closer to the real face than a result must be.

Surrogates are cheap, so they are held to the first. WebUI results, and faces for which no strict draw is
found, are held to the second. Chosen with tests/benchmarks/surrogates.py.
"""
_STRICT_DRAWS = 8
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

    def test(self, canvas: Image, shown: Landmarks) -> dict[float, Check]:
        """By each standard. ``shown`` is the mesh of what the canvas shows in this face's place."""
        apart = distance(self.embedding, self.models.embed(canvas, shown))
        return {share: Check(apart, round(threshold, 6)) for share, threshold in self.thresholds.items()}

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
        self.models, self.samples = models, samples
        self.originals = list(ordered_map(lambda each: Original.of(models, each.scene.original, each.face), samples))
        self._latest: dict[int, tuple[str, Look | None, tuple[View, ...], tuple[Image, Landmarks]]] = {}

    def _painted(self, index: int, method: str, role: Role) -> tuple[Image, Landmarks]:
        """A sample as painted, and the mesh of what it then shows."""
        scene, face = self.samples[index].scene, self.samples[index].face
        assert face.landmarks
        if (latest := self._latest.get(index)) and latest[:3] == (method, role.look, role.views):
            return latest[3]
        shown = shipped_renderer().reshaped(face.landmarks, role.look) if method == "surrogate" and role.look else None
        painted = scene.painted_alone(face, method, role), shown or face.landmarks
        self._latest[index] = method, role.look, role.views, painted
        return painted

    def _test(self, index: int, method: str, role: Role) -> dict[float, Check]:
        return self.originals[index].test(*self._painted(index, method, role))

    def trimmed(self, role: Role) -> Role:
        """The role with its eyes trimmed to read as the real ones, if it then still meets the standard that it met."""
        assert role.look and role.check
        readable = [index for index, original in enumerate(self.originals) if original.mesh.size >= READABLE_PX]
        meshes = ordered_map(lambda index: self.models.mesh.follow(*self._painted(index, "surrogate", role)), readable)
        pairs = [
            (Expression.of(self.originals[index].mesh), Expression.of(mesh))
            for index, mesh in zip(readable, meshes, strict=True)
            if mesh
        ]
        if not pairs:
            return role
        better = replace(role, look=replace(role.look, eye_trim=eye_trim(*zip(*pairs, strict=True))))
        tests = list(ordered_map(lambda index: self._test(index, "surrogate", better), range(len(self.samples))))
        was_strict = role.check.threshold in (round(original.thresholds[STRICT], 6) for original in self.originals)
        check = _worst([test[STRICT if was_strict else LENIENT] for test in tests])
        return replace(better, check=replace(check, attempts=role.check.attempts)) if check.passed else role

    def checks(self, method: str, role: Role) -> list[Check]:
        """Of each sample, by the lenient standard."""
        return list(ordered_map(lambda index: self._test(index, method, role)[LENIENT], range(len(self.samples))))

    def test(self, method: str, role: Role) -> Check | None:
        """The worst of them. None for a cover, in which there is nothing to test."""
        checks = [] if method == "cover" else self.checks(method, role)
        return _worst(checks) if checks else None

    def _tests_while(self, order: list[int], roles: Sequence[Role], share: float) -> list[dict[float, Check]]:
        """The samples' tests, or just the first one's if it fails. The hardest sample moves to the front."""

        def test(index: int) -> dict[float, Check]:
            return self._test(index, "surrogate", roles[index])

        tests = [test(order[0])]
        if tests[0][share].passed:
            tests += ordered_map(test, order[1:])
            order.insert(0, order.pop(int(np.argmin([_margin(each[STRICT]) for each in tests]))))
        return tests

    def first_passing(self, identity: Identity, builds: Sequence[Build], most: int) -> Role:
        """``builds`` holds the real face in each sample. The role has no look if no draw passes."""
        best = None
        order = list(range(len(builds)))
        for draw in range(most):
            drawn = replace(identity, draw=draw)
            roles = {build: Role(drawn, drawn.look(build)) for build in set(builds)}
            # Once a draw has met the lenient standard, only a strict pass can change the outcome.
            tests = self._tests_while(
                order, [roles[build] for build in builds], STRICT if best and best.look else LENIENT
            )
            strict, lenient = (_worst([test[share] for test in tests]) for share in (STRICT, LENIENT))
            if strict.passed:
                best = replace(roles[builds[0]], check=strict)
            elif not (best and best.look):
                best = replace(roles[builds[0]], check=lenient) if lenient.passed else Role(identity, None, lenient)
            if strict.passed or (best.look and draw + 1 >= _STRICT_DRAWS):
                break
        assert best and best.check
        return replace(best, check=replace(best.check, attempts=draw + 1))


def _worst(checks: list[Check]) -> Check:
    return min(checks, key=_margin)


def _margin(check: Check) -> float:
    return check.distance - check.threshold
