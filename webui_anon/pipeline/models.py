"""The networks of a run, loaded once."""

import cv2
from threadpoolctl import threadpool_limits

from webui_anon.detect.networks import CenterFace, YuNet
from webui_anon.detect.search import FaceFinder
from webui_anon.landmarks.facemesh import FaceMesh
from webui_anon.recognize.dlib_resnet import DlibResNet
from webui_anon.runtime import weights


class Models:
    """Raises ModelError unless every file is there and checks out: there is no weaker run."""

    def __init__(self, store: weights.ModelStore) -> None:
        content = {model: store.read(model) for model in weights.MODEL_FILES}
        self.find = FaceFinder(YuNet(content[weights.YUNET]), CenterFace(content[weights.CENTERFACE]))
        self.mesh = FaceMesh(content[weights.FACE_MESH], content[weights.IRIS])
        self.embed = DlibResNet(content[weights.DLIB_RESNET])
        cv2.setNumThreads(1)
        threadpool_limits(1)
