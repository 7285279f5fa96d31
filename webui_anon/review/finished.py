"""An output folder and its records, read back."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from webui_anon.batch.output_folder import refuse_inside_an_output
from webui_anon.core.clip import Clip
from webui_anon.core.errors import ConfigError, MediaError
from webui_anon.core.results import FileResult
from webui_anon.media.files import open_clip
from webui_anon.store.edits import EditStore
from webui_anon.store.provenance import sha256_of
from webui_anon.store.records import FaceRecord, RunRecord
from webui_anon.store.workfolder import WorkFolder, is_work_folder, work_folder_of

Kind = TypeVar("Kind")


class FinishedRun:
    def __init__(self, output: str | os.PathLike[str]) -> None:
        self.output = Path(output).resolve()
        self.work = WorkFolder(work_folder_of(self.output))
        if not is_work_folder(self.work.path):
            raise ConfigError(f"{self.work.path} is no work folder. Name the output folder of a run.")
        self.records = {record.result.file: record for record in self.work.records()}
        self.files = [record.result for record in self.records.values()]
        self.edits = EditStore(self.work).in_force()

    def target(self, given: str | os.PathLike[str] | None, name: str) -> Path:
        """Where to write something about the run: where the user said, or under this name in the work folder."""
        if given:
            refuse_inside_an_output(Path(given), "names and measurements")
        if given and Path(given).is_file() and Path(given).suffix != Path(name).suffix:
            raise ConfigError(f"{given} is another kind of file, and is not replaced.")
        return Path(given) if given else self.work.path / name

    def made_by(self, file: FileResult) -> RunRecord:
        return self.work.run(self.records[file.file].run)

    @staticmethod
    def original(file: FileResult) -> Clip:
        """Raises MediaError unless the input is still where, and as, it was."""
        path = Path(file.source or "")
        if not path.is_file() or sha256_of(path) != file.input_sha256:
            raise MediaError(f"its original has moved or changed ({path}); run again to record where it is")
        return open_clip(path, accept_damaged=True, backdrop=file.backdrop)


def by_track(lines: Iterable[FaceRecord]) -> dict[int, list[FaceRecord]]:
    ordered = sorted(lines, key=lambda line: (line.track, line.frame))
    return {track: list(own) for track, own in groupby(ordered, lambda line: line.track)}


def spans(
    track: list[FaceRecord], kind_of: Callable[[FaceRecord], Kind | None]
) -> Iterator[tuple[Kind, list[FaceRecord]]]:
    """The stretches of a track that are of one kind. A track has a line for every frame from its first to its last."""
    for kind, run in groupby(track, kind_of):
        if kind is not None:
            yield kind, list(run)
