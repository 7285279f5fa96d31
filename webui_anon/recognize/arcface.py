"""Any ArcFace-style ONNX model: an aligned RGB face scaled to -1..1 in, an embedding out."""

from pathlib import Path

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.errors import ModelError
from webui_anon.core.geometry import invert, resample, similarity
from webui_anon.core.landmarks import Landmarks
from webui_anon.runtime.onnx import OnnxNet

_SIDE_PX = 112
ARCFACE_POINTS = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
"""Where ArcFace models expect ``Landmarks.five``."""
ARCFACE_THRESHOLD = 0.68
"""deepface's, which the thesis uses."""


def arcface_chip(image: Image, landmarks: Landmarks, side_px: int = _SIDE_PX) -> Image:
    return resample(image, invert(similarity(landmarks.five, ARCFACE_POINTS * side_px / _SIDE_PX)), (side_px, side_px))


class OnnxArcFace:
    by_cosine = True
    fixed_threshold = ARCFACE_THRESHOLD

    def __init__(self, path: Path) -> None:
        self.name = path.name
        try:
            self._net = OnnxNet(path.read_bytes())
            shape = self._net.input_shape
            self._channels_last = shape[3] == 3
            self._side_px = shape[2] if isinstance(shape[2], int) else _SIDE_PX
            self._embed(np.zeros((self._side_px, self._side_px, 3), np.uint8))
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelError(
                f"Cannot use {path} as a recognizer: {str(error).splitlines()[0][:200]}. "
                "It must be an ONNX model from one square RGB face, 1x3xNxN or 1xNxNx3, to an embedding."
            ) from error

    def _embed(self, chip: Image) -> Array:
        batch = (chip if self._channels_last else chip.transpose(2, 0, 1))[None] / np.float32(127.5) - 1
        return self._net(np.ascontiguousarray(batch, np.float32))[0].ravel()

    def __call__(self, image: Image, landmarks: Landmarks) -> Array:
        return self._embed(arcface_chip(image, landmarks, self._side_px))
