"""An analysis with a person's edits applied."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from webui_anon.core.errors import ConfigError
from webui_anon.core.faces import Face
from webui_anon.pipeline.analyze import Analysis
from webui_anon.pipeline.results import FileResult
from webui_anon.pipeline.resume import digest
from webui_anon.settings.edits import Cover, Edits, Entry

_INPUT_PART = 12


def analysis_name(input_sha256: str, analysis: Analysis | None = None) -> str:
    """The input's content, then where each of its tracks is."""
    places = analysis and [(face.frame, face.track, face.box.round().tolist()) for face in analysis.faces]
    return f"{input_sha256[:_INPUT_PART]}-{digest(places)[:12]}"


def is_current(entry: Entry, analysis: str | None) -> bool:
    """An entry that names no track holds for as long as the input is the same."""
    length = None if entry.named_tracks else _INPUT_PART
    return bool(entry.analysis and analysis and entry.analysis[:length] == analysis[:length])


def check(edits: Edits, file: FileResult, tracks: Collection[int]) -> None:
    """Raises ConfigError unless every edit was made for this analysis, and names what is in it."""
    for kind, entry in edits.entries():
        what = f"The {kind} edit of {file.file}"
        if not is_current(entry, file.analysis):
            raise ConfigError(
                f"{what} is stale: the file or its analysis has changed since, so it may now mean something else. "
                "Run `webui-anon review`, save the edits again, and apply them with --clear-edits --edits FILE."
            )
        if unknown := set(entry.named_tracks).difference(tracks):
            raise ConfigError(f"{what} names track {min(unknown)}, which that file does not have.")
        if isinstance(entry, Cover):
            if entry.frames and entry.frames[0] >= file.frames:
                raise ConfigError(f"{what} starts at frame {entry.frames[0]}, but the last is {file.frames - 1}.")
            if min(entry.box[2:]) <= 0 or entry.box[0] >= file.size[0] or entry.box[1] >= file.size[1]:
                raise ConfigError(f"{what} has a box outside the picture, which is {file.size[0]}x{file.size[1]}.")


def edited(analysis: Analysis, edits: Edits) -> Analysis:
    if not any(edits.entries()):
        return analysis
    person_of = {face.track: face.person for face in analysis.faces}
    embeddings = dict(analysis.embeddings)
    for same in edits.same:
        stays, goes = sorted(person_of[track] for track in same.tracks)
        person_of = {track: stays if person == goes else person for track, person in person_of.items()}
        if goes != stays and goes in embeddings:
            embeddings.setdefault(stays, embeddings.pop(goes))
    kept = {entry.track for entry in edits.keep}
    frames = [
        [replace(face, person=person_of[face.track], kept=face.track in kept) for face in faces]
        for faces in analysis.frames
    ]
    for number, cover in enumerate(edits.cover, 1):
        box = np.clip(np.array(cover.box), 0, np.tile(analysis.size, 2)).astype(np.float32)
        first, last = cover.frames or (0, len(frames))
        for frame in range(first, min(last + 1, len(frames))):
            frames[frame].append(Face(box, 1, frame=frame, track=-number, person=-number, drawn=True))
    redraws: dict[int, int] = {}
    for entry in edits.redraw:
        redraws[person_of[entry.track]] = redraws.get(person_of[entry.track], 0) + entry.draw
    return replace(analysis, frames=frames, embeddings=embeddings, redraws=redraws)
