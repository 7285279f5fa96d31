"""An output folder and its records, read back."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

from webui_anon.core.clip import Clip
from webui_anon.core.errors import ConfigError, MediaError
from webui_anon.media.files import open_clip
from webui_anon.pipeline.edit_store import EditStore
from webui_anon.pipeline.results import FileResult
from webui_anon.pipeline.sharing import refuse_inside_an_output
from webui_anon.pipeline.workfolder import WorkFolder, is_work_folder, sha256_of, work_folder_of

Line = dict[str, Any]
"""Of ``faces.jsonl``."""
Kind = TypeVar("Kind")


class Finished:
    def __init__(self, output: str | os.PathLike[str]) -> None:
        self.output = Path(output).resolve()
        self.work = WorkFolder(work_folder_of(self.output))
        if not is_work_folder(self.work.path):
            raise ConfigError(f"{self.work.path} is no work folder. Name the output folder of a run.")
        self.files = self.work.results()
        self.edits = EditStore(self.work).in_force()

    def target(self, given: str | os.PathLike[str] | None, name: str) -> Path:
        """Where to write something about the run: where the user said, or under this name in the work folder."""
        if given and Path(given).resolve().is_relative_to(self.output):
            raise ConfigError(f"{given} is in the output folder, which holds only anonymized media.")
        if given:
            refuse_inside_an_output(Path(given), "names and measurements")
        if given and Path(given).is_file() and Path(given).suffix != Path(name).suffix:
            raise ConfigError(f"{given} is another kind of file, and is not replaced.")
        return Path(given) if given else self.work.path / name

    @staticmethod
    def original(file: FileResult) -> Clip:
        """Raises MediaError unless the input is still where, and as, it was."""
        path = Path(file.source or "")
        if not path.is_file() or sha256_of(path) != file.input_sha256:
            raise MediaError(f"its original has moved or changed ({path}); run again to record where it is")
        return open_clip(path, accept_damaged=True, backdrop=file.backdrop)


def by_track(lines: Iterable[Line]) -> dict[int, list[Line]]:
    ordered = sorted(lines, key=lambda line: (line["track"], line["frame"]))
    return {track: list(own) for track, own in groupby(ordered, lambda line: line["track"])}


def spans(track: list[Line], kind_of: Callable[[Line], Kind | None]) -> Iterator[tuple[Kind, list[Line]]]:
    """The stretches of a track that are of one kind. A track has a line for every frame from its first to its last."""
    for kind, run in groupby(track, kind_of):
        if kind is not None:
            yield kind, list(run)
