"""Give each person the synthetic identity that they wear throughout a clip."""

import hashlib
from dataclasses import dataclass

import numpy as np

from webui_anon.core.arrays import Image
from webui_anon.core.faces import AgeGroup, Face, Gender
from webui_anon.pipeline.analyze import Analysis
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.synthesis.appearance import Look
from webui_anon.synthesis.render import shipped_renderer
from webui_anon.synthesis.views import View, blended, direction_of

_SHAPE_SAMPLES = 40


@dataclass(frozen=True, eq=False)
class Role:
    seed: int
    age_group: AgeGroup
    gender: Gender
    look: Look
    views: tuple[View, ...] = ()
    """Keyframes that the WebUI painted."""
    portrait: Image | None = None
    """An upload of the surrogate, for a ControlNet reference unit."""
    requests: int = 0
    failure: str | None = None
    """Why the WebUI painted no keyframe."""

    def look_in(self, face: Face) -> Look:
        assert face.landmarks
        return blended(self.look, self.views, face.landmarks)


def seed_for(secret: bytes, *names: object) -> int:
    """Without the secret, nothing about one face's seed tells of another's."""
    return int.from_bytes(hashlib.blake2b(ascii(names).encode(), key=secret, digest_size=16).digest())


def cast(analysis: Analysis, secret: bytes, name: str) -> dict[int, Role]:
    """A role for everyone who has a mesh in some frame."""
    renderer, roles = shipped_renderer(), {}
    for person, faces in analysis.meshed_by_person().items():
        meshes = sorted((face.landmarks for face in faces if face.landmarks), key=lambda m: np.hypot(*direction_of(m)))
        frontal = meshes[: len(meshes) // 2 + 1]
        frontal = frontal[:: len(frontal) // _SHAPE_SAMPLES + 1]
        shapes = [renderer.appearance.identity_of(renderer.template.frontal(mesh.points), mesh) for mesh in frontal]
        light = np.median([face.light for face in faces if face.light is not None], 0)
        age_group, gender = shipped_attributes()(analysis.embeddings[person])
        seed = seed_for(secret, name, person)
        look = renderer.appearance.draw(seed, age_group, gender, np.mean(shapes, 0), light)
        roles[person] = Role(seed, age_group, gender, look)
    return roles
