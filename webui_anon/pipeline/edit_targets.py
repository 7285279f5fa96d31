"""Which faces an edit means. One made for an earlier analysis of the same input is carried over by place and time.

Such an edit never bares more than it did: a face stays visible only in the frames where the track that the edit
names was in its place, and no other track was.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from webui_anon.analysis.analyze import Analysis
from webui_anon.core.arrays import Array
from webui_anon.core.faces import Face, boxes_of
from webui_anon.core.geometry import iou, scaled, share_inside
from webui_anon.settings.edits import Edits, Entry, Keep
from webui_anon.store.records import Place

_SAME_IOU = 0.35
_MIDDLE = 0.4  # of a box's sides: where eyes, nose and mouth are
_Frames = dict[int, dict[int, Array]]
"""Boxes by frame and track."""


class EditTargets:
    def __init__(
        self, analysis: Analysis, name: str, edits: Edits, places_in: Callable[[str], list[Place] | None]
    ) -> None:
        self.notes: list[str] = []
        self._analysis, self._name, self._edits = analysis, name, edits
        self._earlier = cache(lambda earlier: _by_frame(places_in(earlier) or []))

    def _matches(self, entry: Entry, track: int) -> Iterator[tuple[Face, dict[int, Array]]]:
        """Today's faces that lie where an earlier track did, each with all the earlier boxes of its frame."""
        for frame, boxes in self._earlier(entry.analysis).items():
            faces = self._analysis.frames[frame] if track in boxes and frame < len(self._analysis.frames) else []
            if faces and (overlaps := iou(boxes[track][None], boxes_of(faces))[0]).max() >= _SAME_IOU:
                yield faces[int(overlaps.argmax())], boxes

    def tracks(self, kind: str, entry: Entry) -> tuple[int, ...]:
        """Today's numbers for the tracks that an edit names; none if any of them is unclear."""
        if entry.analysis == self._name:
            return entry.named_tracks
        found = []
        for track in entry.named_tracks:
            votes = Counter(face.track for face, _ in self._matches(entry, track))
            people = Counter(face.person for face, _ in self._matches(entry, track))
            if not votes or 2 * max(people.values()) <= people.total():
                self.notes.append(f"a {kind} edit no longer applies, as it is unclear what became of its track {track}")
                return ()
            found.append(votes.most_common(1)[0][0])
        return tuple(found)

    def faces(self, kind: str, entry: Keep) -> list[Face]:
        """Those that a keep or an ignore leaves alone."""
        if entry.analysis == self._name:
            return [face for face in self._analysis.faces if face.track == entry.track]
        shown = {each.track for each in (*self._edits.keep, *self._edits.ignore) if each.analysis == entry.analysis}
        matches = list(self._matches(entry, entry.track))
        clear = [face for face, boxes in matches if not _was_hidden(face, boxes, shown)]
        tracks = {face.track for face, _ in matches}
        unclear = sum(face.track in tracks for face in self._analysis.faces) - len(clear)
        edit = f"the {kind} edit of what was track {entry.track}"
        if clear and unclear:
            self.notes.append(
                f"{edit} holds in {len(clear)} frames; in {unclear} that is unclear, so they are replaced"
            )
        elif not clear and (matches or kind == "keep"):
            self.notes.append(f"{edit} no longer applies, as it is unclear which face it meant; that face is replaced")
        return clear


def _by_frame(places: list[Place]) -> _Frames:
    frames: _Frames = defaultdict(dict)
    for frame, track, box in places:
        frames[frame][track] = np.array(box)
    return frames


def _was_hidden(face: Face, boxes: dict[int, Array], shown: set[int]) -> bool:
    """Whether an earlier track that was replaced may be this face: either box holds the middle of the other."""
    others = np.reshape([box for track, box in boxes.items() if track not in shown], (-1, 4))
    own_middle = share_inside(scaled(face.box, _MIDDLE)[None], others)[0]
    their_middles = share_inside(scaled(others, _MIDDLE), face.box[None])[:, 0]
    return bool((np.maximum(own_middle, their_middles) > 0.5).any())
