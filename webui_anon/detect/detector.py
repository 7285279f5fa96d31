"""The detectors that the user chose, as one."""

from dataclasses import dataclass

from webui_anon.core.arrays import Image
from webui_anon.core.faces import Areas, Effort, Face, boxes_of
from webui_anon.core.geometry import iou
from webui_anon.detect.params import SEARCH
from webui_anon.detect.search import FaceFinder, Found
from webui_anon.detect.yolo import YoloFace


@dataclass(eq=False)
class Detector:
    finder: FaceFinder | None
    """YuNet and CenterFace. None with ``--detector yolo``."""
    yolo: YoloFace | None

    def search(self, image: Image, effort: Effort = "full", areas: Areas | None = None, rotation: int = 0) -> Found:
        """Everything that any of them takes for a face. The arguments are those of ``FaceFinder``."""
        found = self.finder(image, effort, areas, rotation) if self.finder else Found([], [])
        for face in self.yolo(image) if self.yolo else ():
            if not (iou(face.box[None], boxes_of(found.faces)) > SEARCH.same_iou).any():
                found.faces.append(face)
        return found

    def find(self, image: Image) -> list[Face]:
        """The detections of a full search."""
        return self.search(image).faces
