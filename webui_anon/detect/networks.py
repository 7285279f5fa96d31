"""The two detector networks, each as one pass over an upright picture.

A pass returns rows of (x1, y1, x2, y2, score, roll in radians), overlaps removed.
"""

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import Face
from webui_anon.core.geometry import extent
from webui_anon.runtime.onnx import OnnxNet, with_free_size

SCORE, ROLL = 4, 5
_SAME_FACE_IOU = 0.3


def no_rows() -> Array:
    return np.zeros((0, 6), np.float32)


def face_of(row: Array) -> Face:
    return Face(row[:4].astype(np.float32), float(row[SCORE]), float(row[ROLL]))


def strongest(rows: Array) -> Array:
    """Keep the best-scoring row of each group that overlaps, best first."""
    if len(rows) < 2:
        return rows
    boxes = np.column_stack([rows[:, :2], extent(rows)])
    kept = cv2.dnn.NMSBoxes(boxes.tolist(), rows[:, SCORE].tolist(), 0, _SAME_FACE_IOU)
    return np.asarray(rows[np.ravel(kept)])


def _rows(middles: Array, sizes: Array, scores: Array, five_points: Array) -> Array:
    """``five_points`` is (N, 5, 2): eyes, nose, mouth corners. Eyes and eye-to-mouth line both vote on roll."""
    across = five_points[:, 1] - five_points[:, 0]
    down = five_points[:, 3:].mean(1) - five_points[:, :2].mean(1)
    roll = np.arctan2(across[:, 1] - down[:, 0], across[:, 0] + down[:, 1])
    return np.column_stack([middles - sizes / 2, middles + sizes / 2, scores, roll]).astype(np.float32)


def _planes(image: Image, channels: tuple[int, int, int]) -> Array:
    """The picture as a (1, 3, H, W) batch, padded with black to multiples of 32."""
    height, width = image.shape[:2]
    batch = np.empty((1, 3, height + -height % 32, width + -width % 32), np.float32)
    batch[..., height:, :] = batch[..., width:] = 0
    planes = cv2.split(image)
    for target, source in enumerate(channels):
        batch[0, target, :height, :width] = planes[source]
    return batch


class YuNet:
    """Fast and sure of itself on faces of about 20 to 300 px."""

    _STRIDES = (8, 16, 32)

    def __init__(self, model: bytes) -> None:
        names = [f"{head}_{stride}" for stride in self._STRIDES for head in ("cls", "obj", "bbox", "kps")]
        self._net = OnnxNet(with_free_size(model), names)

    def __call__(self, image: Image, min_score: float) -> Array:
        batch = _planes(image, (2, 1, 0))
        outputs = self._net(batch)
        found = [no_rows()]
        for level, stride in enumerate(self._STRIDES):
            kind, objectness, boxes, points = (output[0] for output in outputs[4 * level : 4 * level + 4])
            squared = (kind * objectness).ravel()
            hits = np.flatnonzero(squared >= min_score**2)
            if len(hits):
                cells = np.column_stack(np.divmod(hits, batch.shape[3] // stride)[::-1])
                middles, sizes = (cells + boxes[hits, :2]) * stride, np.exp(boxes[hits, 2:]) * stride
                found.append(_rows(middles, sizes, np.sqrt(squared[hits]), points[hits].reshape(-1, 5, 2)))
        return strongest(np.vstack(found))


class CenterFace:
    """Four times YuNet's cost, and better on small, blurred and partly hidden faces."""

    def __init__(self, model: bytes) -> None:
        self._net = OnnxNet(with_free_size(model), ["537", "538", "539", "540"])

    def __call__(self, image: Image, min_score: float) -> Array:
        heat, scales, offsets, points = (output[0] for output in self._net(_planes(image, (0, 1, 2))))
        y, x = np.nonzero(heat[0] >= min_score)
        sizes = np.exp(scales[::-1, y, x]).T * 4  # every head lists y before x
        middles = (np.column_stack([x, y]) + offsets[::-1, y, x].T + 0.5) * 4
        five_points = points[:, y, x].T.reshape(-1, 5, 2)[:, :, ::-1] * sizes[:, None]
        return strongest(_rows(middles, sizes, heat[0, y, x], five_points))
