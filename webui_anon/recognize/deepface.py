"""ArcFace, and age, gender, race and emotion, through deepface. The only importer of deepface."""

import os
import threading
from typing import Any

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.errors import ConfigError, ModelError
from webui_anon.core.faces import Face
from webui_anon.core.geometry import centre, longer_side, resample, window
from webui_anon.core.landmarks import Landmarks
from webui_anon.recognize.arcface import ARCFACE_THRESHOLD, arcface_chip
from webui_anon.recognize.dlib_resnet import DlibResNet, dlib_chip
from webui_anon.runtime.extras import require
from webui_anon.runtime.onnx import available_providers

_PROVIDERS = {"cpu": "cpu", "cuda": "cuda", "mps": "coreml"}
_ACTIONS = ("age", "gender", "race", "emotion")
_one_call = threading.Lock()


def _deepface(device: str, task: str, *names: str) -> Any:
    """deepface with these models loaded. It downloads any that DEEPFACE_HOME lacks, from its maker."""
    os.environ |= {"DEEPFACE_BACKEND_ENGINE": "onnx", "DEEPFACE_ONNX_PROVIDERS": _PROVIDERS[device]}
    os.environ.setdefault("DEEPFACE_LOG_LEVEL", "40")
    deepface = require("deepface.DeepFace", "deepface")
    provider = require("deepface.commons.onnx_utils", "deepface").PROVIDERS[_PROVIDERS[device]]
    if provider not in available_providers():
        raise ConfigError(f"onnxruntime has no {provider} here, so deepface cannot use --device {device}.")
    for name in names:
        try:
            deepface.build_model(name, task)
        except Exception as error:
            raise ModelError(f"deepface could not load its {name} model: {error}") from error
    return deepface


def _bgr(image: Image) -> Image:
    return np.ascontiguousarray(image[..., ::-1])


class DeepFaceRecognizer:
    """``model`` is ArcFace or, since its weights are at hand for tests, Dlib."""

    def __init__(self, model: str, device: str) -> None:
        self._deepface, self._model = _deepface(device, "facial_recognition", model), model
        self.name, self.by_cosine, self.fixed_threshold, self._chip = {
            "ArcFace": ("ArcFace (deepface)", True, ARCFACE_THRESHOLD, arcface_chip),
            "Dlib": (DlibResNet.name, False, DlibResNet.fixed_threshold, dlib_chip),
        }[model]

    def __call__(self, image: Image, landmarks: Landmarks) -> Array:
        with _one_call:
            (found,) = self._deepface.represent(
                _bgr(self._chip(image, landmarks)), self._model, detector_backend="skip"
            )
        return np.array(found["embedding"])


class DeepFaceAttributes:
    def __init__(self, device: str) -> None:
        self._deepface = _deepface(device, "facial_attribute", *(action.capitalize() for action in _ACTIONS))

    def __call__(self, image: Image, face: Face) -> tuple[float, dict[str, str]]:
        """The age in years, and the gender, race and emotion."""
        crop = resample(image, window(centre(face.box), longer_side(face.box), face.roll_rad, (224, 224)), (224, 224))
        with _one_call:
            (found,) = self._deepface.analyze(_bgr(crop), _ACTIONS, detector_backend="skip", silent=True)
        labels = {action: str(found[f"dominant_{action}"]) for action in _ACTIONS[1:]}
        return float(found["age"]), labels | {"gender": "female" if labels["gender"] == "Woman" else "male"}
