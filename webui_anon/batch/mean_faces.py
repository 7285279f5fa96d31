"""Which mean face a run's projections use: its own faces', a reference folder's, a saved one or the shipped one."""

import logging
from collections.abc import Sequence

import numpy as np

from webui_anon.analysis.models import Models
from webui_anon.batch.inputs import Input, list_inputs
from webui_anon.batch.sampling import sample_frames
from webui_anon.core.arrays import Array, Image
from webui_anon.core.errors import ConfigError
from webui_anon.core.geometry import no_larger_than, resample, resize
from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.chriskos.method import aligned_size, aligned_view
from webui_anon.recognize.same_person import FOR_COUNTING
from webui_anon.runtime.shipped import DATA_FOLDER
from webui_anon.settings.model import Settings

log = logging.getLogger(__name__)

FEWEST_PEOPLE = 10
_MOST_FILES, _MOST_CROPS = 200, 3000
_MOST_CROP_PX = 128


def mean_face_for(files: Sequence[Input], models: Models, settings: Settings) -> MeanFace:
    given = settings.mean_face
    if given and not given.is_dir():
        saved = MeanFace.load(given)
        if saved.aligned == settings.whole_image:
            raise ConfigError(f"{given} was fitted {'without' if saved.aligned else 'with'} --whole-image.")
        return saved
    sources = [each for each in list_inputs([given]) if not each.skipped_because] if given else files
    faces, people = _whole_pictures(sources) if settings.whole_image else _aligned_faces(sources, models, settings)
    count = len(set(people))
    if count >= FEWEST_PEOPLE:
        log.info(f"The mean face is of {len(faces)} faces in {given or 'this run'}.")
        weights = 1 / np.bincount(people)[people]  # each person weighs the same, however often they are shown
        return MeanFace.fit(
            np.array(faces) / 255, aligned=not settings.whole_image, cost=settings.svdd_c, weights=weights
        )
    if given:
        raise ConfigError(f"{given} shows {count} people, and a mean face needs {FEWEST_PEOPLE} to hide among.")
    log.info(f"Fewer than {FEWEST_PEOPLE} people to hide among, so the shipped mean face is used.")
    return MeanFace.load(DATA_FOLDER / f"mean_{'crop' if settings.whole_image else 'face'}.npz")


def _whole_pictures(files: Sequence[Input]) -> tuple[list[Image], list[int]]:
    """Nothing is detected here, so each different picture counts as a person."""
    shrunk = sample_frames(files, _MOST_CROPS, lambda image: no_larger_than(image, _MOST_CROP_PX))
    pictures = list({each.tobytes(): each for each in shrunk}.values())
    return [resize(each, pictures[0].shape[1::-1]) for each in pictures], list(range(len(pictures)))


def _aligned_faces(files: Sequence[Input], models: Models, settings: Settings) -> tuple[list[Image], list[int]]:
    size = aligned_size(settings.aligned_size)

    def read(image: Image) -> list[tuple[Image, Array]]:
        meshes = filter(None, (models.mesh(image, face) for face in models.detector.find(image)))
        return [(resample(image, aligned_view(mesh, size), size), models.embed(image, mesh)) for mesh in meshes]

    found = [face for faces in sample_frames(files, _MOST_FILES, read) for face in faces]
    first_seen: list[Array] = []
    people = []
    for _, embedding in found:
        people.append(int(np.argmax(FOR_COUNTING.matches(embedding, np.array([*first_seen, embedding])))))
        if people[-1] == len(first_seen):
            first_seen.append(embedding)
    return [face for face, _ in found], people
