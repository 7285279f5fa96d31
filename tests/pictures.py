"""Public-domain pictures of real people, and ways to ask whether they are still there."""

from functools import cache

import numpy as np
from PIL import Image

from tests import assets
from webui_anon.core.geometry import longer_side

SAME_PERSON = 0.55
"""dlib distances below this are accepted as one person at about 0.1% false accepts, on LFW."""


def read(path):
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB"))


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, **options)


@cache
def picture(name):
    return read(next(assets.PICTURES.glob(f"{name}.*")))


def collins():
    """256 px, with a face of about 110."""
    return picture("astronaut")[:256, 96:352]


@cache
def hopper():
    return np.asarray(Image.fromarray(picture("grace_hopper")[:460, 30:490]).resize((256, 256), Image.LANCZOS))


def pair():
    return np.hstack([collins(), hopper()])


def no_face():
    return picture("brick")[:200, :240]


def meshed(models, image):
    faces = (
        models.fit_landmarks(image, face)
        for face in models.detector.find(image)
        if longer_side(face.box) > 30 and face.score > 0.8
    )
    return [face for face in faces if face.landmarks]


def identities(models, image):
    return [models.embed(image, face.landmarks) for face in meshed(models, image)]


def nearest(models, image, *originals):
    """How close any face in the picture comes to any person in the originals. Infinite if it shows none."""
    people = [embedding for original in originals for embedding in identities(models, original)]
    assert people
    return min((np.linalg.norm(a - b) for a in identities(models, image) for b in people), default=np.inf)


def changed(before, after):
    return (before != after).any(2)
