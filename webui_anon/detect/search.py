"""The search for every face in a picture.

YuNet runs at four quarter turns. It finds the clear faces however they lie, and so tells which turns are
worth CenterFace, which finds the hard ones. Doubtful boxes get a second look, upright and at the networks'
best size. No step prefers one turn, so a turned picture gives the same faces.

Thresholds were set with tests/benchmarks/detection.py.
"""

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.faces import Areas, Effort, Face
from webui_anon.core.geometry import centre, extent, iou, longer_side, resample, share_inside, transform, window
from webui_anon.detect.networks import ROLL, SCORE, CenterFace, YuNet, face_of, no_rows, strongest
from webui_anon.detect.passes import Network, Sheet, sheets_of, slanted
from webui_anon.runtime.threads import ordered_map

_YUNET_HINT, _YUNET_FAINT, _YUNET_TINY, _YUNET_SURE = 0.28, 0.38, 0.6, 0.8
_CENTERFACE_HINT, _CENTERFACE_FLOOR, _CENTERFACE_TINY, _CENTERFACE_SURE = 0.09, 0.17, 0.25, 0.4
_TINY_PX = 17  # below this, weak boxes are mostly noise and a second look adds nothing
_SMALL_PX, _SMALL_FAVOUR = 30, 0.15  # a small face scores less, and a small false patch does little harm
_LARGE_PX = 60  # above this a true face scores well somewhere, and a false patch spoils the picture
_LOOK_PX, _LOOK_FACE_PX = 96, 44
_CLEAR_LOOK, _ROAMING_IOU = 1.2, 0.08
_SURE_LOOK = 0.85  # with a mesh to confirm it, a face this clear to YuNet needs no second detector
_NEAR_MISS = 0.75
_SLANT_SHARE, _CENTERFACE_CLEAR, _UPRIGHT_RAD = 0.25, 0.7, 0.2
_ALL_TURNS = range(4)


def _overlaps(rows: Array, others: Array) -> Array:
    return np.asarray((iou(rows, others) > 0.3).any(1))


def _votes(rows_by_turn: dict[int, Array], power: int) -> dict[int, float]:
    """A high power lets one clear face outvote many doubtful boxes."""
    return {turn: float((rows[:, SCORE] ** power).sum()) for turn, rows in rows_by_turn.items()}


def _turns_with_faces(quick: dict[int, Array], votes: dict[int, float], leader: int) -> list[int]:
    """Turns that lead the vote, nearly do, or show a clear face of their own."""

    def has_own_face(rows: Array) -> bool:
        clear = rows[rows[:, SCORE] >= _YUNET_SURE]
        rival = ((iou(clear, quick[leader]) > 0.3) * quick[leader][:, SCORE]).max(1, initial=0)
        return bool((clear[:, SCORE] > rival + 0.15).any())

    return [turn for turn, rows in quick.items() if votes[turn] > 0.85 * votes[leader] or has_own_face(rows)]


def _stand_upright(rows: Array, turn: int) -> bool:
    """Whether CenterFace has clear faces at this turn, and their eyes and mouths hardly lean."""
    clear = rows[rows[:, SCORE] >= _CENTERFACE_CLEAR]
    return bool(len(clear)) and abs(np.median(clear[:, ROLL]) - turn * np.pi / 2) < _UPRIGHT_RAD


