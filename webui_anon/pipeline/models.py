"""The networks of a run, loaded once, and the questions that the pipeline puts to them."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import Areas, Effort, Face, boxes_of
from webui_anon.core.geometry import iou
from webui_anon.core.landmarks import Landmarks
from webui_anon.detect import yolo
from webui_anon.detect.networks import CenterFace, YuNet
from webui_anon.detect.params import SEARCH
from webui_anon.detect.redetect import Redetector
from webui_anon.detect.search import FaceFinder, Found
from webui_anon.landmarks import spiga
from webui_anon.landmarks.facemesh import FaceMesh, completed
from webui_anon.landmarks.hairline import carried_hairline, hairline
from webui_anon.recognize.dlib_resnet import DlibResNet
from webui_anon.runtime import weights
from webui_anon.runtime.threads import together
from webui_anon.synthesis.render import shipped_renderer

_HAIRLINE_EVERY = 3  # frames


class Models:
    """Raises ModelError unless every file is there and checks out: there is no weaker run."""

    def __init__(
        self, store: weights.ModelStore, detector: str = "default", landmarks: str = "mesh", device: str = "cpu"
    ) -> None:
        content = {model: store.read(model) for model in weights.MODEL_FILES}
        self.embed: DlibResNet
        self.finder: FaceFinder
        self.mesh: FaceMesh
        self.embed, self.finder, self.mesh, _ = together(
            lambda: DlibResNet(content[weights.DLIB_RESNET]),
            lambda: FaceFinder(YuNet(content[weights.YUNET]), CenterFace(content[weights.CENTERFACE])),
            lambda: FaceMesh(content[weights.FACE_MESH], content[weights.IRIS]),
            shipped_renderer,
        )
        self._store = store
        self._yolo_alone = detector == "yolo"
        self._yolo = self._spiga = None
        if "yolo" in detector:
            self._yolo = yolo.YoloFace(store.folder / yolo.WEIGHTS, device, weights.ModelStore().folder / "ultralytics")
        if landmarks == "spiga":
            self._spiga = spiga.Spiga(store.folder / spiga.WEIGHTS, device)
        # Work is spread over our own threads, and more below them would only fight for the cores.
        cv2.setNumThreads(1)
        threadpool_limits(1, "blas")

    @cached_property
    def exact_embed(self) -> DlibResNet:
        """For figures that are published or shipped."""
        return DlibResNet(self._store.read(weights.DLIB_RESNET), exact=True)

    def search(self, image: Image, effort: Effort = "full", areas: Areas | None = None, turn: int = 0) -> Found:
        """Everything that the chosen detectors take for a face. The other arguments are ``FaceFinder``'s."""
        found = Found([], []) if self._yolo_alone else self.finder(image, effort, areas, turn)
        for face in self._yolo(image) if self._yolo else ():
            if not (iou(face.box[None], boxes_of(found.faces)) > SEARCH.same_iou).any():
                found.faces.append(face)
        return found

    def find(self, image: Image) -> list[Face]:
        return self.search(image).faces

    @property
    def redetector(self) -> Redetector:
        return self.finder.redetector

    def described(self, image: Image, face: Face, previous: Landmarks | None = None, *, alone: bool = False) -> Face:
        """The face with its mesh and light, or without either. ``alone``: only ``previous`` says where it is."""
        skin = self.mesh.skin_after(image, previous) if alone and previous else self.mesh.skin_in(image, face, previous)
        if skin is None:
            return replace(face, landmarks=None, light=None)
        if alone and previous:
            face = replace(face, box=face.box + np.tile((skin.skin - previous.skin).mean(0)[:2], 2))
        carried = carried_hairline(previous, skin) if previous and face.frame % _HAIRLINE_EVERY else None
        # A track goes frame by frame, so only within a frame can it use a second core.
        (above, light), with_eyes = together(
            lambda: (
                hairline(image, skin) if carried is None else carried,
                shipped_renderer().lighting.measure(image, skin),
            ),
            lambda: self.mesh.eyes(image, skin),
        )
        mesh = completed(with_eyes, above)
        if self._spiga:
            mesh = mesh.with_named(self._spiga(image, mesh))
        return replace(face, landmarks=mesh, light=light, roll_rad=mesh.roll_rad)

    def identity(self, image: Image, landmarks: Landmarks) -> Array:
        return self.embed(image, landmarks)
