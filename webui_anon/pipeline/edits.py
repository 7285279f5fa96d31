"""Apply the user's edits to an analysis."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from webui_anon.analysis.analyze import Analysis
from webui_anon.core.arrays import Array
from webui_anon.core.clip import Framing
from webui_anon.core.faces import Face, Fate
from webui_anon.core.geometry import bounds, extent
from webui_anon.pipeline.edit_targets import EditTargets
from webui_anon.settings.edits import Cover, Edits
from webui_anon.store.binding import counts_in_output
from webui_anon.store.records import Place


def _in_output(cover: Cover, framing: Framing) -> Array:
    """A cover's box in the output's pixels. One of format 1 is mapped to wherever that part of a frame now lies."""
    if counts_in_output(cover.analysis) or not framing.placements:
        return np.array(cover.box)
    return bounds(np.vstack([np.reshape(cover.box, (2, 2)) * each[:2] + each[2:] for each in framing.placements]))


def with_edits(
    analysis: Analysis, name: str, edits: Edits, places_in: Callable[[str], list[Place] | None]
) -> tuple[Analysis, tuple[str, ...]]:
    """``name`` is the analysis's own. Also returns what the user must hear of edits made for an earlier one."""
    if not any(edits.entries()):
        return analysis, ()
    framing = analysis.framing

    def shown_places(earlier: str) -> list[Place]:
        places = places_in(earlier) if counts_in_output(earlier) or not framing.placements else None
        return [(frame, track, framing.shown(box).tolist()) for frame, track, box in places or ()]

    targets = EditTargets(analysis, name, edits, shown_places)
    person_of = {face.track: face.person for face in analysis.faces}
    embeddings = dict(analysis.embeddings)
    for same in edits.same:
        if tracks := targets.tracks("same", same):
            stays, goes = sorted(person_of[track] for track in tracks)
            person_of = {track: stays if person == goes else person for track, person in person_of.items()}
            if goes != stays and goes in embeddings:
                embeddings.setdefault(stays, embeddings.pop(goes))
    redraws: Counter[int] = Counter()
    for entry in edits.redraw:
        redraws.update({person_of[track]: entry.draw for track in targets.tracks("redraw", entry)})
    fates: dict[Face, Fate] = {face: "ignored" for entry in edits.ignore for face in targets.faces("ignore", entry)}
    fates |= {face: "kept" for entry in edits.keep for face in targets.faces("keep", entry)}
    frames = [
        [replace(face, person=person_of[face.track], fate=fates.get(face, face.fate)) for face in faces]
        for faces in analysis.frames
    ]
    for number, cover in enumerate(edits.cover, 1):
        box = framing.shown(_in_output(cover, framing)).clip(0, np.tile(analysis.size, 2)).astype(np.float32)
        first, last = cover.frames or (0, len(frames))
        for frame in range(first, min(last + 1, len(frames))) if extent(box).all() else ():
            frames[frame].append(Face(box, 1, frame=frame, track=-number, person=-number, source="drawn"))
    return replace(analysis, frames=frames, embeddings=embeddings, redraws=dict(redraws)), tuple(targets.notes)
