"""What a surrogate is drawn from, and the real face shape that it is fitted to."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import AgeGroup, Face, Gender
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.synthesis.appearance import Surrogate, tone_of
from webui_anon.synthesis.detail import with_fine_detail
from webui_anon.synthesis.keyframes import direction_of
from webui_anon.synthesis.render import shipped_renderer

_SHAPE_SAMPLES = 40
_CLOSE_UP_PX = 230
_VARIETY_BY_DRAW = (7, 12, 28), (1, 1.6, 2.4)
"""A small or blurred face resembles every average one, so later draws go further from the average."""
_MOST_VARIETY_BY_PX = (60, 120), (2.4, 1.4)  # on a large face, more variety looks harsh
_ROUGHNESS: dict[AgeGroup, float] = {"infant": 0, "child": 0.1, "teen": 0.3, "adult": 0.55, "senior": 1}


def seed_for(secret: bytes, *names: object) -> int:
    """Without the secret, nothing about one face's seed tells of another's."""
    return int.from_bytes(hashlib.blake2b(ascii(names).encode(), key=secret, digest_size=16).digest())


@dataclass(frozen=True)
class SurrogateSpec:
    """All that decides what a surrogate looks like."""

    seed: int
    age_group: AgeGroup
    gender: Gender
    skin_tone: float
    draw: int = 0

    @classmethod
    def like(cls, faces: list[Face], embedding: Array, seed: int, age_group: AgeGroup | None) -> "SurrogateSpec":
        seen_as, gender = shipped_attributes()(embedding)
        tone = np.median([tone_of(face.light) for face in faces if face.light is not None])
        return cls(seed, age_group or seen_as, gender, float(tone))

    def drawn_on(self, shape: "FaceShape") -> Surrogate:
        renderer, seed = shipped_renderer(), self.seed + self.draw
        variety = float(min(np.interp(self.draw, *_VARIETY_BY_DRAW), np.interp(shape.size_px, *_MOST_VARIETY_BY_PX)))
        surrogate = renderer.appearance.draw(
            seed, self.age_group, self.gender, shape.coefficients, self.skin_tone, variety
        )
        if shape.size_px < _CLOSE_UP_PX:
            return surrogate
        return replace(
            surrogate, texture=with_fine_detail(surrogate.texture, renderer.template, seed, _ROUGHNESS[self.age_group])
        )


@dataclass(frozen=True, eq=False)
class FaceShape:
    """A person's own face shape, without pose or expression, and the largest size at which it is seen."""

    coefficients: Array
    size_px: float

    @classmethod
    def of(cls, faces: list[Face]) -> "FaceShape":
        renderer = shipped_renderer()
        meshes = [face.landmarks for face in faces[:: len(faces) // (2 * _SHAPE_SAMPLES) + 1] if face.landmarks]
        frontal = sorted(meshes, key=lambda mesh: np.hypot(*direction_of(mesh)))[: len(meshes) // 2 + 1]
        shapes = [renderer.appearance.identity_of(renderer.template.frontal(mesh.points), mesh) for mesh in frontal]
        return cls(np.mean(shapes, 0), max(mesh.size for mesh in meshes))
