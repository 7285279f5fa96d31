"""Turn the paths that a user names into a list of files, each with its place below the output folder."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from webui_anon.core.errors import ConfigError
from webui_anon.media.files import is_media
from webui_anon.runtime.atomic import PARTIAL_PREFIX
from webui_anon.store.workfolder import is_work_folder, work_folder_of


@dataclass(frozen=True)
class Input:
    path: Path
    name: str
    """Below the output folder, with forward slashes."""
    skipped_because: str | None = None
    unreadable_because: str | None = None


def list_inputs(sources: Sequence[Path], leave_out: Sequence[Path] = (), *, outputs: bool = False) -> list[Input]:
    """Every file below the sources, in a fixed order. ``leave_out`` holds resolved folders.

    Work folders below a source are skipped and, unless ``outputs`` are wanted, so are the outputs beside them.
    """
    inputs: dict[str, Input] = {}
    for source in sources:
        if not source.exists():
            raise ConfigError(f"The input {source} does not exist.")
        found = (
            _walk(source, "", {*leave_out}, outputs) if source.is_dir() else [_file(source, source.name, named=True)]
        )
        for each in found:
            other = inputs.setdefault(each.name, each)
            if not each.skipped_because and other.path.resolve() != each.path.resolve():
                raise ConfigError(f"{other.path} and {each.path} would get one output. Name a folder that holds both.")
    if all(each.skipped_because for each in inputs.values()):
        raise ConfigError(f"There is no picture or video in {', '.join(map(str, sources))}.")
    return list(inputs.values())


def _file(path: Path, name: str, *, named: bool = False) -> Input:
    maybe_a_folder = not path.suffix and not os.path.exists(path)
    if not named and (path.name.startswith(("._", PARTIAL_PREFIX)) or not (maybe_a_folder or is_media(path))):
        return Input(path, name, skipped_because="not a picture or video")
    if not os.path.exists(path):
        return Input(path, name, unreadable_because="it is out of reach: a broken link, or one to an absent share")
    return Input(path, name, unreadable_because=None if os.path.isfile(path) else "not a plain file")


def _walk(folder: Path, prefix: str, closed: set[Path], outputs: bool) -> Iterator[Input]:
    """``closed`` holds the folders above this one too, so that a link back to one of them ends there."""
    closed = closed | {folder.resolve()}
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        yield Input(folder, prefix or folder.name, unreadable_because=f"the folder cannot be read: {error.strerror}")
        return
    for name in names:
        path = folder / name
        if not os.path.isdir(path):
            yield _file(path, prefix + name)
        elif path.resolve() in closed:
            continue
        elif is_work_folder(path) or (not outputs and is_work_folder(work_folder_of(path))):
            yield Input(path, prefix + name, skipped_because="an output or work folder of webui-anon")
        else:
            yield from _walk(path, f"{prefix}{name}/", closed, outputs)
