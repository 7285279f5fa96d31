"""The neural networks of a run, and loading them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from webui_anon.detect import yolo
from webui_anon.detect.detector import Detector
from webui_anon.detect.networks import CenterFace, YuNet
from webui_anon.detect.redetect import Redetector
from webui_anon.detect.search import FaceFinder
from webui_anon.landmarks import spiga
from webui_anon.landmarks.facemesh import FaceMesh
from webui_anon.landmarks.fitter import LandmarkFitter
from webui_anon.recognize.dlib_resnet import DlibResNet
from webui_anon.runtime import weights
from webui_anon.runtime.threads import limit_library_threads, together
from webui_anon.settings.model import Settings
from webui_anon.synthesis.render import shipped_renderer


@dataclass(frozen=True, eq=False)
class Models:
    detector: Detector
    redetector: Redetector
    mesh: FaceMesh
    fit_landmarks: LandmarkFitter
    embed: DlibResNet
    store: weights.ModelStore

    @cached_property
    def exact_embed(self) -> DlibResNet:
        """The recognizer in floating point, not integers. Slower, for figures that are published or shipped."""
        return DlibResNet(self.store.read(weights.DLIB_RESNET), exact=True)

    def without_light(self) -> Self:
        return replace(self, fit_landmarks=replace(self.fit_landmarks, measures_light=False))


def load_models(
    store: weights.ModelStore, detector: str = "default", landmarks: str = "mesh", device: str = "cpu"
) -> Models:
    """Raises ModelError unless every file is there and has the right checksum: there is no weaker run."""
    content = {model: store.read(model) for model in weights.MODEL_FILES}
    embed, finder, mesh, _ = together(
        lambda: DlibResNet(content[weights.DLIB_RESNET]),
        lambda: FaceFinder(YuNet(content[weights.YUNET]), CenterFace(content[weights.CENTERFACE])),
        lambda: FaceMesh(content[weights.FACE_MESH], content[weights.IRIS]),
        shipped_renderer,
    )
    config_folder = weights.ModelStore().folder / "ultralytics"
    yolo_face = yolo.YoloFace(store.folder / yolo.WEIGHTS, device, config_folder) if "yolo" in detector else None
    fitter = LandmarkFitter(mesh, spiga.Spiga(store.folder / spiga.WEIGHTS, device) if landmarks == "spiga" else None)
    limit_library_threads()
    return Models(
        Detector(None if detector == "yolo" else finder, yolo_face), finder.redetector, mesh, fitter, embed, store
    )


class ModelCache:
    """Loads each combination of models once."""

    def __init__(self) -> None:
        self._loaded: dict[tuple[object, ...], Models] = {}

    def get(self, settings: Settings, download_bar: Callable[[str], Any] | None = None) -> Models:
        key = settings.models, *settings.back_ends
        if key not in self._loaded:
            self._loaded[key] = load_models(weights.ModelStore(settings.models, download_bar), *settings.back_ends)
        return self._loaded[key]
