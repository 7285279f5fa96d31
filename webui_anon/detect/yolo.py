"""YOLOv8-face through ultralytics (AGPL-3.0), the thesis's detector. The only importer of ultralytics."""

import os
import threading
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.errors import ModelError
from webui_anon.core.faces import Face
from webui_anon.detect.networks import SCORE, face_of, nms, rows_of
from webui_anon.detect.tiling import Mosaic, Tile
from webui_anon.runtime.extras import require, supplied, torch_for

WEIGHTS = "yolov8n-face.pt"
ADDRESS = "https://github.com/akanametov/yolo-face/releases"
CONFIDENCE = 0.5


def offline_ultralytics(config_folder: Path) -> ModuleType:
    config_folder.mkdir(parents=True, exist_ok=True)
    # Read on import: without them it looks up hosts, sends analytics, installs packages and unpickles anything.
    os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
    os.environ |= {"YOLO_CONFIG_DIR": str(config_folder), "ULTRALYTICS_SAFE_LOAD": "1"}
    ultralytics = require("ultralytics", "ultralytics")
    ultralytics.settings.update(sync=False)
    return ultralytics


class YoloFace:
    """The whole picture at 640 px, as in the thesis, but at each of the four quarter turns."""

    def __init__(self, weights: Path, device: str, config_folder: Path) -> None:
        supplied(weights, WEIGHTS, ADDRESS)  # given a path that does not exist, ultralytics would ask GitHub for it
        torch_for(device, "ultralytics")
        ultralytics = offline_ultralytics(config_folder)
        try:
            self._model = ultralytics.YOLO(str(weights))
        except Exception as error:
            raise ModelError(
                f"{weights} is no YOLO checkpoint ({type(error).__name__}). Get it from {ADDRESS}."
            ) from error
        self._device, self._one_call = device, threading.Lock()

    def _upright(self, image: Image, min_score: float) -> Array:
        with self._one_call:
            bgr = np.ascontiguousarray(image[..., ::-1])
            (result,) = self._model.predict(bgr, conf=min_score, device=self._device, max_det=5000, verbose=False)
        boxes, scores = result.boxes.xyxy.cpu().numpy(), result.boxes.conf.cpu().numpy()
        return rows_of("yolo", boxes, scores, np.zeros(len(scores)))

    def __call__(self, image: Image) -> list[Face]:
        mosaic = Mosaic([Tile(image, np.ones(2), (0, 0), (1, np.inf))])
        rows = nms(np.vstack([mosaic.scan(self._upright, rotation, CONFIDENCE) for rotation in range(4)]))
        # Whoever chose this detector wants its faces hidden, whether or not CenterFace sees them.
        return [replace(face, confidence=face.score) for face in map(face_of, rows[np.argsort(-rows[:, SCORE])])]
