"""The identity check (thesis 6.6): paint a face, embed the result, and draw again while it resembles the real one.

The first draw that passes is taken. Taking the most distant one could be replayed by whoever suspects a person, and
taking the one with the truest expression measurably favours draws that resemble the person.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from webui_anon.analysis.models import Models
from webui_anon.core.arrays import Image
from webui_anon.core.expression import READABLE_PX, Expression
from webui_anon.core.landmarks import Landmarks
from webui_anon.core.results import Check
from webui_anon.identity.assignment import Assignment
from webui_anon.identity.real_face import Checks, RealFace
from webui_anon.identity.samples import Sample
from webui_anon.identity.spec import FaceShape, SurrogateSpec
from webui_anon.recognize.same_person import LENIENT, STRICT, SamePerson
from webui_anon.runtime.threads import ordered_map
from webui_anon.synthesis.eyes import eye_trim
from webui_anon.synthesis.render import shipped_renderer

_STRICT_DRAWS = 8
_Painted = tuple[Image, Landmarks]
"""A sample with its face replaced, and the mesh of what it then shows."""


class IdentityCheck:
    """Tests methods and surrogates on one person's samples."""

    def __init__(self, models: Models, samples: Sequence[Sample]) -> None:
        self.models, self.samples = models, samples
        self.real_faces = list(ordered_map(lambda each: RealFace.of(models, each.masked.original, each.face), samples))
        self._last_painted: dict[int, tuple[tuple[object, ...], _Painted]] = {}

    def _painted(self, index: int, method: str, assignment: Assignment) -> _Painted:
        masked, face, surrogate = self.samples[index].masked, self.samples[index].face, assignment.surrogate
        assert face.landmarks
        key = method, surrogate, assignment.keyframes
        if (last := self._last_painted.get(index)) and last[0] == key:
            return last[1]
        shown = shipped_renderer().reshaped(face.landmarks, surrogate) if method == "surrogate" and surrogate else None
        painted = masked.painted_alone(face, method, assignment.surrogate_in), shown or face.landmarks
        self._last_painted[index] = key, painted
        return painted

    def _test(self, index: int, method: str, assignment: Assignment) -> Checks:
        return self.real_faces[index].test(*self._painted(index, method, assignment))

    def checks(self, method: str, assignment: Assignment, standard: SamePerson = LENIENT) -> list[Check]:
        """One for each sample."""
        return list(ordered_map(lambda at: self._test(at, method, assignment)[standard], range(len(self.samples))))

    def test(self, method: str, assignment: Assignment) -> Check | None:
        """The worst sample's check. None for a cover, in which there is nothing to test."""
        checks = [] if method == "cover" else self.checks(method, assignment)
        return _worst(checks) if checks else None

    def with_matched_eyes(self, assignment: Assignment) -> Assignment:
        """Correct the surrogate's lids and pupils so that they measure as the real ones do, unless it then fails."""
        assert assignment.surrogate and assignment.check
        readable = [index for index, real in enumerate(self.real_faces) if real.mesh.size >= READABLE_PX]
        meshes = ordered_map(lambda at: self.models.mesh.follow(*self._painted(at, "surrogate", assignment)), readable)
        pairs = [
            (Expression.of(self.real_faces[index].mesh), Expression.of(mesh))
            for index, mesh in zip(readable, meshes, strict=True)
            if mesh
        ]
        if not pairs:
            return assignment
        surrogate = replace(assignment.surrogate, eye_trim=eye_trim(*zip(*pairs, strict=True)))
        corrected = replace(assignment, surrogate=surrogate)
        check = _worst(self.checks("surrogate", corrected, assignment.standard))
        if not check.passed:
            return assignment
        return replace(corrected, check=replace(check, attempts=assignment.check.attempts))

    def first_passing(self, spec: SurrogateSpec, shapes: Sequence[FaceShape], most_draws: int) -> Assignment:
        """``shapes`` holds the real face's shape in each sample. The result has no surrogate if no draw passes."""
        best = Assignment(spec, None)
        order = list(range(len(shapes)))
        for draw in range(most_draws):
            drawn = replace(spec, draw=draw)
            by_shape = {shape: Assignment(drawn, drawn.drawn_on(shape)) for shape in set(shapes)}
            # Once a draw has met the lenient standard, only a strict pass can change the outcome.
            tests = self._tests(order, [by_shape[shape] for shape in shapes], STRICT if best.surrogate else LENIENT)
            strict, lenient = (_worst([test[standard] for test in tests]) for standard in (STRICT, LENIENT))
            if strict.passed:
                best = replace(by_shape[shapes[0]], check=strict, standard=STRICT)
            elif not best.surrogate:
                best = replace(by_shape[shapes[0]] if lenient.passed else best, check=lenient)
            if strict.passed or (best.surrogate and draw + 1 >= _STRICT_DRAWS):
                break
        assert best.check
        return replace(best, check=replace(best.check, attempts=draw + 1))

    def _tests(self, order: list[int], assignments: Sequence[Assignment], standard: SamePerson) -> list[Checks]:
        """Test the samples in ``order``, stopping if the first fails. The hardest one is moved to the front of it."""

        def test(index: int) -> Checks:
            return self._test(index, "surrogate", assignments[index])

        tests = [test(order[0])]
        if tests[0][standard].passed:
            tests += ordered_map(test, order[1:])
            order.insert(0, order.pop(int(np.argmin([_margin(each[STRICT]) for each in tests]))))
        return tests


def _worst(checks: list[Check]) -> Check:
    return min(checks, key=_margin)


def _margin(check: Check) -> float:
    return check.distance - check.threshold
