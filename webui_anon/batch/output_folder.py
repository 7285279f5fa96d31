"""Keep the output folder safe to share: nothing private gets into it, and real names do not come back."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from webui_anon.core.errors import ConfigError
from webui_anon.core.results import FileResult
from webui_anon.media.files import MEDIA_SUFFIXES
from webui_anon.runtime.atomic import NOT_FOR_RELEASE
from webui_anon.store.names import is_neutral, neutral_name
from webui_anon.store.workfolder import WorkFolder, is_work_folder, work_folder_of


def refuse_inside_an_output(path: Path, what: str) -> None:
    """``what`` says why the path must not be shared."""
    for folder in (path.resolve(), *path.resolve().parents)[:-1]:
        if is_work_folder(work_folder_of(folder)):
            raise ConfigError(
                f"{path} would hold {what}, and lies in {folder}, an output folder that is made to be shared. "
                "Choose a folder outside it."
            )


def checked_output(output: Path, sources: list[Path]) -> Path:
    target = output.resolve()
    if not target.is_dir() and (target.exists() or target.suffix.lower() in MEDIA_SUFFIXES):
        raise ConfigError(f"The output must be a folder, and {output} names a file.")
    for source in sources:
        for path in (source.resolve(), Path(os.path.abspath(source))):  # what it points to, and a link itself
            if source.exists() and (path.is_relative_to(target) or path.is_relative_to(work_folder_of(target))):
                raise ConfigError(f"The input {source} is in the output folder, which must hold no original.")
    refuse_inside_an_output(work_folder_of(target), "real faces and the secret")
    for folder, inner, files in os.walk(target):
        private = [path for name in inner if is_work_folder(path := Path(folder, name))]
        private += [Path(folder)] * (NOT_FOR_RELEASE in files and Path(folder) != target)
        if private:
            raise ConfigError(
                f"{output} would be shared, but holds {private[0]}, which is private. Move that out, or choose another "
                "output."
            )
    return target


def refuse_real_names(output: Path, earlier: Iterable[FileResult]) -> None:
    if any(map(is_neutral, earlier)):
        raise ConfigError(
            f"The files in {output} have neutral names, and this run would put the real ones back. "
            "Pass --rename again, or --no-rename if you mean that."
        )


def give_neutral_names(output: Path, work: WorkFolder, secret: bytes) -> None:
    """Rename the outputs of earlier runs too, whose inputs this run did not have."""
    for file in work.results():
        if file.output and not is_neutral(file) and (output / file.output).is_file():
            name = neutral_name(file.file, secret) + file.output.removeprefix(file.file)
            (output / name).parent.mkdir(parents=True, exist_ok=True)
            work.amend(file.file, output=name)
            (output / file.output).replace(output / name)


def _folders_of(files: Iterable[FileResult]) -> list[Path]:
    """Inner ones first."""
    return sorted({each for file in files for each in Path(file.output or "").parents[:-1]}, reverse=True)


def level_times(output: Path, files: Sequence[FileResult]) -> None:
    """Give all files the same modification time, since the order in which they were added may follow their real
    names."""
    now = time.time()
    for name in [Path(file.output) for file in files if file.output] + _folders_of(files):
        with suppress(FileNotFoundError):
            os.utime(output / name, (now, now))


def remove_emptied_folders(output: Path, earlier: Iterable[FileResult]) -> None:
    """Remove folders that no longer hold an output. Their names may be people's, as after a change to ``--rename``."""
    for folder in _folders_of(earlier):
        with suppress(OSError):
            (output / folder).rmdir()
