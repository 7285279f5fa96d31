"""With ``--identity per-folder``: find the main subject of each folder, and choose their surrogate."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from webui_anon.batch.inputs import Input
from webui_anon.batch.sampling import sample_frames
from webui_anon.core.arrays import Array, Image, evenly_spaced
from webui_anon.core.faces import prominence
from webui_anon.core.geometry import longer_side
from webui_anon.core.recognizer import distance
from webui_anon.identity.check import IdentityCheck
from webui_anon.identity.samples import Sample
from webui_anon.identity.spec import FaceShape, SurrogateSpec, seed_for
from webui_anon.identity.subject import Subject, folder_of
from webui_anon.methods.masked_frame import MaskedFrame
from webui_anon.pipeline.context import Context
from webui_anon.recognize.same_person import ACROSS_FILES
from webui_anon.runtime.threads import ordered_map
from webui_anon.store.subjects import SubjectRecord, SubjectStore
from webui_anon.store.workfolder import WorkFolder

_MOST_FILES, _MOST_SAMPLES = 16, 8


class _Appearance(NamedTuple):
    sample: Sample
    embedding: Array
    prominence: float


def subjects_of(files: Sequence[Input], work: WorkFolder, context: Context) -> dict[str, Subject]:
    """By folder. A subject is stored once chosen, so that files added to a study later get the same surrogate."""
    folders = defaultdict(list)
    for each in files:
        folders[folder_of(each.name)].append(each)
    store, drawn_by = SubjectStore(work.path), seed_for(context.secret, "subjects", context.settings.age_group)
    records = store.read(drawn_by)
    new = sorted(folders.keys() - records.keys())
    found = ordered_map(lambda name: _find_subject(folders[name], context), new)
    records |= {name: SubjectRecord.of(subject) for name, subject in zip(new, found, strict=True) if subject}
    if not context.settings.dry_run:
        store.write(drawn_by, records)
    return {name: record.subject() for name, record in records.items()}


def _appearances_in(image: Image, context: Context) -> list[_Appearance]:
    models = context.models
    faces = [models.fit_landmarks(image, face) for face in models.detector.find(image)]
    masked = MaskedFrame.of(image, faces, context.methods)
    return [
        _Appearance(
            Sample(*masked.around(face, face.box + longer_side(face.box) * np.array([-0.6, -0.6, 0.6, 0.6]))),
            models.embed(image, face.landmarks),
            prominence(face, image.shape[1::-1]),
        )
        for face in masked.masks
        if face.landmarks
    ]


def _appearances_of(embedding: Array, pictures: list[list[_Appearance]]) -> list[_Appearance]:
    """In each picture, the nearest face, if it is the same person's."""
    nearest = [min(picture, key=lambda each: distance(embedding, each.embedding)) for picture in pictures]
    return list(compress(nearest, ACROSS_FILES.matches(embedding, np.array([each.embedding for each in nearest]))))


def _find_subject(files: list[Input], context: Context) -> Subject | None:
    """Whoever is in most of a sample of the files; of equals, the largest and most central."""
    pictures = list(filter(None, sample_frames(files, _MOST_FILES, partial(_appearances_in, context=context))))
    if not pictures:
        return None
    people = (_appearances_of(each.embedding, pictures) for picture in pictures for each in picture)
    main = max(people, key=lambda person: (len(person), sum(each.prominence for each in person)))
    samples = evenly_spaced([each.sample for each in main], _MOST_SAMPLES)
    embedding, settings = np.mean([each.embedding for each in main], 0), context.settings
    seed = seed_for(context.secret, "folder", folder_of(files[0].name))
    spec = SurrogateSpec.like([sample.face for sample in samples], embedding, seed, settings.age_group)
    if settings.identity_check:
        shapes = [FaceShape.of([sample.face]) for sample in samples]
        spec = IdentityCheck(context.models, samples).first_passing(spec, shapes, settings.draws).spec
    return Subject(spec, embedding)
