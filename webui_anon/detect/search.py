"""Search a picture for everything that may be a face. ``track.decide`` later settles which of those are faces.

1. YuNet, the fast detector, runs at all four rotations (quarter turns). Its scores show at which rotations faces lie.

2. CenterFace, which finds harder faces, runs in full at those rotations, and only for large faces at the others.

3. Each weak box gets a second look: both detectors are run on an upright crop around it.

No step prefers a rotation, so a rotated picture gives the same faces.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import NO_BOXES, Areas, Effort, Face
from webui_anon.core.geometry import extent, iou, share_inside
from webui_anon.detect.networks import ROLL, SCORE, CenterFace, YuNet, face_of, nms, no_rows
from webui_anon.detect.params import SEARCH
from webui_anon.detect.redetect import Redetector
from webui_anon.detect.tiling import Mosaic, Network, mosaics_of, slanted
from webui_anon.runtime.threads import ordered_map

_ROTATIONS = (0, 1, 2, 3)
_ByRotation = dict[int, Array]


class Found(NamedTuple):
    faces: list[Face]
    """From left to right. ``confidence`` is CenterFace's score, where it saw the face."""
    near_misses: list[Face]
    """Boxes that narrowly failed their second look."""


def _sizes(rows: Array) -> Array:
    return np.asarray(extent(rows).max(1))


def _scoring(rows: Array, least: float) -> Array:
    return np.asarray(rows[rows[:, SCORE] >= least])


def _overlaps(rows: Array, others: Array) -> Array:
    return np.asarray((iou(rows, others) > SEARCH.same_iou).any(1))


def _votes(rows_by_rotation: _ByRotation, power: int) -> dict[int, float]:
    """A high power lets one clear face outvote many weak boxes."""
    return {rotation: float((rows[:, SCORE] ** power).sum()) for rotation, rows in rows_by_rotation.items()}


def _has_own_face(rows: Array, rivals: Array, least: float) -> bool:
    """Whether one rotation's rows hold a face that another rotation's lack, or score much lower."""
    clear = _scoring(rows, least)
    rival = ((iou(clear, rivals) > SEARCH.same_iou) * rivals[:, SCORE]).max(1, initial=0)
    return bool((clear[:, SCORE] > rival + SEARCH.own_face_lead).any())


def _rotations_with_faces(quick: _ByRotation, votes: dict[int, float], leader: int) -> list[int]:
    """The rotations that lead the vote, nearly do, or show a clear face that the leader does not."""
    rivals = [rotation for rotation in quick if votes[rotation] > SEARCH.rival_votes * votes[leader]]
    return [
        rotation
        for rotation in quick
        if rotation in rivals or _has_own_face(quick[rotation], quick[leader], SEARCH.yunet_sure)
    ]


def _stand_upright(rows: Array, rotation: int) -> bool:
    """Whether CenterFace found clear faces at this rotation, and their roll is close to it."""
    clear = _scoring(rows, SEARCH.centerface_clear)
    return bool(len(clear)) and abs(np.median(clear[:, ROLL]) - rotation * np.pi / 2) < SEARCH.upright_rad


def _scan(network: Network, mosaics: list[Mosaic], rotations: list[int], min_score: float) -> _ByRotation:
    jobs = [(mosaic, rotation) for rotation in rotations for mosaic in mosaics]
    rows = list(ordered_map(lambda job: job[0].scan(network, job[1], min_score), jobs))
    count = len(mosaics)
    return {rotation: nms(np.vstack(rows[i * count : (i + 1) * count])) for i, rotation in enumerate(rotations)}


