"""PAL4Inpaint's perceptual artifact ratio, from a TorchScript file that the user supplies."""

import threading
import warnings
from pathlib import Path

import numpy as np

from webui_anon.core.arrays import Image
from webui_anon.core.errors import ModelError
from webui_anon.core.geometry import fill_polygon, hull_of, invert, resample, transform, window
from webui_anon.core.landmarks import Landmarks
from webui_anon.evaluate.bench.thesis import artifact_ratio
from webui_anon.runtime.extras import supplied, torch_for

ADDRESS = "https://github.com/owenzlz/PAL4Inpaint"
_SIZE, _FACES = (512, 512), 1.6  # a small crop, so that other faces' artifacts do not count
_MEAN, _SPREAD = np.array([123.675, 116.28, 103.53], np.float32), np.array([58.395, 57.12, 57.375], np.float32)


class Pal4Inpaint:
    def __init__(self, weights: Path, device: str) -> None:
        supplied(weights, "best_mIoU_iter_1800_torchscript.pth", ADDRESS)
        self._torch, self._device, self._one_call = torch_for(device, "pal"), device, threading.Lock()
        try:
            with warnings.catch_warnings(action="ignore"):  # torch deprecates the only format that it is published in
                self._model = self._torch.jit.load(weights, map_location=device).eval()
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"{weights} is no TorchScript file. Get PAL4Inpaint's from {ADDRESS}.") from error

    def __call__(self, image: Image, mesh: Landmarks) -> float:
        """Artifact pixels around a face, over the pixels of its hull."""
        view = window(mesh.skin.mean(0)[:2], _FACES * mesh.size, mesh.roll_rad, _SIZE)
        batch = ((resample(image, view, _SIZE) - _MEAN) / _SPREAD).transpose(2, 0, 1)[None]
        with self._one_call, self._torch.inference_mode():
            artifacts = self._model(self._torch.from_numpy(batch.copy()).to(self._device))[0].argmax(0).cpu().numpy()
        hull = transform(invert(view), hull_of(mesh.named.skin)) * len(artifacts) / _SIZE[1]
        return artifact_ratio(artifacts, fill_polygon(hull, artifacts.shape))
