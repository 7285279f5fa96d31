"""Everything that is read from one side alone, so that an original is analyzed once for any number of outputs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from webui_anon.analysis.analyze import measure
from webui_anon.analysis.backdrop import open_as_seen
from webui_anon.analysis.models import Models
from webui_anon.core.arrays import Array, Image
from webui_anon.core.clip import AS_STORED, Clip, Footage, Frame, Framing
from webui_anon.core.faces import AgeGroup, Face, Gender, boxes_of
from webui_anon.core.landmarks import Landmarks
from webui_anon.core.recognizer import Recognizer
from webui_anon.media.files import open_clip
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.runtime.threads import ordered_map
from webui_anon.track.decide import is_clear


@dataclass(frozen=True, eq=False)
class Reading:
    """One face. All but ``face`` needs a mesh."""

    face: Face
    embedding: Array | None = None
    """By the judging recognizer."""
    age_group: AgeGroup | None = None
    gender: Gender | None = None
    age_years: float | None = None
    labels: dict[str, str] = field(default_factory=dict)
    """Gender, race and emotion by deepface, if it is loaded. They outrank our own classifier's."""
    artifact_ratio: float | None = None


@dataclass(frozen=True)
class FileReading:
    path: Path
    frames: list[list[Reading]]
    times_s: list[float]
    sizes: list[tuple[int, int]]
    heads: list[Array]
    """By frame, the boxes of the confirmed faces, also where they are too faint to be read."""
    backdrop: int | None = None
    framing: Framing = AS_STORED

    def open_alike(self, path: Path) -> Clip:
        """This file again, or an output of it."""
        return open_clip(path, accept_damaged=path == self.path, backdrop=self.backdrop)


@dataclass(frozen=True)
class Reader:
    models: Models
    judge: Recognizer
    attributes: Callable[[Image, Face], tuple[float, dict[str, str]]] | None = None
    artifacts: Callable[[Image, Landmarks], float] | None = None

    def original(self, path: Path) -> FileReading:
        clip, backdrop = open_as_seen(lambda level: open_clip(path, accept_damaged=True, backdrop=level), self.models)
        return replace(self.file(path, clip), backdrop=backdrop, framing=clip.framing)

    def file(self, path: Path, clip: Footage) -> FileReading:
        analysis = measure(clip, self.models)

        def read(frame: Frame) -> tuple[list[Reading], tuple[int, int]]:
            faces = filter(is_clear, analysis.frames[frame.index])
            return [self.face(frame.pixels, face) for face in faces], frame.pixels.shape[1::-1]

        frames, sizes = zip(*ordered_map(read, clip.frames()), strict=True)
        heads = [boxes_of(face for face in faces if face.fate == "face") for faces in analysis.frames]
        return FileReading(path, list(frames), analysis.times_s, list(sizes), heads)

    def face(self, image: Image, face: Face) -> Reading:
        if face.landmarks is None:
            return Reading(face)
        own, attributes = self.models.exact_embed(image, face.landmarks), shipped_attributes()
        embedding = own if self.judge is self.models.exact_embed else self.judge(image, face.landmarks)
        years, labels = self.attributes(image, face) if self.attributes else (attributes.age_years(own), {})
        ratio = self.artifacts(image, face.landmarks) if self.artifacts else None
        return Reading(face, embedding, *attributes(own), years, labels, ratio)


def every(reading: FileReading) -> Iterator[Reading]:
    return (each for frame in reading.frames for each in frame)
