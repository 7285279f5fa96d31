"""Ask the detectors about one place: is a face there, where exactly, and how confident can we be?

YuNet is quick and finds faces at any turn, but scores knees, fists and fabric as high as profiles. CenterFace tells
them apart, if it is shown the face upright and its score is averaged over several views. That mean is a face's
``confidence``, the one measure of evidence that every later decision uses.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import Face
from webui_anon.core.geometry import centre, extent, iou, longer_side, resample, transform, window
from webui_anon.detect.networks import ROLL, SCORE, CenterFace, YuNet
from webui_anon.detect.params import REDETECT, View
from webui_anon.detect.passes import Network


class _Crop:
    def __init__(self, image: Image, face: Face, view: View = REDETECT.view) -> None:
        size, scale = (view.side_px, view.side_px), longer_side(face.box) / view.face_px
        self._to_frame = window(centre(face.box), scale * view.side_px, face.roll_rad, size)
        pixels = resample(image, self._to_frame, size, border=cv2.BORDER_CONSTANT)
        if view.grey:
            pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        self._pixels = cv2.flip(pixels, 1) if view.mirrored else pixels
        self._middle = (view.side_px + view.face_px * np.array([[-1, -1, 1, 1]])) / 2
        self._face, self._view = face, view

    def best(self, network: Network, floor: float, least_iou: float, around: Array | None = None) -> Array:
        """No row or one: what the network sees around another row, or else in the middle."""
        rows = network(self._pixels, floor)
        if not len(rows):
            return rows
        overlap = iou(rows, self._middle if around is None else around)[:, 0]
        growth = np.abs(np.log(extent(rows).max(1) / self._view.face_px))
        fits = (overlap > least_iou) & (growth < math.log(REDETECT.most_growth))
        worth = (rows[:, SCORE] * np.minimum(0.6 + overlap, 1))[fits]
        return np.asarray(rows[fits][np.argsort(-worth)[:1]])

    def face_at(self, row: Array, score: float, roll_share: float) -> Face:
        """A row of an unmirrored crop, in the frame's pixels."""
        half = np.sqrt(self._to_frame[:, :2] ** 2 @ extent(row) ** 2) / 2  # the box of the face's turned ellipse
        box = np.tile(transform(self._to_frame, centre(row)), 2) + np.concatenate([-half, half])
        roll_rad = self._face.roll_rad + roll_share * float(row[ROLL])
        return Face(box.astype(np.float32), score, roll_rad, frame=self._face.frame)


def _score(rows: Array) -> float:
    return float(rows[:, SCORE].sum())


class Redetector:
    def __init__(self, yunet: YuNet, centerface: CenterFace) -> None:
        self._yunet, self._centerface = yunet, centerface

    def _by_centerface(self, crop: _Crop, least_iou: float = REDETECT.same_iou) -> Array:
        return crop.best(self._centerface, REDETECT.centerface_floor, least_iou)

    def second_look(self, image: Image, face: Face) -> float:
        """The sum of both networks' scores for a box as it is."""
        crop = _Crop(image, face)
        quick = crop.best(self._yunet, REDETECT.yunet_floor, REDETECT.same_iou)
        return _score(quick) + _score(self._by_centerface(crop))

    def confidence(self, image: Image, face: Face) -> float:
        crops = (_Crop(image, face, view) for view in REDETECT.evidence_views)
        return float(np.mean([_score(self._by_centerface(crop)) for crop in crops]))

    def assessed(self, image: Image, face: Face) -> Face:
        """A detection with its confidence and, if it is a face, at the box and roll that suit it best.

        A head in profile passes for a larger face at another turn, so all four are tried.
        """
        small = longer_side(face.box) < REDETECT.small_px
        if face.confidence is not None and (small or face.confidence >= REDETECT.trusted or face.source == "yolo"):
            return face
        crops = [_Crop(image, replace(face, roll_rad=face.roll_rad + turn * math.pi / 2)) for turn in range(4)]
        crop, rows = max(((crop, self._by_centerface(crop)) for crop in crops), key=lambda pair: _score(pair[1]))
        if not len(rows):
            return replace(face, confidence=0.0)
        settled = crop.face_at(rows[0], face.score, 1)
        confidence = self.confidence(image, settled)
        return replace(settled if confidence >= REDETECT.settled else face, source=face.source, confidence=confidence)

    def redetected(self, image: Image, expected: Face) -> Face | None:
        """The face at about the place where a track expects it. CenterFace counts twice in its box and score."""
        crop = _Crop(image, expected)
        if expected.landmarks:
            quick = crop.best(self._yunet, REDETECT.yunet_alone, REDETECT.same_iou)
            if len(quick):
                return crop.face_at(quick[0], _score(quick), 0.5)
        thorough = self._by_centerface(crop, REDETECT.moved_iou)
        if _score(thorough) < REDETECT.weak:
            for tilt in (-REDETECT.tilt_rad, REDETECT.tilt_rad):
                tilted = _Crop(image, replace(expected, roll_rad=expected.roll_rad + tilt))
                rows = self._by_centerface(tilted, REDETECT.moved_iou)
                if _score(rows) >= max(REDETECT.weak, _score(thorough)):
                    crop, thorough = tilted, rows
        quick = crop.best(self._yunet, REDETECT.yunet_floor, REDETECT.same_iou, thorough if len(thorough) else None)
        rows = np.vstack([thorough, thorough, quick])
        if not len(rows):
            return None
        # Only half of the roll is taken, and none from a weak box, or its noise would add up along a track.
        roll_share = 0.5 * (_score(thorough) >= REDETECT.weak)
        return crop.face_at(np.average(rows, 0, rows[:, SCORE]), _score(rows) / 3, roll_share)
