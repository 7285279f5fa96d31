"""``--identity per-folder``: the main subject of each subfolder, and the one face that they wear in all its files."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import prominence
from webui_anon.core.geometry import longer_side
from webui_anon.core.recognizer import distance, distances
from webui_anon.pipeline.analyze import Analysis
from webui_anon.pipeline.audition import Audition
from webui_anon.pipeline.inputs import Input
from webui_anon.pipeline.models import Models
from webui_anon.pipeline.roles import Build, Identity, seed_for
from webui_anon.pipeline.samples import Sample
from webui_anon.pipeline.scene import Kit, Scene
from webui_anon.pipeline.survey import spread, survey
from webui_anon.settings.model import Settings

_SAME = 0.6
"""Wide, since a child changes over a study. It tells a child from a parent, but not from another child."""
_FILES, _TRIED_ON = 16, 8


def folder_of(name: str) -> str:
    """The first folder below the input. Files at the top share one."""
    return name.partition("/")[0] if "/" in name else ""


@dataclass(frozen=True)
class Subject:
    identity: Identity
    embedding: Array

    def among(self, analysis: Analysis) -> set[int]:
        """The people of a clip who are the subject: the nearest first, and never two who are seen together."""
        apart = {person: distance(self.embedding, each) for person, each in analysis.embeddings.items()}
        frames: dict[int, set[int]] = defaultdict(set)
        for face in analysis.faces:
            frames[face.person].update(() if face.bridged else [face.frame])
        chosen: set[int] = set()
        for person in sorted((person for person in apart if apart[person] < _SAME), key=apart.__getitem__):
            if all(frames[person].isdisjoint(frames[other]) for other in chosen):
                chosen.add(person)
        return chosen

    def as_json(self) -> dict[str, Any]:
        return {"identity": asdict(self.identity), "embedding": self.embedding.round(5).tolist()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Subject":
        return cls(Identity(**stored["identity"]), np.array(stored["embedding"]))


def find_subject(files: list[Input], models: Models, kit: Kit, settings: Settings, secret: bytes) -> Subject | None:
    """Whoever is in most of a sample of the files; of equals, the largest and most central."""

    def read(image: Image) -> list[tuple[Sample, Array, float]]:
        scene = Scene.of(image, [models.described(image, face) for face in models.find(image)], kit)
        return [
            (
                Sample(*scene.around(face, face.box + longer_side(face.box) * np.array([-0.6, -0.6, 0.6, 0.6]))),
                models.embed(image, face.landmarks),
                prominence(face, image.shape[1::-1]),
            )
            for face in scene.masks
            if face.landmarks
        ]

    pictures = [picture for picture in survey(files, _FILES, read) if picture]
    if not pictures:
        return None

    def appearances(embedding: Array) -> list[tuple[Sample, Array, float]]:
        nearest = ((distances(embedding[None], np.array([each[1] for each in own]))[0], own) for own in pictures)
        return [own[apart.argmin()] for apart, own in nearest if apart.min() < _SAME]

    groups = (appearances(embedding) for picture in pictures for _, embedding, _ in picture)
    main = max(groups, key=lambda group: (len(group), sum(each[2] for each in group)))
    samples, embedding = spread([each[0] for each in main], _TRIED_ON), np.mean([each[1] for each in main], 0)
    seed = seed_for(secret, "folder", folder_of(files[0].name))
    identity = Identity.like([sample.face for sample in samples], embedding, seed, settings.age_group)
    if settings.identity_check:
        builds = [Build.of([sample.face]) for sample in samples]
        identity = Audition(models, samples).first_passing(identity, builds, settings.draws).identity
    return Subject(identity, embedding)