class FaceFinder:
    def __init__(self, yunet: YuNet, centerface: CenterFace) -> None:
        self._yunet, self._centerface = yunet, centerface
        self.redetector = Redetector(yunet, centerface)

    def __call__(self, image: Image, effort: Effort = "full", areas: Areas | None = None, rotation: int = 0) -> Found:
        """Search the whole picture, or only for faces that touch ``areas``.

        Where YuNet saw no clear face, a routine search also runs CenterFace at ``rotation``.
        """
        mosaics = mosaics_of(image, areas)
        quick = _scan(self._yunet, mosaics, list(_ROTATIONS), SEARCH.yunet_hint)
        if effort == "quick" and not any(map(len, quick.values())):
            return Found([], [])
        votes = _votes(quick, 6)
        leader = max(votes, key=votes.__getitem__)
        if effort == "quick":
            scanned, lying = {leader: no_rows()}, no_rows()
        else:
            unsure = list(_ROTATIONS) if effort == "full" else sorted({leader, rotation % 4})
            rotations = unsure if votes[leader] < SEARCH.yunet_sure**6 else _rotations_with_faces(quick, votes, leader)
            scanned = _scan(self._centerface, mosaics, rotations, SEARCH.centerface_hint)
            lying = self._large(image, areas, [each for each in unsure if each not in rotations])
        thorough = {each: _scoring(rows, SEARCH.centerface_floor) for each, rows in scanned.items()}
        thorough_votes = _votes(thorough, 2)
        main = max(thorough, key=lambda rotation: votes[rotation] + thorough_votes[rotation])

        sure = nms(np.vstack([_scoring(rows, SEARCH.yunet_sure) for rows in quick.values()]))
        mains = [
            main,
            *(each for each in thorough if _has_own_face(thorough[each], thorough[main], SEARCH.centerface_own)),
        ]
        found, hinted = (nms(np.vstack([rows[each] for each in mains])) for rows in (thorough, quick))
        trusted = np.where(
            _sizes(found) < SEARCH.tiny_px,
            (found[:, SCORE] >= SEARCH.centerface_tiny) | _overlaps(found, hinted),
            (_sizes(found) < SEARCH.large_px) | (found[:, SCORE] >= SEARCH.centerface_sure) | _overlaps(found, sure),
        )
        tiny = _scoring(hinted[_sizes(hinted) < SEARCH.tiny_px], SEARCH.yunet_tiny)
        aslant = self._aslant(image, votes, main, thorough[main]) if effort == "full" else no_rows()
        # If both found a face, YuNet's row is kept, as it ran at every rotation. A much larger one is often a whole
        # head.
        agreed = np.where(found[:, SCORE] >= SEARCH.centerface_sure, SEARCH.agreed_iou, SEARCH.same_iou)
        kept = np.vstack([sure, found[trusted & ~(iou(found, sure) > agreed[:, None]).any(1)]])
        for rows in (tiny, aslant, nms(_scoring(lying, SEARCH.centerface_own))):
            kept = np.vstack([kept, rows[~_overlaps(rows, kept)]])

        others = [each for each in _ROTATIONS if each not in mains]
        hints = scanned[main][scanned[main][:, SCORE] < SEARCH.centerface_floor]
        askew = nms(np.vstack([lying, *(thorough.get(each, no_rows()) for each in others)]))
        weak = (
            found[~trusted],
            hinted,
            askew,
            nms(np.vstack([no_rows(), *(quick[each] for each in others)])),
            hints[_sizes(hints) >= SEARCH.small_px],
        )
        near_misses: list[Face] = []
        for index, (rows, least) in enumerate(zip(weak, (*SEARCH.looks, SEARCH.clear_look), strict=True)):
            fresh = rows[(_sizes(rows) >= SEARCH.tiny_px) & ~_overlaps(rows, kept)] if len(rows) else rows
            if len(fresh):
                strict = (index > 0) & ((fresh[:, SCORE] < SEARCH.yunet_faint) | (effort != "full"))
                margins = self._second_looks(image, fresh, kept if rows is askew else NO_BOXES) / np.where(
                    strict, SEARCH.clear_look, least
                )
                kept = np.vstack([kept, fresh[margins >= 1]])
                near_misses += map(face_of, fresh[(margins < 1) & (margins >= SEARCH.near_miss)])
        return Found(_faces(kept, np.vstack([lying, aslant, *thorough.values()]), image.shape), near_misses)

    def _second_looks(self, image: Image, rows: Array, taken: Array) -> Array:
        looks = np.array([self.redetector.second_look(image, face_of(row), taken) for row in rows])
        return looks + SEARCH.small_favour * (_sizes(rows) < SEARCH.small_px)

    def _large(self, image: Image, areas: Areas | None, rotations: list[int]) -> Array:
        """Run CenterFace for large faces only, at an eighth of the cost. It finds an infant who lies beside an upright
        adult."""
        if not rotations:
            return no_rows()
        where = areas.large_faces if areas else np.array([[0, 0, *image.shape[1::-1]]])
        mosaics = mosaics_of(image, Areas(NO_BOXES, where))
        return np.vstack(list(_scan(self._centerface, mosaics, rotations, SEARCH.centerface_floor).values()))

    def _aslant(self, image: Image, votes: dict[int, float], main: int, found: Array) -> Array:
        """Search again at 45 degrees if two neighbouring rotations got similar votes, which faces between them
        cause."""
        opposite, beside = sorted(((main + 1) % 4, (main - 1) % 4), key=votes.__getitem__)
        least = max(SEARCH.slant_votes * votes[main], SEARCH.slant_lead * votes[opposite])
        if votes[beside] <= least or _stand_upright(found, main):
            return no_rows()
        picture, back = slanted(image)
        rotation = main if beside == (main + 1) % 4 else beside
        rows = back(_scan(self._centerface, mosaics_of(picture), [rotation], SEARCH.centerface_tiny)[rotation])
        return np.asarray(rows[(_sizes(rows) < SEARCH.large_px) | (rows[:, SCORE] >= SEARCH.centerface_sure)])


def _faces(rows: Array, by_centerface: Array, shape: tuple[int, ...]) -> list[Face]:
    """Without the boxes that lie mostly off the picture."""
    rows = rows[share_inside(rows, np.array([[0, 0, shape[1], shape[0]]]))[:, 0] > SEARCH.least_inside]
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    same_way_up = np.cos(rows[:, ROLL, None] - by_centerface[:, ROLL]) > math.cos(math.pi / 4)
    seen = ((iou(rows, by_centerface) > SEARCH.agreed_iou) * same_way_up * by_centerface[:, SCORE]).max(1, initial=0)
    return [replace(face_of(row), confidence=float(score) or None) for row, score in zip(rows, seen, strict=True)]
