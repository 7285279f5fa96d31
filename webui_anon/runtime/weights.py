"""The model files: where their makers publish them, and how they reach this machine."""

import bz2
import hashlib
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from time import sleep
from typing import Any

import platformdirs

from webui_anon.core.errors import ModelError, root_cause


@dataclass(frozen=True)
class ModelFile:
    name: str
    role: str
    urls: tuple[str, ...]
    """The maker's address first."""
    sha256: str
    archive_sha256: str | None = None
    """Set when the maker publishes the file packed, as ``name`` + ".bz2"."""

    @property
    def download_name(self) -> str:
        return self.name + (".bz2" if self.archive_sha256 else "")

    @property
    def source(self) -> str:
        """Address and checksum, for someone who must fetch the file by hand."""
        packed = f" (unpacked; the archive's is {self.archive_sha256})" if self.archive_sha256 else ""
        return f"address: {' or '.join(self.urls)}\n  SHA-256: {self.sha256}{packed}"


_MEDIAPIPE = "https://storage.googleapis.com/mediapipe-assets"
YUNET = ModelFile(
    "face_detection_yunet_2023mar.onnx",
    "detector",
    (
        "https://huggingface.co/opencv/face_detection_yunet/resolve/main/face_detection_yunet_2023mar.onnx",
        "https://github.com/opencv/opencv_zoo/raw/47534e27c9851bb1128ccc0102f1145e27f23f98"
        "/models/face_detection_yunet/face_detection_yunet_2023mar.onnx",
    ),
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
CENTERFACE = ModelFile(
    "centerface_bnmerged.onnx",
    "detector",
    (
        "https://github.com/Star-Clouds/CenterFace/raw/b82ec0c4844e89fd5a0305986aed9bdf33c72585"
        "/models/onnx/centerface_bnmerged.onnx",
        "https://github.com/ORB-HD/deface/raw/v1.5.0/deface/centerface.onnx",
    ),
    "09189deaaf8646c5c51a68447e3c744ea1e211798155d4728c20507b9f5aefbc",
)
FACE_MESH = ModelFile(
    "face_landmark.tflite",
    "face mesh",
    (
        f"{_MEDIAPIPE}/tasks/testdata/vision/face_landmark.tflite?generation=1782184659286057",
        f"{_MEDIAPIPE}/face_landmark.tflite",
    ),
    "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
)
IRIS = ModelFile(
    "iris_landmark.tflite",
    "pupils and eyelids",
    (f"{_MEDIAPIPE}/models/iris_landmark.tflite?generation=1782183388820309", f"{_MEDIAPIPE}/iris_landmark.tflite"),
    "d1744d2a09c25f501d39eba4faff47e53ecca8852c5ce19bce8eeac39357521f",
)
DLIB_RESNET = ModelFile(
    "dlib_face_recognition_resnet_model_v1.dat",
    "recognizer",
    (
        "https://github.com/davisking/dlib-models/raw/2a61575dd45d818271c085ff8cd747613a48f20d"
        "/dlib_face_recognition_resnet_model_v1.dat.bz2",
        "https://dlib.net/files/dlib_face_recognition_resnet_model_v1.dat.bz2",
    ),
    "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
    "abb1f61041e434465855ce81c2bd546e830d28bcbed8d27ffbe5bb408b11553a",
)
MODEL_FILES = (YUNET, CENTERFACE, FACE_MESH, IRIS, DLIB_RESNET)
_PAUSES_S = (0, 1, 3)
"""Before each round over a model's addresses."""


class ModelStore:
    """Reads checked model files from the user's folder or, without one, from a cache that fills itself."""

    def __init__(self, folder: Path | None = None, progress_bar: Callable[[str], Any] | None = None) -> None:
        """``progress_bar(name)`` makes the bar for one download, with the methods that pooch asks for."""
        self.folder = folder or platformdirs.user_cache_path("webui-anon")
        self._downloads = folder is None
        self._progress_bar = progress_bar

    def read(self, model: ModelFile) -> bytes:
        """The model's bytes. A folder that the user named is never added to."""
        try:
            return self.read_present(model)
        except ModelError:
            if not self._downloads:
                raise
        self.fetch(model)
        return self.read_present(model)

    def read_present(self, model: ModelFile) -> bytes:
        """As ``read``, but never downloads."""
        for name, sha256 in ((model.name, model.sha256), (model.download_name, model.archive_sha256)):
            path = self.folder / name
            if path.is_file():
                content = path.read_bytes()
                if hashlib.sha256(content).hexdigest() != sha256:
                    raise ModelError(f"{path} has the wrong checksum. Replace it.\n  {model.source}")
                return content if name == model.name else bz2.decompress(content)
        raise ModelError(
            f"The model {model.name} is not in {self.folder}. Run `webui-anon models`, or put it there.\n"
            f"  {model.source}"
        )

    def fetch(self, model: ModelFile) -> None:
        """Download the model into the folder, from whichever of its addresses gives the right bytes."""
        causes: dict[str, str] = {}
        for pause_s in _PAUSES_S:
            sleep(pause_s)
            for url in model.urls:
                try:
                    return self._download(model, url)
                except (OSError, ValueError) as error:
                    causes[url] = _cause(error)
        tried = "".join(f"\n  {url}: {cause}" for url, cause in causes.items())
        raise ModelError(
            f"Could not download the model {model.name} into {self.folder}, in {len(_PAUSES_S)} tries:{tried}\n"
            f"Fetch it on another machine, and name its folder with --models or WEBUI_ANON_MODELS.\n  {model.source}"
        )

    def _download(self, model: ModelFile, url: str) -> None:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        bar = self._progress_bar(model.name) if self._progress_bar else None
        with closing(bar) if bar else nullcontext():
            pooch.retrieve(
                url,
                model.archive_sha256 or model.sha256,
                model.download_name,
                self.folder,
                downloader=pooch.HTTPDownloader(progressbar=bar or False, chunk_size=1 << 16, timeout=(10, 60)),
                processor=pooch.Decompress(name=model.name) if model.archive_sha256 else None,
            )


def _cause(error: Exception) -> str:
    if (reply := getattr(error, "response", None)) is not None:
        return f"HTTP {reply.status_code} {reply.reason}"
    return "the file that arrived has the wrong checksum" if "hash" in str(error) else root_cause(error)
