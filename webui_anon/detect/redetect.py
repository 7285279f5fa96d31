"""Run the detectors on a crop around one box: is a face there, where exactly, and with what confidence?

YuNet is fast, but it scores knees, fists and fabric as high as faces in profile. CenterFace tells them apart if it gets
the face upright, once in colour and once in grey. The mean of those two scores is a face's ``confidence``. Every later
decision about whether something is a face uses it.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import NO_BOXES, Face
from webui_anon.core.geometry import centre, extent, iou, longer_side, resample, transform, window
from webui_anon.detect.networks import ROLL, SCORE, CenterFace, YuNet
from webui_anon.detect.params import REDETECT, CropSpec
from webui_anon.detect.tiling import Network


class _Crop:
    def __init__(
        self, image: Image, face: Face, spec: CropSpec, taken: Array, most_growth: float = REDETECT.most_growth
    ) -> None:
        size, scale = (spec.side_px, spec.side_px), longer_side(face.box) / spec.face_px
        self._to_frame = window(centre(face.box), scale * spec.side_px, face.roll_rad, size)
        pixels = resample(image, self._to_frame, size, border=cv2.BORDER_CONSTANT)
        if spec.grey:
            pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        elif cv2.norm(pixels[..., 0], pixels[..., 2], cv2.NORM_INF) <= REDETECT.colourless:
            pixels = cv2.transform(pixels, np.diag(REDETECT.skin_tint))
        self._pixels = cv2.flip(pixels, 1) if spec.mirrored else pixels
        self._middle = (spec.side_px + spec.face_px * np.array([[-1, -1, 1, 1]])) / 2
        self._face, self._spec, self._taken, self._most_growth = face, spec, taken, most_growth

    def best(self, network: Network, floor: float, least_iou: float, around: Array | None = None) -> Array:
        """The network's best row that overlaps ``around`` or, without that, the middle of the crop. Empty if there is
        none."""
        rows = network(self._pixels, floor)
        if not len(rows):
            return rows
        overlap = iou(rows, self._middle if around is None else around)[:, 0]
        growth = np.abs(np.log(extent(rows).max(1) / self._spec.face_px))
        fits = (overlap > least_iou) & (growth < math.log(self._most_growth))
        if len(self._taken):
            fits &= iou(np.array([self._box_of(row) for row in rows]), self._taken).max(1) < REDETECT.taken_iou
        worth = (rows[:, SCORE] * np.minimum(0.6 + overlap, 1))[fits]
        return np.asarray(rows[fits][np.argsort(-worth)[:1]])

    def _box_of(self, row: Array) -> Array:
        """In the frame: the box of the face's turned ellipse."""
        x, y = centre(row)
        middle = transform(self._to_frame, np.array([self._spec.side_px - x if self._spec.mirrored else x, y]))
        half = np.sqrt(self._to_frame[:, :2] ** 2 @ extent(row) ** 2) / 2
        return np.concatenate([middle - half, middle + half]).astype(np.float32)

    def face_at(self, row: Array, score: float, roll_share: float) -> Face:
        roll_rad = self._face.roll_rad + roll_share * float(row[ROLL])
        return Face(self._box_of(row), score, roll_rad, frame=self._face.frame)


def _score(rows: Array) -> float:
    return float(rows[:, SCORE].sum())


class Redetector:
    """``taken`` holds the boxes of other faces, which are ignored. Where heads touch, a clearer neighbour would
    otherwise be found in place of the face that was asked about."""

    def __init__(self, yunet: YuNet, centerface: CenterFace) -> None:
        self._yunet, self._centerface = yunet, centerface

    def _by_centerface(self, crop: _Crop, least_iou: float = REDETECT.same_iou) -> Array:
        return crop.best(self._centerface, REDETECT.centerface_floor, least_iou)

    def second_look(self, image: Image, face: Face, taken: Array) -> float:
        """The sum of both networks' scores for a box as it is. A faint box often holds only part of its face."""
        crop = _Crop(image, face, REDETECT.spec, taken, most_growth=math.inf)
        quick = crop.best(self._yunet, REDETECT.yunet_floor, REDETECT.same_iou)
        return _score(quick) + _score(self._by_centerface(crop))

    def _score_in(self, image: Image, face: Face, spec: CropSpec, taken: Array) -> float:
        return _score(self._by_centerface(_Crop(image, face, spec, taken)))

    def confidence(self, image: Image, face: Face, taken: Array = NO_BOXES) -> float:
        return sum(self._score_in(image, face, spec, taken) for spec in (REDETECT.in_colour, REDETECT.in_grey)) / 2

    def assessed(self, image: Image, face: Face, taken: Array = NO_BOXES) -> Face:
        """A detection with its confidence and, if it is a face, with a corrected box and roll.

        A head in profile can be detected at a wrong rotation, so all four are tried. CenterFace hardly sees a face at
        45 degrees, so if none of the four gives a face, the four between them are tried too.
        """
        searched = face.confidence or 0
        if searched and (longer_side(face.box) < REDETECT.small_px or face.source == "yolo"):
            return face
        if (
            searched >= REDETECT.trusted
            and (grey := self._score_in(image, face, REDETECT.in_grey, taken)) >= REDETECT.weak
        ):
            return replace(face, confidence=(searched + grey) / 2)
        best = self._at_best_roll(image, face, taken, 0, 0)
        if (best.confidence or 0) < REDETECT.settled:
            aslant = self._at_best_roll(image, face, taken, math.pi / 4, REDETECT.weak)
            best = aslant if (aslant.confidence or 0) >= REDETECT.aslant else best
        return best

    def _at_best_roll(self, image: Image, face: Face, taken: Array, offset_rad: float, floor: float) -> Face:
        """Of four rolls a quarter turn apart. One that scores no more than ``floor`` is not worth measuring."""
        turned = (replace(face, roll_rad=face.roll_rad + offset_rad + rotation * math.pi / 2) for rotation in range(4))
        crops = (_Crop(image, each, REDETECT.spec, taken) for each in turned)
        crop, rows = max(((crop, self._by_centerface(crop)) for crop in crops), key=lambda pair: _score(pair[1]))
        if _score(rows) <= floor:
            return replace(face, confidence=0.0)
        settled = crop.face_at(rows[0], face.score, 1)
        confidence = self.confidence(image, settled, taken)
        return replace(settled if confidence >= REDETECT.settled else face, source=face.source, confidence=confidence)

    def redetected(self, image: Image, expected: Face, taken: Array = NO_BOXES) -> Face | None:
        """The face at about the place where a track expects it. CenterFace counts twice in its box and score."""
        crop = _Crop(image, expected, REDETECT.spec, taken)
        if expected.landmarks:
            quick = crop.best(self._yunet, REDETECT.yunet_alone, REDETECT.same_iou)
            if len(quick):
                return crop.face_at(quick[0], _score(quick), 0.5)
        thorough = self._by_centerface(crop, REDETECT.moved_iou)
        if _score(thorough) < REDETECT.weak:
            for tilt in (-REDETECT.tilt_rad, REDETECT.tilt_rad):
                tilted = _Crop(image, replace(expected, roll_rad=expected.roll_rad + tilt), REDETECT.spec, taken)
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
