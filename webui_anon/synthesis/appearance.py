"""Synthetic identities, drawn from statistics of many faces. No donor's picture is stored or used."""

from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.colour import brightness
from webui_anon.core.faces import AGE_GROUPS, GENDERS, AgeGroup, Gender
from webui_anon.core.geometry import rescaled
from webui_anon.core.landmarks import Landmarks, Part
from webui_anon.runtime.shipped import load_arrays
from webui_anon.synthesis.lighting import skin_colour

TEXTURE_PX = 192
_CREASE_PX = (TEXTURE_PX, TEXTURE_PX // 2, TEXTURE_PX // 4)
_TEXTURE_VARIETY, _SHAPE_VARIETY = 1.33, 1.2
"""Draws are widened by these factors. A model with few modes, fitted on meshes that lean to the mean, has less variety
than people do."""
_IRIS_COLOURS = np.array([[48, 30, 22], [78, 50, 30], [98, 80, 48], [78, 86, 72], [78, 90, 102]], np.float32)
"""Dark to light, as they look beside well-lit skin."""


@dataclass(frozen=True, eq=False)
class Surrogate:
    """One synthetic identity, fitted to the person it stands in for."""

    texture: Array
    """(N, N, 3) log colour, without light or expression."""
    offset: Array
    """(468, 3): moves the person's features to the identity's, in the template's frame."""
    iris: Array
    iris_radius: float
    """As a share of the eye's width."""
    eye_trim: Array = field(default_factory=lambda: np.zeros((2, 3)))
    """Per eye, right then left: added to its openness, and to its pupil's place along and across it."""


def expression_of(frontal: Array) -> Array:
    """Mouth opening, mouth width, corner lift, eye opening and brow height of a frontal shape.

    Each is linear in the points, so a change of shape fitted to be independent of them leaves them as they were.
    """
    at = Landmarks(frontal).at
    corners, eyes = at(Part.MOUTH_LEFT, Part.MOUTH_RIGHT), at(Part.LEFT_EYE_INNER, Part.RIGHT_EYE_INNER)
    return np.array(
        [
            at(Part.LOWER_LIP_INNER)[1] - at(Part.UPPER_LIP_INNER)[1],
            at(Part.MOUTH_LEFT)[0] - at(Part.MOUTH_RIGHT)[0],
            at(Part.UPPER_LIP_INNER)[1] - corners[1],
            at(Part.LEFT_LID_LOWER, Part.RIGHT_LID_LOWER)[1] - at(Part.LEFT_LID_UPPER, Part.RIGHT_LID_UPPER)[1],
            eyes[1] - at(Part.LEFT_BROW, Part.RIGHT_BROW)[1],
        ]
    )


def posture_of(frontal: Array, landmarks: Landmarks) -> Array:
    """What changes a measured shape without changing who it is: expression, and the mesh's bias with pose."""
    yaw, pitch, _ = landmarks.pose
    return np.append(expression_of(frontal), [(yaw / 45) ** 2, pitch / 45])


def tone_of(light: Array) -> float:
    return float(brightness(skin_colour(light)))


def group_index(age_group: AgeGroup, gender: Gender) -> int:
    return AGE_GROUPS.index(age_group) * len(GENDERS) + GENDERS.index(gender)


def mirrored(half: Array) -> Array:
    """A whole texture from its left half."""
    return np.concatenate([half, half[..., ::-1, :]], axis=-2, dtype=np.float32)


@dataclass(frozen=True)
class Appearance:
    """Gaussian models of texture and shape, by age group and gender. Textures are stored as left halves."""

    texture_means: Array
    texture_modes: Array
    """int8; ``texture_scales`` turns normal draws into amounts of each, per group."""
    texture_scales: Array
    texture_effects: Array
    """Change of texture per standard deviation of each expression measure and, last, of skin tone."""
    effect_means: Array
    effect_spreads: Array
    shape_means: Array
    """Per group, in ``shape_modes``."""
    shape_spreads: Array
    shape_modes: Array
    """Orthonormal rows that read an identity from a shape."""
    shape_moves: Array
    """The same modes as they are applied: fading towards the outline, and never parting lids or lips."""
    posture_effects: Array
    """Shape, in ``shape_modes``, per unit of ``posture_of``, and last a constant."""

    def identity_of(self, frontal: Array, landmarks: Landmarks) -> Array:
        """A person's own face shape, with expression and pose taken out."""
        posture = np.append(posture_of(frontal, landmarks), 1)
        return np.asarray(self.shape_modes @ frontal.ravel() - posture @ self.posture_effects)

    def draw(
        self, seed: int, age_group: AgeGroup, gender: Gender, own_shape: Array, skin_tone: float, variety: float = 1
    ) -> Surrogate:
        """A new identity. It depends on the person only through their group and skin tone."""
        random = np.random.default_rng(seed)
        group = group_index(age_group, gender)
        amounts = _plausible(random, len(self.texture_modes)) @ self.texture_scales[group] * _TEXTURE_VARIETY * variety
        tone = np.clip((skin_tone - self.effect_means[-1]) / self.effect_spreads[-1], -2, 1.5)
        modes, means, effects = self._as_floats
        texture = np.tensordot(amounts.astype(np.float32), modes, 1) + means[group] + np.float32(tone) * effects
        shape = (
            self.shape_means[group]
            + _plausible(random, len(self.shape_modes)) * self.shape_spreads * _SHAPE_VARIETY * variety
        )
        change = np.clip(shape - own_shape, -4 * self.shape_spreads, 4 * self.shape_spreads)
        lightest = 2 + 3 * float(np.clip(tone, 0, 1))  # light irises only with light skin
        iris = _IRIS_COLOURS[int(random.uniform(0, lightest))] * random.uniform(0.85, 1.15)
        radius = {"infant": 0.265, "child": 0.245}.get(age_group, 0.225)
        return Surrogate(mirrored(texture), (change @ self.shape_moves).reshape(-1, 3), iris.astype(np.float32), radius)

    @cached_property
    def _as_floats(self) -> list[Array]:
        return [each.astype(np.float32) for each in (self.texture_modes, self.texture_means, self.texture_effects[-1])]

    @cached_property
    def _creases(self) -> dict[int, Array]:
        effects = mirrored(self.texture_effects[:-1])
        return {size: np.array([rescaled(each, (size, size)) for each in effects]) for size in _CREASE_PX}

    def creases(self, frontal: Array, size: int) -> Array:
        """The folds and shadows that go with a shape's expression, as a texture to add, of about ``size``."""
        amounts = (expression_of(frontal) - self.effect_means[:-1]) / self.effect_spreads[:-1]
        return np.tensordot(
            amounts.clip(-2, 2.5).astype(np.float32), self._creases.get(size, self._creases[TEXTURE_PX]), 1
        )


def _plausible(random: np.random.Generator, count: int) -> Array:
    """Normal draws without the tails, where a linear model stops looking like a face."""
    return np.asarray(1.8 * np.tanh(random.standard_normal(count) / 1.5))


@cache
def shipped_appearance() -> Appearance:
    return Appearance(**load_arrays("appearance"))
