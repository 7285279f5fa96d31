"""``OUT.work``: everything private about an output folder.

Each file's record is stored on its own, before its output appears. ``manifest.json`` and ``faces.jsonl`` are
put together from the records, so they describe the whole folder, however many runs filled it.
"""

import hashlib
import json
import os
import platform
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from webui_anon.core.errors import ConfigError, cannot_write
from webui_anon.pipeline.results import FaceResult, FileResult
from webui_anon.runtime.atomic import atomic_path, write_text
from webui_anon.runtime.shipped import DATA_FOLDER
from webui_anon.runtime.tables import write_csv
from webui_anon.runtime.weights import MODEL_FILES

if TYPE_CHECKING:
    from webui_anon.pipeline.analyze import Analysis

FORMAT_VERSION = 2
"""Version 1 lacks some keys of a record, and ``tracks/``. It is read as it is, with defaults for those."""
Place = tuple[int, int, list[float]]
"""A frame, a track and its box there."""
_LIBRARIES = ("webui-anon", "numpy", "pillow", "av", "onnxruntime", "ai-edge-litert")


def work_folder_of(output: Path) -> Path:
    return output.with_name(output.name + ".work")


def is_work_folder(path: Path) -> bool:
    return path.name.endswith(".work") and os.path.isdir(path / "records") and os.path.isfile(path / "lock")


def original_names(output: Path) -> dict[str, str]:
    """Output's name -> input's name, for the files of an output folder whose records are at hand."""
    with suppress(OSError, ValueError):
        files = json.loads((work_folder_of(output.resolve()) / "manifest.json").read_bytes())["files"]
        return {file["output"]: file["file"] for file in files if file["output"]}
    return {}


def manifest_of(output: Path) -> tuple[Path, dict[str, Any]]:
    """The output folder that a file or folder is or lies in, and its manifest, which is empty if there is none."""
    for folder in (output.resolve(), *output.resolve().parents)[:-1]:
        with suppress(OSError, ValueError):
            return folder, json.loads((work_folder_of(folder) / "manifest.json").read_bytes())
    return output, {}


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_revision() -> str:
    """A digest of this package's code, so that every fix outdates what was made without it."""
    package = DATA_FOLDER.parent
    sources = sorted((path.relative_to(package).as_posix(), path.read_text("utf-8")) for path in package.rglob("*.py"))
    return hashlib.sha256(json.dumps(sources).encode()).hexdigest()[:24]


def provenance() -> dict[str, Any]:
    import cv2

    statistics = {path.name: sha256_of(path) for path in sorted(DATA_FOLDER.glob("*.npz"))}
    versions = {name: version(name) for name in _LIBRARIES}
    return {
        "versions": versions | {"opencv": cv2.__version__, "python": platform.python_version()},
        "models": {model.name: model.sha256 for model in MODEL_FILES} | statistics,
        "revision": code_revision(),
    }


def _entry(result: FileResult) -> dict[str, Any]:
    return {key: value for key, value in asdict(result).items() if key != "resumed"}


def _result(head: dict[str, Any]) -> FileResult:
    own = {key: value for key, value in head.items() if key not in ("run", "basis", "rejected")}
    own.update(notes=tuple(head["notes"]), size=tuple(head["size"]))
    return FileResult(**own)


def _key(name: str) -> str:
    return hashlib.sha256(ascii(name).encode()).hexdigest()[:32]


