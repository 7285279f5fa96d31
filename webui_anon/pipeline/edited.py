"""An analysis with a person's edits applied."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.clip import Framing
from webui_anon.core.errors import ConfigError
from webui_anon.core.faces import Face, Fate
from webui_anon.core.geometry import bounds, extent
from webui_anon.pipeline.analyze import Analysis
from webui_anon.pipeline.edit_tracks import Resolver
from webui_anon.pipeline.results import FileResult
from webui_anon.pipeline.resume import digest
from webui_anon.pipeline.workfolder import Place
from webui_anon.settings.edits import Cover, Edits, Entry

_INPUT_PART = 12
_IN_OUTPUT_PIXELS = "-2"
"""Ends the name of an analysis since format 2. Before, boxes counted in the whole stored frame: see ``Framing``."""


def analysis_name(input_sha256: str, analysis: Analysis | None = None) -> str:
    """The input's content, then where each of its tracks is."""
    places = analysis and [(face.frame, face.track, face.box.round().tolist()) for face in analysis.faces]
    return f"{input_sha256[:_INPUT_PART]}-{digest(places)[:12]}{_IN_OUTPUT_PIXELS}"


def same_input(analysis: str | None, other: str | None) -> bool:
    return bool(analysis and other and analysis[:_INPUT_PART] == other[:_INPUT_PART])


def is_for_input(entry: Entry, analysis: str | None) -> bool:
    """An edit holds for as long as its input is the same."""
    return same_input(entry.analysis, analysis)


def _counts_in_output(analysis: str | None) -> bool:
    return str(analysis).endswith(_IN_OUTPUT_PIXELS)


def stale(kind: str, entry: Entry) -> ConfigError:
    return ConfigError(
        f"The {kind} edit of {entry.file} is stale: the file or its analysis has changed since, so it may now mean "
        "something else. Run `webui-anon review`, save the edits again, and apply them with --clear-edits --edits FILE."
    )


def check(edits: Edits, file: FileResult, tracks: Collection[int]) -> None:
    """Raises ConfigError unless every edit was made for this input, and names what is in it."""
    for kind, entry in edits.entries():
        what = f"The {kind} edit of {file.file}"
        if not is_for_input(entry, file.analysis):
            raise stale(kind, entry)
        if entry.analysis == file.analysis and (unknown := set(entry.named_tracks).difference(tracks)):
            raise ConfigError(f"{what} names track {min(unknown)}, which that file does not have.")
        if isinstance(entry, Cover):
            if entry.frames and entry.frames[0] >= file.frames:
                raise ConfigError(f"{what} starts at frame {entry.frames[0]}, but the last is {file.frames - 1}.")
            outside = min(entry.box[2:]) <= 0 or entry.box[0] >= file.size[0] or entry.box[1] >= file.size[1]
            if outside and _counts_in_output(entry.analysis) == _counts_in_output(file.analysis):
                raise ConfigError(f"{what} has a box outside the picture, which is {file.size[0]}x{file.size[1]}.")


def _in_output(cover: Cover, framing: Framing) -> Array:
    """A cover of format 1 holds wherever its part of a frame now lies."""
    if _counts_in_output(cover.analysis) or not framing.placements:
        return np.array(cover.box)
    return bounds(np.vstack([np.reshape(cover.box, (2, 2)) * each[:2] + each[2:] for each in framing.placements]))


def edited(
    analysis: Analysis, name: str, edits: Edits, places_in: Callable[[str], list[Place] | None]
) -> tuple[Analysis, tuple[str, ...]]:
    """``name`` is the analysis's own. Also returns what the user must hear of edits made for an earlier one."""
    if not any(edits.entries()):
        return analysis, ()
    framing = analysis.framing

    def shown_places(earlier: str) -> list[Place]:
        places = places_in(earlier) if _counts_in_output(earlier) or not framing.placements else None
        return [(frame, track, framing.shown(box).tolist()) for frame, track, box in places or ()]

    resolver = Resolver(analysis, name, edits, shown_places)
    person_of = {face.track: face.person for face in analysis.faces}
    embeddings = dict(analysis.embeddings)
    for same in edits.same:
        if tracks := resolver.tracks("same", same):
            stays, goes = sorted(person_of[track] for track in tracks)
            person_of = {track: stays if person == goes else person for track, person in person_of.items()}
            if goes != stays and goes in embeddings:
                embeddings.setdefault(stays, embeddings.pop(goes))
    redraws: Counter[int] = Counter()
    for entry in edits.redraw:
        redraws.update({person_of[track]: entry.draw for track in resolver.tracks("redraw", entry)})
    fates: dict[Face, Fate] = {face: "ignored" for entry in edits.ignore for face in resolver.faces("ignore", entry)}
    fates |= {face: "kept" for entry in edits.keep for face in resolver.faces("keep", entry)}
    frames = [
        [replace(face, person=person_of[face.track], fate=fates.get(face, face.fate)) for face in faces]
        for faces in analysis.frames
    ]
    for number, cover in enumerate(edits.cover, 1):
        box = framing.shown(_in_output(cover, framing)).clip(0, np.tile(analysis.size, 2)).astype(np.float32)
        first, last = cover.frames or (0, len(frames))
        for frame in range(first, min(last + 1, len(frames))) if extent(box).all() else ():
            frames[frame].append(Face(box, 1, frame=frame, track=-number, person=-number, source="drawn"))
    return replace(analysis, frames=frames, embeddings=embeddings, redraws=dict(redraws)), tuple(resolver.notes)
