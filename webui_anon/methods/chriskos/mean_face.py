"""The mean face and the radius of the smallest sphere around a set of faces."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.colour import brightness
from webui_anon.core.errors import ConfigError
from webui_anon.core.geometry import resize
from webui_anon.core.recognizer import distances
from webui_anon.runtime.atomic import atomic_path

FORMAT_VERSION = 1
_MOST_SVDD_FACES = 3000


def svdd_radius(points: Array, cost: float) -> float:
    """Equations 13-18 on (N, D) points. A ``cost`` of 1 or more leaves no point outside."""
    from sklearn.svm import OneClassSVM  # slow to import

    # With this kernel and nu, a one-class SVM solves SVDD's dual; with a linear kernel it solves another problem.
    nu = min(1 / (len(points) * min(cost, 1)), 1 - 1e-9)
    fit = OneClassSVM(kernel="precomputed", nu=nu, tol=1e-6).fit(-(distances(points, points) ** 2))
    support = points[fit.support_]
    centre = np.average(support, 0, fit.dual_coef_[0])
    return float(np.linalg.norm(support - centre, axis=1).min())


@dataclass(frozen=True)
class MeanFace:
    mean: Array
    """(H, W, C)."""
    svdd_radius: float
    aligned: bool
    """Whether it is of faces aligned by their mesh, or of whole pictures."""

    @classmethod
    def fit(cls, faces: Array, *, aligned: bool, cost: float, weights: Array | None = None) -> "MeanFace":
        """``faces`` is (N, H, W, C)."""
        points = faces[:: len(faces) // (_MOST_SVDD_FACES + 1) + 1]
        radius = svdd_radius(points.reshape(len(points), -1) / np.sqrt(faces.shape[3]), cost)
        return cls(np.average(faces, 0, weights), radius, aligned)  # equation 20

    def like(self, face: Array) -> Array:
        """The mean at a face's size, and grey if the face is."""
        mean = np.atleast_3d(resize(self.mean, face.shape[1::-1]))
        return brightness(mean)[..., None] if face.shape[2] < mean.shape[2] else mean

    def save(self, path: Path) -> None:
        content = io.BytesIO()
        fields = {"mean": self.mean.astype(np.float32), "svdd_radius": self.svdd_radius, "aligned": self.aligned}
        np.savez_compressed(content, format_version=FORMAT_VERSION, allow_pickle=False, **fields)  # type: ignore[arg-type]
        with atomic_path(path) as scratch:
            scratch.write_bytes(content.getvalue())

    @classmethod
    def load(cls, path: Path) -> "MeanFace":
        try:
            with path.open("rb") as file, np.load(file) as stored:
                if stored["format_version"] != FORMAT_VERSION:
                    raise ConfigError(f"{path} was saved by a newer webui-anon. Upgrade to use it.")
                return cls(stored["mean"].astype(float), float(stored["svdd_radius"]), bool(stored["aligned"]))
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise ConfigError(f"{path} is neither a folder of faces nor a mean-face.npz from a work folder.") from None
