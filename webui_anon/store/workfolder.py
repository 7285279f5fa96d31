"""``OUT.work``: everything private about an output folder.

Each file has a record of its own in ``records/``: a ``FileRecord``, then a ``FaceRecord`` a line. It is stored before
the file's output appears.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from webui_anon.core.errors import ConfigError, cannot_write
from webui_anon.core.results import FileResult
from webui_anon.methods.inpaint.request_log import RequestLog
from webui_anon.runtime.atomic import atomic_path, write_text
from webui_anon.store.records import FORMAT_VERSION, FaceRecord, FileRecord, Place, PlacesRecord, RunRecord


def work_folder_of(output: Path) -> Path:
    return output.with_name(output.name + ".work")


def is_work_folder(path: Path) -> bool:
    return path.name.endswith(".work") and os.path.isdir(path / "records") and os.path.isfile(path / "lock")


def _key(name: str) -> str:
    return hashlib.sha256(ascii(name).encode()).hexdigest()[:32]


@contextmanager
def locked(folder: Path, inner: Path) -> Iterator[None]:
    """Make ``folder``, for its owner only, and ``inner`` in it. Keep other runs out, until the process ends at most."""
    lock = FileLock(folder / "lock", timeout=0)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        inner.mkdir(exist_ok=True)
        lock.acquire()
    except Timeout:
        raise ConfigError(f"Another run is using {folder}. Wait for it, or choose another output.") from None
    except OSError as error:
        raise cannot_write(folder, error) from error
    try:
        yield
    finally:
        lock.release()


class WorkFolder:
    """Files are named as in ``FileResult.file``."""

    def __init__(self, path: Path) -> None:
        self.path, self.manifest = path, path / "manifest.json"
        self.requests_log = RequestLog(path / "requests.jsonl")
        self._records = path / "records"
        try:
            stored = json.loads(self.manifest.read_bytes())["format_version"]
        except FileNotFoundError:
            stored = FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            raise ConfigError(
                f"{path} holds a manifest.json that is not webui-anon's. Choose another output."
            ) from None
        if stored not in range(1, FORMAT_VERSION + 1):
            raise ConfigError(f"{path} was written by a newer webui-anon (format {stored}). Upgrade to use it.")

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.path, self._records)

    def secret(self) -> bytes:
        """Made on first use. Whoever has it, and a photo, can draw that photo's surrogate again."""
        path = self.path / "secret"
        if not path.exists():
            write_text(path, secrets.token_hex(32))
        return hashlib.sha256(path.read_bytes()).digest()

    def record_path(self, name: str) -> Path:
        return self._records / f"{_key(name)}.jsonl"

    def run_path(self, run: str) -> Path:
        return self.path / "runs" / f"{run}.json"

    def cache_of(self, name: str) -> Path:
        return self.path / "cache" / _key(name)

    def record_of(self, name: str) -> FileRecord | None:
        try:
            return _first_line(self.record_path(name))
        except FileNotFoundError:
            return None

    def records(self) -> list[FileRecord]:
        """In the order of the files' names."""
        return sorted(map(_first_line, self._records.glob("*.jsonl")), key=lambda record: record.result.file)

    def results(self) -> list[FileResult]:
        return [record.result for record in self.records()]

    def faces_of(self, name: str) -> Iterator[FaceRecord]:
        with self.record_path(name).open("rb") as record:
            yield from map(FaceRecord.parse, islice(record, 1, None))

    def store(self, record: FileRecord, faces: Iterable[FaceRecord]) -> None:
        with atomic_path(self.record_path(record.result.file)) as scratch, scratch.open("w", encoding="utf-8") as file:
            print(json.dumps(record.flat()), file=file)
            file.writelines(face.line() for face in faces)

    def amend(self, name: str, **changes: Any) -> None:
        """Change fields of a file's result."""
        record = _first_line(self.record_path(name))
        self.store(record.model_copy(update={"result": replace(record.result, **changes)}), self.faces_of(name))

    def run(self, run: str) -> RunRecord:
        return RunRecord.parse(self.run_path(run).read_bytes())

    def store_run(self, record: RunRecord) -> str:
        """Returns the run's name, which is the same whenever its settings and versions are."""
        text = json.dumps(record.model_dump(), sort_keys=True)
        name = hashlib.sha256(text.encode()).hexdigest()[:12]
        write_text(self.run_path(name), text)
        return name

    def _places_path(self, name: str, analysis: str) -> Path:
        return self.path / "tracks" / f"{_key(name)}-{_key(analysis)[:12]}.json"

    def places(self, name: str, analysis: str) -> list[Place] | None:
        """Where the tracks of the current or an earlier analysis of a file were. None if that is not known."""
        if (record := self.record_of(name)) and record.result.analysis == analysis:
            return [(face.frame, face.track, face.box) for face in self.faces_of(name) if face.track >= 0]
        path = self._places_path(name, analysis)
        return PlacesRecord.parse(path.read_bytes()).places if path.exists() else None

    def keep_places(self, result: FileResult) -> None:
        """Call this before a record is replaced: edits may name its tracks for as long as the input is the same."""
        if result.analysis and (places := self.places(result.file, result.analysis)):
            stored = PlacesRecord(places=places).model_dump()
            write_text(self._places_path(result.file, result.analysis), json.dumps(stored))

    def remove_cache_and_places(self, name: str) -> None:
        shutil.rmtree(self.cache_of(name), ignore_errors=True)
        for path in self.path.glob(f"tracks/{_key(name)}-*"):
            path.unlink()


def _first_line(path: Path) -> FileRecord:
    with path.open("rb") as record:
        return FileRecord.parse(record.readline())
