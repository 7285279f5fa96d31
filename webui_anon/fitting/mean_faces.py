"""The mean faces that projections use when a run has too few people of its own."""

import numpy as np

from webui_anon.core.geometry import resample, window
from webui_anon.fitting.donors import Donor
from webui_anon.fitting.shape import is_frontal
from webui_anon.methods.chriskos.mean_face import MeanFace
from webui_anon.methods.chriskos.method import aligned_size, aligned_view
from webui_anon.settings.model import Settings

_CROP_PX = (72, 96)


def fit_mean_faces(donors: list[Donor]) -> dict[str, MeanFace]:
    """One of aligned faces, and one framed as the paper's tight crops are."""
    donors = [donor for donor in donors if is_frontal(donor, 20)]
    size = aligned_size(Settings().aligned_size)
    aligned, crops = [], []
    for donor in donors:
        mesh = donor.landmarks
        aligned.append(resample(donor.image, aligned_view(mesh, size), size))
        crops.append(
            resample(donor.image, window(mesh.skin.mean(0)[:2], 0.8 * mesh.size, mesh.roll_rad, _CROP_PX), _CROP_PX)
        )
    return {
        "mean_face": MeanFace.fit(np.array(aligned) / 255, aligned=True, cost=1),
        "mean_crop": MeanFace.fit(np.array(crops) / 255, aligned=False, cost=1),
    }
