"""Remove outputs, and all that the work folder holds of them, as when a family withdraws its consent."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePath

from webui_anon.core.errors import ConfigError
from webui_anon.pipeline.edit_store import EditStore
from webui_anon.pipeline.results import FileResult
from webui_anon.pipeline.sharing import remove_emptied_folders
from webui_anon.pipeline.subjects import folder_of
from webui_anon.review.finished import Finished
from webui_anon.runtime.atomic import remove_partial_files, write_text
from webui_anon.settings.model import nearest

_MADE_OF_ALL = ("review.html", "review", "report.html", "export", "dry-run", "mean-face.npz")
"""Their commands make them again."""


def _meant_by(given: str, run: Finished) -> list[FileResult]:
    """A name as the summary gives it outranks a path. Either may be a folder's."""

    def is_named(file: FileResult) -> bool:
        return any(PurePath(name).is_relative_to(given) for name in (file.file, file.output) if name)

    def is_at(file: FileResult) -> bool:
        paths = [run.output / name for name in (file.source, file.output) if name]  # a source is absolute
        return any(
            path.is_relative_to(os.path.abspath(given)) or path.resolve() == Path(given).resolve() for path in paths
        )

    if not PurePath(given).parts:
        raise ConfigError("Name the files or folders to forget. To forget all, delete the output and its work folder.")
    if files := list(filter(is_named, run.files)) or list(filter(is_at, run.files)):
        return files
    known = (file.file for file in run.files)
    raise ConfigError(f"{run.output} has no record of '{given}', so nothing was removed.{nearest(given, known)}")


def forget(output: str | os.PathLike[str], files: Sequence[str | os.PathLike[str]]) -> list[FileResult]:
    """``files`` names inputs or outputs, or folders of them. Returns what was forgotten. No input is touched."""
    run = Finished(output)
    names = [files] if isinstance(files, str | os.PathLike) else files
    gone = {file.file: file for given in names for file in _meant_by(os.fspath(given), run)}
    with run.work.held():
        for file in gone.values():
            if file.output:
                (run.output / file.output).unlink(missing_ok=True)
        remove_emptied_folders(run.output, gone.values())
        for folder in (run.output, run.work.path):
            remove_partial_files(folder)
        for path in (run.work.path / name for name in _MADE_OF_ALL):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        _forget_findings(run.work.path / "verify.json", gone)
        _forget_requests(run.work.requests_log, gone)
        EditStore(run.work).forget(gone)
        run.work.forget_subjects({folder_of(file.file) for file in run.files if file.file not in gone})
        run.work.forget(gone)  # last, so that a command that was stopped can be given again
    return list(gone.values())


def _forget_findings(path: Path, gone: dict[str, FileResult]) -> None:
    if path.exists():
        stored = json.loads(path.read_bytes())
        stored["checked"] = {name: digest for name, digest in stored["checked"].items() if name not in gone}
        stored["findings"] = [each for each in stored["findings"] if each["file"] not in gone]
        write_text(path, json.dumps(stored, indent=1))


def _forget_requests(log: Path, gone: dict[str, FileResult]) -> None:
    """That a picture was sent to a server stays on record, but not whose it was."""
    if log.exists():
        entries = map(json.loads, log.read_bytes().splitlines())
        kept = (each | {"face": None} if str(each["face"]).rsplit(".", 2)[0] in gone else each for each in entries)
        write_text(log, "".join(json.dumps(each) + "\n" for each in kept))
