"""How large each channel of a network gets, which ``runtime.quantize`` needs to know."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.fitting.donors import Donor
from webui_anon.recognize.dlib_resnet import dlib_chip, graph_of
from webui_anon.runtime import weights
from webui_anon.runtime.graph import Graph
from webui_anon.runtime.onnx import OnnxNet
from webui_anon.runtime.quantize import layers_after

_SCENE_PX, _SCENES, _CHIPS = 256, 300, 600
_CENTERFACE_FROM, _DLIB_FROM = "377", Graph().input
"""Where integers take over. In CenterFace's first layers they would lose faces in shadow."""
_ROOM = 1.2
"""Beyond the largest value seen. A clipped channel does more harm than a coarse one."""


def _ranges(graph: Graph, start: str, pictures: Iterable[Image]) -> dict[str, Array]:
    names = [start, *layers_after(graph, start)]
    net = OnnxNet(graph.serialized(names))
    seen = [
        [np.array([how(maps, (0, 2, 3)) for how in (np.min, np.mean, np.max)]) for maps in net(picture[None])]
        for picture in pictures
    ]
    ranges = {}
    for name, each in zip(names, zip(*seen, strict=True), strict=True):
        lowest, means, highest = np.swapaxes(each, 0, 1)
        limits = _ROOM * lowest.min(0), means.mean(0), _ROOM * highest.max(0)
        ranges[name] = np.array(limits, np.float32)
    return ranges


def _collages(donors: list[Donor]) -> Iterator[Image]:
    """Faces of many sizes and contrasts, on a background of other pictures' details."""
    random = np.random.default_rng(0)
    for _ in range(_SCENES):
        scene = np.zeros((_SCENE_PX, _SCENE_PX, 3), np.uint8)
        for side in [600, *np.sort(np.geomspace(12, 300, 50)[random.integers(50, size=12)])[::-1]]:
            donor, size = donors[random.integers(len(donors))], round(side)
            face = cv2.resize(donor.image, (size, size), interpolation=cv2.INTER_AREA)
            face = cv2.addWeighted(face, gain := random.uniform(0.7, 1.4), face, 0, 110 * (1 - gain))
            place = np.column_stack([np.eye(2), np.round(random.uniform(0, 1, 2) * (_SCENE_PX - size))])
            cv2.warpAffine(face, place, (_SCENE_PX, _SCENE_PX), scene, borderMode=cv2.BORDER_TRANSPARENT)
        for _ in range(random.integers(12)):  # print, lamps and cloth have harder edges and purer colours than faces
            colour = (random.integers(2, size=3) * 255).tolist()
            start, end = random.integers(_SCENE_PX, size=(2, 2)).tolist()
            cv2.line(scene, start, end, colour, int(random.choice([1, 1, 2, 4, 12])), cv2.LINE_AA)
        yield scene


def fit_ranges(donors: list[Donor], store: weights.ModelStore) -> dict[str, dict[str, Array]]:
    chips = (dlib_chip(donor.image, donor.landmarks) for donor in donors[:: len(donors) // _CHIPS + 1])
    return {
        "centerface_ranges": _ranges(Graph.read(store.read(weights.CENTERFACE)), _CENTERFACE_FROM, _collages(donors)),
        "dlib_ranges": _ranges(graph_of(store.read(weights.DLIB_RESNET)), _DLIB_FROM, chips),
    }
