"""Remove outputs, and all that the work folder holds of them, as when a family withdraws its consent."""

import os
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath

from webui_anon.batch.output_folder import remove_emptied_folders
from webui_anon.core.errors import ConfigError
from webui_anon.core.results import FileResult
from webui_anon.identity.subject import folder_of
from webui_anon.review.findings import Verification
from webui_anon.review.finished import FinishedRun
from webui_anon.runtime.atomic import remove_partial_files
from webui_anon.settings.model import nearest
from webui_anon.store.edits import EditStore
from webui_anon.store.manifest import Manifest, compile_manifest
from webui_anon.store.subjects import SubjectStore

_SUMMARIES = ("review.html", "review", "report.html", "export", "dry-run", "mean-face.npz")
"""These draw on all files, so they are deleted whole. Their commands make them again."""


def _meant_by(given: str, run: FinishedRun) -> list[FileResult]:
    """The files that an argument means: by their names in the summary if any match, or else by path. It may name a
    folder."""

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
    run = FinishedRun(output)
    names = [files] if isinstance(files, str | os.PathLike) else files
    gone = {file.file: file for given in names for file in _meant_by(os.fspath(given), run)}
    with run.work.locked():
        for file in gone.values():
            if file.output:
                (run.output / file.output).unlink(missing_ok=True)
        remove_emptied_folders(run.output, gone.values())
        for folder in (run.output, run.work.path):
            remove_partial_files(folder)
        for path in (run.work.path / name for name in _SUMMARIES):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        _forget_findings(run, gone)
        run.work.requests_log.forget(gone)
        EditStore(run.work).forget(gone)
        SubjectStore(run.work.path).keep_only({folder_of(file.file) for file in run.files if file.file not in gone})
        _forget_records(run, gone)  # last, so that a command that was stopped can be given again
    return list(gone.values())


def _forget_findings(run: FinishedRun, gone: Collection[str]) -> None:
    if stored := Verification.read(run):
        checked = {name: sha256 for name, sha256 in stored.checked.items() if name not in gone}
        Verification(checked=checked, findings=[each for each in stored.findings if each.file not in gone]).store(run)


def _forget_records(run: FinishedRun, gone: Collection[str]) -> None:
    work = run.work
    last = Manifest.parse(work.manifest.read_bytes()) if work.manifest.exists() else run.records[next(iter(gone))]
    for name in gone:
        work.remove_cache_and_places(name)
    compile_manifest(work, last.run, leave_out=gone)
    for name in gone:
        work.record_path(name).unlink()
