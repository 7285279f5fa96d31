"""``manifest.json``, ``faces.jsonl`` and ``names.csv``. They are compiled from the records of all runs."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from webui_anon.core.results import FileResult
from webui_anon.runtime.atomic import atomic_path, write_text
from webui_anon.runtime.tables import write_csv
from webui_anon.store.names import is_neutral
from webui_anon.store.records import FORMAT_VERSION, Record, entry_of
from webui_anon.store.workfolder import WorkFolder, work_folder_of


class Manifest(Record):
    """The keys that webui-anon itself reads back."""

    run: str
    selected_by: str | None
    files: list[FileResult]


def manifest_of(output: Path) -> tuple[Path, Manifest | None]:
    """The output folder that a file or folder is, or lies in, and its manifest if it has one."""
    for folder in (output.resolve(), *output.resolve().parents)[:-1]:
        with suppress(OSError, ValueError):
            return folder, Manifest.parse((work_folder_of(folder) / "manifest.json").read_bytes())
    return output, None


def original_names(output: Path) -> dict[str, str]:
    """Output's name -> input's name, if ``output`` is an output folder with a manifest."""
    folder, manifest = manifest_of(output)
    files = manifest.files if manifest and folder == output.resolve() else ()
    return {file.output: file.file for file in files if file.output}


def compile_manifest(
    work: WorkFolder, run: str, unstored: Iterable[FileResult] = (), leave_out: Collection[str] = ()
) -> None:
    """``unstored`` are results without a record: skipped, or failed while an earlier result of their name stays.

    Records are copied as they were stored, so one of an older format keeps its keys.
    """
    results = [result for result in work.results() if result.file not in leave_out]
    entries = []
    with atomic_path(work.path / "faces.jsonl") as scratch, scratch.open("wb") as faces:
        for result in results:
            with work.record_path(result.file).open("rb") as record:
                entries.append(json.loads(record.readline()))
                faces.writelines(record)
    recorded, others = {result.file for result in results}, list(map(entry_of, unstored))
    runs = {name: json.loads(work.run_path(name).read_bytes()) for name in sorted({run, *(e["run"] for e in entries)})}
    entries += [each for each in others if each["file"] not in recorded]
    manifest = {
        "format_version": FORMAT_VERSION,
        "run": run,
        **runs.pop(run),
        "files": sorted(entries, key=lambda entry: entry["file"]),
        "refused": [each for each in others if each["file"] in recorded],
        "earlier_runs": runs,
    }
    renamed = [entry_of(result) for result in results if is_neutral(result)]
    if renamed or (work.path / "names.csv").exists():
        write_csv(work.path / "names.csv", ("output", "file"), renamed)
    write_text(work.manifest, json.dumps(manifest, indent=1))
