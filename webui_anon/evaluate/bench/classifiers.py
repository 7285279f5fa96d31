"""The evaluation of Chriskos et al.: how often classifiers trained on clean crops fail on processed ones."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline

from webui_anon.core.arrays import Array
from webui_anon.core.colour import brightness
from webui_anon.core.errors import ConfigError, MediaError
from webui_anon.evaluate.bench.files import media_in, subjects
from webui_anon.media.files import open_clip
from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.chriskos.method import Transform, as_values, transform_for
from webui_anon.methods.chriskos.projection import Projection
from webui_anon.settings.model import PROJECTIONS, Settings

FORMAT_VERSION = 1
_LDA_COMPONENTS = 150  # LDA needs fewer dimensions than pictures, so PCA comes first
_FEWEST_TRAINING = 5  # for the largest k
_MOST_VALUES = 400_000_000


def _flat(faces: Array) -> Array:
    return faces.reshape(len(faces), -1)


def _plain(names: list[str]) -> dict[str, Any]:
    every = {"knn": KNeighborsClassifier(1), "knn3": KNeighborsClassifier(3), "knn5": KNeighborsClassifier(5)}
    return {
        name: (every | {"naive_bayes": GaussianNB(), "nearest_centroid": NearestCentroid()})[name] for name in names
    }


CLASSIFIERS = ["knn", "knn3", "knn5", "naive_bayes", "nearest_centroid"]


@dataclass(frozen=True)
class Split:
    """Grey crops as (N, H, W, 1), half of each person's in each part."""

    train: Array
    train_people: Array
    test: Array
    test_people: Array

    @classmethod
    def of(cls, folder: Path, seed: int) -> "Split":
        paths = media_in(folder, [])
        people = subjects(list(paths))
        faces: list[Array] = []
        for name in people:
            try:
                values = as_values(next(open_clip(paths[name]).frames()).pixels)
            except (MediaError, OSError) as error:
                raise ConfigError(f"{paths[name]}: {error}") from error
            faces.append(brightness(values)[..., None] if values.shape[2] == 3 else values)
            if faces[-1].shape != faces[0].shape:
                raise ConfigError(
                    f"{paths[name]} has another size than the first picture. All must be crops of one size."
                )
            if faces[0].size * len(people) > _MOST_VALUES:
                raise ConfigError(f"{folder} is over the limit of {_MOST_VALUES:,} pixels in all. Shrink the crops.")
        labels, random = np.array(list(people.values())), np.random.default_rng(abs(seed))
        training = np.zeros(len(labels), bool)
        for person in np.unique(labels):
            own = random.permutation(np.flatnonzero(labels == person))
            training[own[: (len(own) + 1) // 2]] = True
        if training.all() or training.sum() < _FEWEST_TRAINING or training.sum() == len(set(labels)):
            raise ConfigError(
                f"{folder} must hold a folder for each of two or more people, with several pictures each."
            )
        every = np.array(faces)
        return cls(every[training], labels[training], every[~training], labels[~training])


@dataclass(frozen=True)
class Evaluation:
    split: Split
    svdd_c: float = 1

    @cached_property
    def mean_face(self) -> MeanFace:
        """Of the training half, which is all that a real attacker's classifier was shown too."""
        return MeanFace.fit(self.split.train, aligned=False, cost=self.svdd_c)

    def transform(self, settings: Settings) -> Transform:
        mean_face = None
        if settings.method in PROJECTIONS:
            mean_face = MeanFace.load(settings.mean_face) if settings.mean_face else self.mean_face
        return transform_for(settings.method, settings, mean_face)

    def _errors(self, train: Array, tests: list[Array], names: list[str], prefix: str = "") -> list[dict[str, float]]:
        split = self.split
        fitted = {name: each.fit(train, split.train_people) for name, each in _plain(names).items()}
        return [
            {
                f"{prefix}{name}_error": float(np.mean(each.predict(test) != split.test_people))
                for name, each in fitted.items()
            }
            for test in tests
        ]

    def _all_errors(self, train: Array, *tests: Array) -> list[dict[str, float]]:
        train, flat = _flat(train), [_flat(test) for test in tests]
        components = min(_LDA_COMPONENTS, len(train) - len(set(self.split.train_people)), train.shape[1])
        lda = make_pipeline(PCA(components, random_state=0), LinearDiscriminantAnalysis()).fit(
            train, self.split.train_people
        )
        with_lda = self._errors(lda.transform(train), [lda.transform(test) for test in flat], CLASSIFIERS, "lda_")
        return [a | b for a, b in zip(self._errors(train, flat, CLASSIFIERS), with_lda, strict=True)]

    def as_in_paper(self, settings: Settings) -> dict[str, float]:
        """Only what the paper's tables show: 1-NN and naive Bayes errors, and mMSE."""
        processed = np.array(list(map(self.transform(settings), self.split.test)))
        (errors,) = self._errors(_flat(self.split.train), [_flat(processed)], ["knn", "naive_bayes"])
        return errors | {"mmse": float(np.mean((processed - self.split.test) ** 2))}  # equation 22

    def in_full(self, settings: Settings) -> dict[str, Any]:
        """Errors as fractions: of each classifier, on clean pictures too, and of a parrot trained on processed ones."""
        split, transform = self.split, self.transform(settings)
        train, test = (np.array(list(map(transform, part))) for part in (split.train, split.test))
        processed, clean = self._all_errors(split.train, test, split.test)
        (parrot,) = self._all_errors(train, test)
        people = len(set(split.train_people))
        return {
            "format_version": FORMAT_VERSION,
            "method": settings.method,
            "radius": transform.radius_at(test.shape[1:]) if isinstance(transform, Projection) else None,
            "people": people,
            "train_pictures": len(train),
            "test_pictures": len(test),
            "chance_error": 1 - 1 / people,
            "mmse": float(np.mean((test - split.test) ** 2)),
            **processed,
            **{f"clean_{key}": value for key, value in clean.items()},
            **{f"parrot_{key}": value for key, value in parrot.items()},
        }