@contextmanager
def held(folder: Path, inner: Path) -> Iterator[None]:
    """Make a folder, for its owner only, and one in it; and keep other runs out. The lock ends with the process."""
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
    def __init__(self, path: Path) -> None:
        self.path = path
        self._records = path / "records"
        self.requests_log = path / "requests.jsonl"
        try:
            stored = json.loads((path / "manifest.json").read_bytes())["format_version"]
        except FileNotFoundError:
            stored = FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            raise ConfigError(
                f"{path} holds a manifest.json that is not webui-anon's. Choose another output."
            ) from None
        if stored not in range(1, FORMAT_VERSION + 1):
            raise ConfigError(f"{path} was written by a newer webui-anon (format {stored}). Upgrade to use it.")

    def held(self) -> AbstractContextManager[None]:
        return held(self.path, self._records)

    def secret(self) -> bytes:
        """Made on first use. Whoever has it, and a photo, can draw that photo's surrogate again."""
        path = self.path / "secret"
        if not path.exists():
            write_text(path, secrets.token_hex(32))
        return hashlib.sha256(path.read_bytes()).digest()

    def subjects(self, drawn_by: int) -> dict[str, Any]:
        """The folders' subjects, unless another secret or age group drew them."""
        path = self.path / "subjects.json"
        stored = json.loads(path.read_bytes()) if path.exists() else {}
        return stored["folders"] if stored.get("drawn_by") == drawn_by else {}

    def store_subjects(self, drawn_by: int, folders: dict[str, Any]) -> None:
        stored = {"format_version": FORMAT_VERSION, "drawn_by": drawn_by, "folders": folders}
        write_text(self.path / "subjects.json", json.dumps(stored))

    def forget_subjects(self, but: Collection[str]) -> None:
        if (path := self.path / "subjects.json").exists():
            stored = json.loads(path.read_bytes())
            self.store_subjects(
                stored["drawn_by"], {name: own for name, own in stored["folders"].items() if name in but}
            )

    def forget(self, names: Collection[str]) -> None:
        """Those files' records, tracks and caches, and their lines in what is compiled."""
        manifest = self.path / "manifest.json"
        last = json.loads(manifest.read_bytes())["run"] if manifest.exists() else self._head(next(iter(names)))["run"]
        for name in names:
            shutil.rmtree(self.cache_of(name), ignore_errors=True)
            for path in self.path.glob(f"tracks/{_key(name)}-*"):
                path.unlink()
        self.compile(last, [], leave_out=names)
        for name in names:
            self._record_path(name).unlink()

    def _record_path(self, name: str) -> Path:
        return self._records / f"{_key(name)}.jsonl"

    def cache_of(self, name: str) -> Path:
        return self.path / "cache" / _key(name)

    def _head(self, name: str) -> dict[str, Any]:
        with self._record_path(name).open("rb") as record:
            return json.loads(record.readline())

    def _heads(self) -> dict[Path, dict[str, Any]]:
        """Each record's first line, in the order of the files' names."""
        heads = {}
        for path in self._records.glob("*.jsonl"):
            with path.open("rb") as record:
                heads[path] = json.loads(record.readline())
        return dict(sorted(heads.items(), key=lambda entry: entry[1]["file"]))

    def earlier(self, name: str) -> tuple[FileResult, str] | None:
        """What an earlier run made of a file, and on which basis."""
        try:
            head = self._head(name)
        except FileNotFoundError:
            return None
        return _result(head), head["basis"]

    def results(self) -> list[FileResult]:
        return list(map(_result, self._heads().values()))

    def faces_of(self, name: str) -> Iterator[dict[str, Any]]:
        """The file's lines of ``faces.jsonl``."""
        with self._record_path(name).open("rb") as record:
            yield from map(json.loads, islice(record, 1, None))

    def rejected_in(self, name: str) -> list[dict[str, Any]]:
        version_1 = {"confidence": None, "reason": "it narrowly failed a second look"}
        return [version_1 | {"frames": [each["frame"]] * 2} | each for each in self._head(name)["rejected"]]

    def _places_path(self, name: str, analysis: str) -> Path:
        return self.path / "tracks" / f"{_key(name)}-{_key(analysis)[:12]}.json"

    def places(self, name: str, analysis: str) -> list[Place] | None:
        """Where the tracks of this or an earlier analysis of a file were. None if that is not known."""
        if (earlier := self.earlier(name)) and earlier[0].analysis == analysis:
            return [(line["frame"], line["track"], line["box"]) for line in self.faces_of(name) if line["track"] >= 0]
        path = self._places_path(name, analysis)
        return json.loads(path.read_bytes())["places"] if path.exists() else None

    def keep_places(self, result: FileResult) -> None:
        """Before a record is replaced, since edits may name its tracks for as long as the input is the same."""
        if result.analysis and (places := self.places(result.file, result.analysis)):
            stored = {"format_version": FORMAT_VERSION, "places": places}
            write_text(self._places_path(result.file, result.analysis), json.dumps(stored))

    def run_of(self, name: str) -> dict[str, Any]:
        """The settings and versions that made a file's result."""
        return self._run(self._head(name)["run"])

    def _run(self, run: str) -> dict[str, Any]:
        return json.loads((self.path / "runs" / f"{run}.json").read_bytes())

    def store(
        self, result: FileResult, faces: Iterable[FaceResult], analysis: "Analysis", *, run: str, basis: str
    ) -> None:
        times = analysis.times_s
        ends = times and [*times[1:], 2 * times[-1] - times[-2:][0]]  # the last frame lasts as long as the one before
        framing = analysis.framing
        rejected = [asdict(each) | {"box": framing.stored(each.box).round().tolist()} for each in analysis.rejected]
        with atomic_path(self._record_path(result.file)) as scratch, scratch.open("w", encoding="utf-8") as record:
            print(json.dumps(_entry(result) | {"run": run, "basis": basis, "rejected": rejected}), file=record)
            for each in faces:
                frame = each.face.frame
                shown = {"time_s": round(times[frame], 6), "end_s": round(ends[frame], 6)} if times else {}
                print(json.dumps({"file": result.file} | each.as_json(framing) | shown), file=record)

    def amend(self, name: str, **changes: Any) -> None:
        with atomic_path(self._record_path(name)) as scratch, scratch.open("w", encoding="utf-8") as record:
            for line in chain([self._head(name) | changes], self.faces_of(name)):
                print(json.dumps(line), file=record)

    def store_run(self, description: dict[str, Any]) -> str:
        """Keep a run's settings and versions under a name that is the same whenever they are."""
        text = json.dumps(description, sort_keys=True)
        name = hashlib.sha256(text.encode()).hexdigest()[:12]
        write_text(self.path / "runs" / f"{name}.json", text)
        return name

    def made_by_other_code(self) -> list[FileResult]:
        heads = self._heads().values()
        revisions = {run: self._run(run).get("revision") for run in {head["run"] for head in heads}}
        return [_result(head) for head in heads if revisions[head["run"]] != code_revision()]

    def compile(self, run: str, unstored: Iterable[FileResult], leave_out: Collection[str] = ()) -> None:
        """``unstored`` are this run's results that have no record: skipped, or failed in place of one that stands."""
        files = {path: head for path, head in self._heads().items() if head["file"] not in leave_out}
        recorded = {head["file"] for head in files.values()}
        others = list(map(_entry, unstored))
        with atomic_path(self.path / "faces.jsonl") as scratch, scratch.open("wb") as faces:
            for path in files:
                with path.open("rb") as record:
                    record.readline()
                    faces.writelines(record)
        names = {run, *(file["run"] for file in files.values())}
        runs = {name: self._run(name) for name in sorted(names)}
        listed = sorted(
            [*files.values(), *(each for each in others if each["file"] not in recorded)], key=lambda file: file["file"]
        )
        manifest = {
            "format_version": FORMAT_VERSION,
            "run": run,
            **runs.pop(run),
            "files": listed,
            "refused": [each for each in others if each["file"] in recorded],
            "earlier_runs": runs,
        }
        renamed = [file for file in listed if file["output"] and not file["output"].startswith(file["file"])]
        if renamed or (self.path / "names.csv").exists():
            write_csv(self.path / "names.csv", ("output", "file"), renamed)
        write_text(self.path / "manifest.json", json.dumps(manifest, indent=1))
