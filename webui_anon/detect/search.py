"""The search for everything in a picture that may be a face. What is one, ``track.decide`` settles.

YuNet runs at four quarter turns. It finds the clear faces however they lie, and so tells which turns are worth
CenterFace at full size, which finds the hard ones; at the other turns, CenterFace seeks large faces only. Weak boxes
get a second look. No step prefers one turn, so a turned picture gives the same faces.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import NO_BOXES, Areas, Effort, Face
from webui_anon.core.geometry import extent, iou, share_inside
from webui_anon.detect.networks import ROLL, SCORE, CenterFace, YuNet, face_of, no_rows, strongest
from webui_anon.detect.params import SEARCH
from webui_anon.detect.passes import Network, Sheet, sheets_of, slanted
from webui_anon.detect.redetect import Redetector
from webui_anon.runtime.threads import ordered_map

_ALL_TURNS = (0, 1, 2, 3)
_ByTurn = dict[int, Array]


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


def _votes(rows_by_turn: _ByTurn, power: int) -> dict[int, float]:
    """A high power lets one clear face outvote many weak boxes."""
    return {turn: float((rows[:, SCORE] ** power).sum()) for turn, rows in rows_by_turn.items()}


def _has_own_face(rows: Array, rivals: Array, least: float) -> bool:
    """Whether one turn shows a face that another does not, or shows much worse."""
    clear = _scoring(rows, least)
    rival = ((iou(clear, rivals) > SEARCH.same_iou) * rivals[:, SCORE]).max(1, initial=0)
    return bool((clear[:, SCORE] > rival + SEARCH.own_face_lead).any())


def _turns_with_faces(quick: _ByTurn, votes: dict[int, float], leader: int) -> list[int]:
    """Turns that lead the vote, nearly do, or show a clear face of their own."""
    rivals = [turn for turn in quick if votes[turn] > SEARCH.rival_votes * votes[leader]]
    return [turn for turn in quick if turn in rivals or _has_own_face(quick[turn], quick[leader], SEARCH.yunet_sure)]


def _stand_upright(rows: Array, turn: int) -> bool:
    """Whether CenterFace has clear faces at this turn, and their eyes and mouths hardly lean."""
    clear = _scoring(rows, SEARCH.centerface_clear)
    return bool(len(clear)) and abs(np.median(clear[:, ROLL]) - turn * np.pi / 2) < SEARCH.upright_rad


def _scan(network: Network, sheets: list[Sheet], turns: list[int], min_score: float) -> _ByTurn:
    jobs = [(sheet, turn) for turn in turns for sheet in sheets]
    rows = list(ordered_map(lambda job: job[0].scan(network, job[1], min_score), jobs))
    count = len(sheets)
    return {turn: strongest(np.vstack(rows[i * count : (i + 1) * count])) for i, turn in enumerate(turns)}


class FaceFinder:
    def __init__(self, yunet: YuNet, centerface: CenterFace) -> None:
        self._yunet, self._centerface = yunet, centerface
        self.redetector = Redetector(yunet, centerface)

    def __call__(self, image: Image, effort: Effort = "full", areas: Areas | None = None, turn: int = 0) -> Found:
        """Search all of the picture, or for the faces that touch ``areas``.

        A routine search tries CenterFace at ``turn`` as well as where YuNet saw faces.
        """
        sheets = sheets_of(image, areas)
        quick = _scan(self._yunet, sheets, list(_ALL_TURNS), SEARCH.yunet_hint)
        if effort == "quick" and not any(map(len, quick.values())):
            return Found([], [])
        votes = _votes(quick, 6)
        leader = max(votes, key=votes.__getitem__)
        if effort == "quick":
            scanned, lying = {leader: no_rows()}, no_rows()
        else:
            unsure = list(_ALL_TURNS) if effort == "full" else sorted({leader, turn % 4})
            turns = unsure if votes[leader] < SEARCH.yunet_sure**6 else _turns_with_faces(quick, votes, leader)
            scanned = _scan(self._centerface, sheets, turns, SEARCH.centerface_hint)
            lying = self._large(image, areas, [each for each in unsure if each not in turns])
        thorough = {each: _scoring(rows, SEARCH.centerface_floor) for each, rows in scanned.items()}
        thorough_votes = _votes(thorough, 2)
        main = max(thorough, key=lambda turn: votes[turn] + thorough_votes[turn])

        sure = strongest(np.vstack([_scoring(rows, SEARCH.yunet_sure) for rows in quick.values()]))
        mains = [
            main,
            *(each for each in thorough if _has_own_face(thorough[each], thorough[main], SEARCH.centerface_own)),
        ]
        found, hinted = (strongest(np.vstack([rows[each] for each in mains])) for rows in (thorough, quick))
        trusted = np.where(
            _sizes(found) < SEARCH.tiny_px,
            (found[:, SCORE] >= SEARCH.centerface_tiny) | _overlaps(found, hinted),
            (_sizes(found) < SEARCH.large_px) | (found[:, SCORE] >= SEARCH.centerface_sure) | _overlaps(found, sure),
        )
        tiny = _scoring(hinted[_sizes(hinted) < SEARCH.tiny_px], SEARCH.yunet_tiny)
        aslant = self._aslant(image, votes, main, thorough[main]) if effort == "full" else no_rows()
        # Where the two agree, YuNet's row wins, as it saw all four turns. Its larger boxes are often whole heads.
        agreed = np.where(found[:, SCORE] >= SEARCH.centerface_sure, SEARCH.agreed_iou, SEARCH.same_iou)
        kept = np.vstack([sure, found[trusted & ~(iou(found, sure) > agreed[:, None]).any(1)]])
        for rows in (tiny, aslant, strongest(_scoring(lying, SEARCH.centerface_own))):
            kept = np.vstack([kept, rows[~_overlaps(rows, kept)]])

        others = [each for each in _ALL_TURNS if each not in mains]
        hints = scanned[main][scanned[main][:, SCORE] < SEARCH.centerface_floor]
        askew = strongest(np.vstack([lying, *(thorough.get(each, no_rows()) for each in others)]))
        weak = (
            found[~trusted],
            hinted,
            askew,
            strongest(np.vstack([no_rows(), *(quick[each] for each in others)])),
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

    def _large(self, image: Image, areas: Areas | None, turns: list[int]) -> Array:
        """CenterFace's large faces, at an eighth of the cost of all: an infant's, lying beside an upright adult."""
        if not turns:
            return no_rows()
        where = areas.large_faces if areas else np.array([[0, 0, *image.shape[1::-1]]])
        sheets = sheets_of(image, Areas(NO_BOXES, where))
        return np.vstack(list(_scan(self._centerface, sheets, turns, SEARCH.centerface_floor).values()))

    def _aslant(self, image: Image, votes: dict[int, float], main: int, found: Array) -> Array:
        """Faces half-way between two turns show about equally well, and badly, at both."""
        opposite, beside = sorted(((main + 1) % 4, (main - 1) % 4), key=votes.__getitem__)
        least = max(SEARCH.slant_votes * votes[main], SEARCH.slant_lead * votes[opposite])
        if votes[beside] <= least or _stand_upright(found, main):
            return no_rows()
        picture, back = slanted(image)
        turn = main if beside == (main + 1) % 4 else beside
        rows = back(_scan(self._centerface, sheets_of(picture), [turn], SEARCH.centerface_tiny)[turn])
        return np.asarray(rows[(_sizes(rows) < SEARCH.large_px) | (rows[:, SCORE] >= SEARCH.centerface_sure)])


def _faces(rows: Array, by_centerface: Array, shape: tuple[int, ...]) -> list[Face]:
    """Without the boxes that lie mostly off the picture."""
    rows = rows[share_inside(rows, np.array([[0, 0, shape[1], shape[0]]]))[:, 0] > SEARCH.least_inside]
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    same_way_up = np.cos(rows[:, ROLL, None] - by_centerface[:, ROLL]) > math.cos(math.pi / 4)
    seen = ((iou(rows, by_centerface) > SEARCH.agreed_iou) * same_way_up * by_centerface[:, SCORE]).max(1, initial=0)
    return [replace(face_of(row), confidence=float(score) or None) for row, score in zip(rows, seen, strict=True)]
