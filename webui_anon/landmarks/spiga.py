"""SPIGA with WFLW weights: the thesis's 98 points and head pose. The only importer of spiga."""

import importlib.util
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.errors import ModelError
from webui_anon.core.geometry import bounds, centre, extent, resample, rotation_matrix, window
from webui_anon.core.landmarks import Landmarks, WflwLandmarks
from webui_anon.runtime.extras import require, supplied, torch_for

WEIGHTS = "spiga_wflw.pt"
ADDRESS = "https://drive.google.com/uc?export=download&confirm=yes&id=1h0qA5ysKorpeDNRXe9oYkVcVe8UYyzP7"
_CROP_PX, _CROP_FACES = 320, 2  # SPIGA cuts 1.6 boxes out of this, at 256 px


@contextmanager
def _pkg_resources() -> Iterator[None]:
    """spiga finds its own files through pkg_resources, which setuptools no longer has."""

    def resource_filename(package: str, name: str) -> str:
        spec = importlib.util.find_spec(package)
        assert spec and spec.submodule_search_locations
        return str(Path(spec.submodule_search_locations[0]) / name)

    before = sys.modules.get("pkg_resources")
    sys.modules["pkg_resources"] = SimpleNamespace(resource_filename=resource_filename)  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules["pkg_resources"]
        sys.modules |= {"pkg_resources": before} if before else {}


def spiga_parts() -> tuple[Any, Any, Any]:
    """Its framework module, its WFLW configuration, and its function from Euler angles to a rotation."""
    with _pkg_resources():
        framework = require("spiga.inference.framework", "spiga")
    to_matrix = require("spiga.models.gnn.pose_proj", "spiga").euler_to_rotation_matrix
    return framework, framework.ModelConfig("wflw", load_model_url=False), to_matrix


def axes_of(model_to_camera: Array) -> Array:
    """``Landmarks.axes`` from SPIGA's rotation. Its head has x forwards, y to its right and z downwards."""
    forwards, rightwards, downwards = model_to_camera.T
    return np.array([-rightwards, downwards, -forwards])


class Spiga:
    def __init__(self, weights: Path, device: str) -> None:
        supplied(weights, WEIGHTS, ADDRESS)
        self._torch = torch = torch_for(device, "spiga")
        framework, config, self._to_matrix = spiga_parts()
        # Its own constructor and its moving of data both insist on CUDA, so both are done here.
        spiga = object.__new__(framework.SPIGAFramework)
        spiga.model_cfg, spiga.transforms = config, framework.pretreat.get_transformers(config)
        spiga.model = framework.SPIGA(num_landmarks=config.dataset.num_landmarks, num_edges=config.dataset.num_edges)
        try:
            spiga.model.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
        except Exception as error:
            raise ModelError(
                f"{weights} is not SPIGA's WFLW model ({type(error).__name__}). Get it from {ADDRESS}."
            ) from error
        spiga.model.to(device).eval()
        spiga._data2device = lambda tensor: tensor.to(device)
        head = framework.pretreat.AddModel3D(
            config.dataset.ldm_ids, config.ftmap_size, config.focal_ratio, totensor=True
        )()
        spiga.model3d, spiga.cam_matrix = head["model3d"].to(device), head["cam_matrix"].to(device)
        self._spiga, self._one_call = spiga, threading.Lock()

    def __call__(self, image: Image, mesh: Landmarks) -> WflwLandmarks:
        """The mesh says where the face is and which way is up, since SPIGA knows only upright faces."""
        rotation, size = rotation_matrix(mesh.roll_rad), (_CROP_PX, _CROP_PX)
        upright = bounds(mesh.skin[:, :2] @ rotation)
        side = _CROP_FACES * float(extent(upright).max())
        view = window(rotation @ centre(upright), side, mesh.roll_rad, size)
        box = extent(upright) * _CROP_PX / side
        bgr = np.ascontiguousarray(resample(image, view, size)[..., ::-1])
        with self._one_call, self._torch.inference_mode():
            found = self._spiga.inference(bgr, [[*((_CROP_PX - box) / 2).tolist(), *box.tolist()]])
            matrix = self._to_matrix(self._torch.tensor([found["headpose"][0][:3]]))[0].numpy()
        return WflwLandmarks.of(np.array(found["landmarks"][0]), axes_of(matrix)).moved(view)
