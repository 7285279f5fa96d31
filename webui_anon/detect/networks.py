"""The two detector networks, each as one pass over an upright picture.

A pass returns rows of (x1, y1, x2, y2, score, roll in radians, index in SOURCES), overlaps removed.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import Face, Source
from webui_anon.core.geometry import extent
from webui_anon.runtime.graph import Graph
from webui_anon.runtime.onnx import picture_net
from webui_anon.runtime.shipped import load_arrays

SCORE, ROLL, SOURCE = 4, 5, 6
SOURCES: tuple[Source, ...] = ("yunet", "centerface", "yolo")
_SAME_FACE_IOU = 0.3
_LIT, _MOST_GAIN = 128, 4


def no_rows() -> Array:
    return np.zeros((0, 7), np.float32)


def face_of(row: Array) -> Face:
    return Face(row[:4].astype(np.float32), float(row[SCORE]), float(row[ROLL]), source=SOURCES[int(row[SOURCE])])


def rows_of(source: Source, boxes: Array, scores: Array, rolls_rad: Array) -> Array:
    return np.column_stack([boxes, scores, rolls_rad, np.full(len(boxes), SOURCES.index(source))]).astype(np.float32)


def nms(rows: Array) -> Array:
    """Non-maximum suppression: of rows that overlap, keep the one with the best score. The result is sorted by
    score."""
    if len(rows) < 2:
        return rows
    boxes = np.column_stack([rows[:, :2], extent(rows)])
    kept = cv2.dnn.NMSBoxes(boxes.tolist(), rows[:, SCORE].tolist(), 0, _SAME_FACE_IOU)
    return np.asarray(rows[np.ravel(kept)])


def _rows(source: Source, middles: Array, sizes: Array, scores: Array, five_points: Array) -> Array:
    """``five_points`` is (N, 5, 2): eyes, nose, mouth corners. Eyes and eye-to-mouth line both vote on roll."""
    across = five_points[:, 1] - five_points[:, 0]
    down = five_points[:, 3:].mean(1) - five_points[:, :2].mean(1)
    roll = np.arctan2(across[:, 1] - down[:, 0], across[:, 0] + down[:, 1])
    return rows_of(source, np.hstack([middles - sizes / 2, middles + sizes / 2]), scores, roll)


def _batch(image: Image) -> Array:
    """The picture, padded with black to multiples of 32, and brightened if all of it is dark."""
    if (peak := cv2.norm(image, cv2.NORM_INF)) < _LIT:
        image = cv2.convertScaleAbs(image, alpha=_LIT / max(peak, _LIT / _MOST_GAIN))
    height, width = image.shape[:2]
    if height % 32 or width % 32:
        image = cv2.copyMakeBorder(image, 0, -height % 32, 0, -width % 32, cv2.BORDER_CONSTANT)
    return np.ascontiguousarray(image[None])


class YuNet:
    """The fast detector. It scores faces of about 20 to 300 px well."""

    _LEVELS = ((8, 257), (16, 259), (32, 261))
    """For each stride, the number of its first output node in the ONNX file. The nodes for class, box, objectness and
    points follow it, six numbers apart."""

    def __init__(self, model: bytes) -> None:
        graph, outputs = Graph.read(model), []
        first = next(iter(graph.nodes))
        filters, bias = graph.weights(first)
        # It was trained on BGR.
        graph.nodes[first] = replace(graph.nodes[first], inputs=(graph.input, filters[:, ::-1], bias))
        for _, start in self._LEVELS:
            heads = range(start, start + 24, 6)
            mixed = graph.side_by_side(graph.sources(str(start))[0], [str(head) for head in heads])
            maps = graph.side_by_side(mixed, [str(head + 1) for head in heads], group=16)
            outputs.append(maps)
        self._net = picture_net(graph, outputs)

    def __call__(self, image: Image, min_score: float) -> Array:
        found, least = [], math.log(min_score**2 / (1 - min_score**2))
        for (stride, _), (maps,) in zip(self._LEVELS, self._net(_batch(image)), strict=True):
            y, x = np.nonzero(np.minimum(maps[0], maps[5]) >= least)
            if len(y):
                cells = maps[:, y, x].T
                scores = ((1 + np.exp(-cells[:, 0])) * (1 + np.exp(-cells[:, 5]))) ** -0.5
                middles, sizes = (np.column_stack([x, y]) + cells[:, 1:3]) * stride, np.exp(cells[:, 3:5]) * stride
                rows = _rows("yunet", middles, sizes, scores, cells[:, 6:].reshape(-1, 5, 2))
                found.append(rows[scores >= min_score])
        return nms(np.vstack(found)) if found else no_rows()


class CenterFace:
    """Four times YuNet's cost, and better on small, blurred and partly hidden faces."""

    def __init__(self, model: bytes) -> None:
        graph = Graph.read(model)
        heads = graph.side_by_side("535", ["536", "538", "539", "540"])
        self._net = picture_net(graph, [heads], load_arrays("centerface_ranges"))

    def __call__(self, image: Image, min_score: float) -> Array:
        ((maps,),) = self._net(_batch(image))
        y, x = np.nonzero(maps[0] >= math.log(min_score / (1 - min_score)))
        cells = maps[:, y, x].T
        sizes = np.exp(cells[:, 2:0:-1]) * 4  # every head lists y before x
        middles = (np.column_stack([x, y]) + cells[:, 4:2:-1] + 0.5) * 4
        five_points = cells[:, 5:].reshape(-1, 5, 2)[:, :, ::-1] * sizes[:, None]
        return nms(_rows("centerface", middles, sizes, 1 / (1 + np.exp(-cells[:, 0])), five_points))