class FaceFinder:
    def __init__(self, yunet: YuNet, centerface: CenterFace) -> None:
        self._yunet = yunet
        self._centerface = centerface

    def __call__(
        self,
        image: Image,
        effort: Effort = "full",
        areas: Areas | None = None,
        turn: int = 0,
        rejected: list[Face] | None = None,
    ) -> list[Face]:
        """Every face, or every face that touches ``areas``, from left to right.

        A routine search that sees no clear face tries CenterFace at its best guess and at ``turn``.
        Detections that narrowly fail their second look are added to ``rejected``.
        """
        sheets = sheets_of(image, areas)
        quick = self._scan(self._yunet, sheets, list(_ALL_TURNS), _YUNET_HINT)
        if effort == "quick" and not any(map(len, quick.values())):
            return []
        quick_votes = _votes(quick, 6)
        leader = max(quick_votes, key=quick_votes.__getitem__)
        if effort == "quick":
            scanned = {leader: no_rows()}
        else:
            unsure = list(_ALL_TURNS) if effort == "full" else sorted({leader, turn % 4})
            turns = unsure if quick_votes[leader] < _YUNET_SURE**6 else _turns_with_faces(quick, quick_votes, leader)
            scanned = self._scan(self._centerface, sheets, turns, _CENTERFACE_HINT)
        thorough = {each: rows[rows[:, SCORE] >= _CENTERFACE_FLOOR] for each, rows in scanned.items()}
        thorough_votes = _votes(thorough, 2)
        main = max(thorough, key=lambda turn: quick_votes[turn] + thorough_votes[turn])

        clear = strongest(np.vstack([rows[rows[:, SCORE] >= _YUNET_SURE] for rows in quick.values()]))
        found = thorough[main]
        sizes, scores = extent(found).max(1), found[:, SCORE]
        agreed = _overlaps(found, quick[main])
        trusted = np.where(
            sizes < _TINY_PX,
            (scores >= _CENTERFACE_TINY) | agreed,
            (sizes < _LARGE_PX) | (scores >= _CENTERFACE_SURE) | _overlaps(found, clear),
        )
        tiny = quick[main][(extent(quick[main]).max(1) < _TINY_PX) & (quick[main][:, SCORE] >= _YUNET_TINY)]
        kept = self._joined(found[trusted], clear, tiny)

        # Faces half-way between two turns show about equally well, and badly, at both.
        opposite, beside = sorted(((main + 1) % 4, (main - 1) % 4), key=quick_votes.__getitem__)
        split = quick_votes[beside] > max(_SLANT_SHARE * quick_votes[main], 1.5 * quick_votes[opposite])
        if effort == "full" and split and not _stand_upright(found, main):
            picture, back = slanted(image)
            turn = main if beside == (main + 1) % 4 else beside
            aslant = back(self._scan(self._centerface, sheets_of(picture), [turn], _CENTERFACE_TINY)[turn])
            aslant = aslant[(extent(aslant).max(1) < _LARGE_PX) | (aslant[:, SCORE] >= _CENTERFACE_SURE)]
            kept = np.vstack([kept, aslant[~_overlaps(aslant, kept)]])

        # What a second look must score: least for what the main turn found, most for a box at another turn.
        others = [turn for turn in _ALL_TURNS if turn != main]
        doubtful = [(found[~trusted], 0.5), (quick[main], 0.75)]
        doubtful += [(strongest(np.vstack([thorough.get(turn, no_rows()) for turn in others])), 0.9)]
        doubtful += [(strongest(np.vstack([quick[turn] for turn in others])), 0.95)]
        # A backlit or tilted face can score next to nothing among its surroundings, and well on its own.
        hints = scanned[main][scanned[main][:, SCORE] < _CENTERFACE_FLOOR]
        doubtful += [(hints[extent(hints).max(1) >= _SMALL_PX], _CLEAR_LOOK)]
        for index, (rows, least) in enumerate(doubtful):
            # Frame after frame, a hand gets many chances to pass for a face, and a real face many to be clear.
            needed = _CLEAR_LOOK if index and effort != "full" else least
            fresh = rows[(extent(rows).max(1) >= _TINY_PX) & ~_overlaps(rows, kept)] if len(rows) else rows
            if not len(fresh):
                continue
            looks = np.array([self.look_near(image, face_of(row))[0] for row in fresh])
            looks = looks + _SMALL_FAVOUR * (extent(fresh).max(1) < _SMALL_PX)
            faint = (fresh[:, SCORE] < _YUNET_FAINT) & (index > 0)
            margins = looks / np.where(faint, _CLEAR_LOOK, needed)
            kept = np.vstack([kept, fresh[margins >= 1]])
            if rejected is not None:
                rejected += map(face_of, fresh[(margins < 1) & (margins >= _NEAR_MISS)])
        return self._faces(kept, image.shape)

    @staticmethod
    def _scan(network: Network, sheets: list[Sheet], turns: list[int], min_score: float) -> dict[int, Array]:
        jobs = [(sheet, turn) for turn in turns for sheet in sheets]
        rows = list(ordered_map(lambda job: job[0].scan(network, job[1], min_score), jobs))
        count = len(sheets)
        return {turn: strongest(np.vstack(rows[i * count : (i + 1) * count])) for i, turn in enumerate(turns)}

    @staticmethod
    def _joined(found: Array, clear: Array, tiny: Array) -> Array:
        """One row per face. Where YuNet is sure, its row wins: it has seen all four turns."""
        extra = found[~_overlaps(found, clear)]
        joined = np.vstack([clear, extra])
        return np.vstack([joined, tiny[~_overlaps(tiny, joined)]])

    def look_near(self, image: Image, face: Face, *, roams: bool = False) -> tuple[float, Face]:
        """A second look, upright and at the networks' best size: the sum of their scores, and the face they see.

        A face that ``roams`` may have left most of its box.
        """
        size, scale = (_LOOK_PX, _LOOK_PX), longer_side(face.box) / _LOOK_FACE_PX
        view = window(centre(face.box), scale * _LOOK_PX, face.roll_rad, size)
        crop = resample(image, view, size, border=cv2.BORDER_CONSTANT)
        middle = (_LOOK_PX + _LOOK_FACE_PX * np.array([[-1, -1, 1, 1]])) / 2
        best = no_rows()
        for network, least in ((self._yunet, 0.15), (self._centerface, 0.05)):
            if not face.landmarks or best[:, SCORE].sum() < _SURE_LOOK:
                rows = network(crop, least)
                overlap = iou(rows, best if roams and len(best) else middle)[:, 0]
                fits = overlap > (_ROAMING_IOU if roams and not len(best) else 0.3)
                worth = (rows[:, SCORE] * np.minimum(0.7 + overlap, 1))[fits]
                best = np.vstack([best, rows[fits][np.argsort(-worth)[:1]]])
        if not len(best):
            return 0, face
        row = np.average(best, 0, best[:, SCORE])
        half = np.sqrt(view[:, :2] ** 2 @ extent(row) ** 2) / 2  # the box of the face's turned ellipse
        box = np.tile(transform(view, centre(row)), 2) + np.concatenate([-half, half])
        roll_rad = face.roll_rad + float(row[ROLL]) / 2  # half, or its noise would add up along a track
        return float(best[:, SCORE].sum()), Face(box.astype(np.float32), float(best[:, SCORE].max()), roll_rad)

    @staticmethod
    def _faces(rows: Array, shape: tuple[int, ...]) -> list[Face]:
        """Drop boxes that lie mostly off the picture, and those that are a large part of a clear face."""
        sizes, scores = extent(rows).max(1), rows[:, SCORE]
        part_of = (share_inside(rows, rows) > 0.7) & (sizes[:, None] > 0.3 * sizes) & (scores[:, None] < scores - 0.05)
        rows = rows[~(part_of & (scores >= _YUNET_SURE) & (scores[:, None] < 0.85)).any(1)]
        frame = np.array([[0, 0, shape[1], shape[0]]])
        rows = rows[share_inside(rows, frame)[:, 0] > 0.1]
        rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
        return [face_of(row) for row in rows]
