"""Every edit is bound to the analysis that it was made for, so that it never applies to other content."""

from collections.abc import Collection

from webui_anon.analysis.analyze import Analysis
from webui_anon.core.errors import ConfigError
from webui_anon.core.results import FileResult
from webui_anon.settings.edits import Cover, Edits, Entry
from webui_anon.store.fingerprints import digest

_INPUT_PART = 12
_IN_OUTPUT_PIXELS = "-2"
"""Ends the name of an analysis whose boxes are in the output's pixels. In format 1 they were in the uncropped stored
frame's: see ``Framing``."""


def analysis_name(input_sha256: str, analysis: Analysis | None = None) -> str:
    """A name made of two digests: of the input's content, and of where each of its tracks is."""
    places = analysis and [(face.frame, face.track, face.box.round().tolist()) for face in analysis.faces]
    return f"{input_sha256[:_INPUT_PART]}-{digest(places)[:12]}{_IN_OUTPUT_PIXELS}"


def same_input(analysis: str | None, other: str | None) -> bool:
    return bool(analysis and other and analysis[:_INPUT_PART] == other[:_INPUT_PART])


def is_for_input(entry: Entry, analysis: str | None) -> bool:
    """An edit holds for as long as its input is the same."""
    return same_input(entry.analysis, analysis)


def counts_in_output(analysis: str | None) -> bool:
    return str(analysis).endswith(_IN_OUTPUT_PIXELS)


def stale_edit(kind: str, entry: Entry) -> ConfigError:
    return ConfigError(
        f"The {kind} edit of {entry.file} is stale: the file or its analysis has changed since, so it may now mean "
        "something else. Run `webui-anon review`, save the edits again, and apply them with --clear-edits --edits FILE."
    )


def check_edits(edits: Edits, file: FileResult, tracks: Collection[int]) -> None:
    """Raises ConfigError unless every edit was made for this input, and names what is in it."""
    for kind, entry in edits.entries():
        what = f"The {kind} edit of {file.file}"
        if not is_for_input(entry, file.analysis):
            raise stale_edit(kind, entry)
        if entry.analysis == file.analysis and (unknown := set(entry.named_tracks).difference(tracks)):
            raise ConfigError(f"{what} names track {min(unknown)}, which that file does not have.")
        if isinstance(entry, Cover):
            if entry.frames and entry.frames[0] >= file.frames:
                raise ConfigError(f"{what} starts at frame {entry.frames[0]}, but the last is {file.frames - 1}.")
            outside = min(entry.box[2:]) <= 0 or entry.box[0] >= file.size[0] or entry.box[1] >= file.size[1]
            if outside and counts_in_output(entry.analysis) == counts_in_output(file.analysis):
                raise ConfigError(f"{what} has a box outside the picture, which is {file.size[0]}x{file.size[1]}.")
