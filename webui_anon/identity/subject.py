"""With ``--identity per-folder``: a folder's main subject, who has the same surrogate in all of its files."""

from collections import defaultdict
from dataclasses import dataclass

from webui_anon.analysis.analyze import Analysis
from webui_anon.core.arrays import Array
from webui_anon.core.recognizer import distance
from webui_anon.identity.spec import SurrogateSpec
from webui_anon.recognize.same_person import ACROSS_FILES


def folder_of(name: str) -> str:
    """The first folder below the input. Files at the top share one."""
    return name.partition("/")[0] if "/" in name else ""


@dataclass(frozen=True)
class Subject:
    spec: SurrogateSpec
    embedding: Array

    def among(self, analysis: Analysis) -> set[int]:
        """The people of a clip who are the subject: the nearest first, and never two who are seen together."""
        apart = {person: distance(self.embedding, each) for person, each in analysis.embeddings.items()}
        frames: dict[int, set[int]] = defaultdict(set)
        for face in analysis.faces:
            frames[face.person].update(() if face.bridged else [face.frame])
        chosen: set[int] = set()
        for person in sorted(apart, key=apart.__getitem__):
            same = ACROSS_FILES.matches(self.embedding, analysis.embeddings[person][None])[0]
            if same and all(frames[person].isdisjoint(frames[other]) for other in chosen):
                chosen.add(person)
        return chosen
