"""FaceNet as an independent judge. A test copy: the product never loads it, and never selects by it."""

import subprocess
import sys
import threading

import numpy as np

from tests import assets
from webui_anon.core.geometry import invert, resample, similarity
from webui_anon.recognize.arcface import ARCFACE_POINTS

# ArcFace's points, a little smaller and higher, as FaceNet's own crops have them.
POINTS = ((ARCFACE_POINTS - [56, 62]) * 0.95 + 56) * 160 / 112


def openvino():
    """Installed without its dependencies, one of which is telemetry."""
    site = assets.FACENET.parent / "site"
    if not site.exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", site, "openvino"], check=True)
    sys.path.append(str(site))
    import openvino

    return openvino


class FaceNet:
    name = "FaceNet"
    by_cosine = True
    fixed_threshold = 0.515  # 1% false accepts on LFW

    def __init__(self):
        assets.fetch(assets.JUDGE_CARRIERS)
        core = openvino().Core()
        options = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        self._compile = lambda: core.compile_model(core.read_model(assets.FACENET), "CPU", options)
        self._own = threading.local()

    def __call__(self, image, landmarks):
        if not hasattr(self._own, "net"):
            self._own.net = self._compile()
        chip = resample(image, invert(similarity(landmarks.five, POINTS)), (160, 160))
        return self._own.net((chip[None].astype(np.float32) - 127.5) / 128)[0].ravel().copy()
