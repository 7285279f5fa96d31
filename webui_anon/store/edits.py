"""The edits in force for an output folder. They only add up, until they are cleared."""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from webui_anon.core.errors import ConfigError
from webui_anon.core.results import FileResult
from webui_anon.runtime.atomic import write_text
from webui_anon.settings.edits import NO_EDITS, Edits, Entry, read_edits
from webui_anon.settings.model import Settings, nearest
from webui_anon.store.binding import analysis_name, check_edits, same_input, stale_edit
from webui_anon.store.fingerprints import digest
from webui_anon.store.provenance import sha256_of
from webui_anon.store.records import FORMAT_VERSION, Record
from webui_anon.store.workfolder import WorkFolder


class _EditsRecord(Record):
    format_version: int = FORMAT_VERSION
    edits: Edits = NO_EDITS
    bindings: dict[str, str] = Field(default_factory=dict)
    """For the digest of each edit that was typed without an analysis: the one that it was first used with."""


class EditStore:
    def __init__(self, work: WorkFolder) -> None:
        self.work, self._path = work, work.path / "edits-in-force.json"

    def _stored(self) -> _EditsRecord:
        return _EditsRecord.parse(self._path.read_bytes()) if self._path.exists() else _EditsRecord()

    def in_force(self) -> Edits:
        return self._stored().edits

    def updated(self, settings: Settings, sources: Mapping[str, Path]) -> Edits:
        """With ``--clear-edits`` and ``--edits`` applied. If any new entry is refused, nothing is stored.

        ``sources`` holds the run's inputs by name.
        """
        if not settings.edits and not settings.clear_edits:
            return self.in_force()
        # Bindings are never cleared. An edits file that is used again must not be bound to another analysis.
        bindings = self._stored().bindings
        entries = list((NO_EDITS if settings.clear_edits else self.in_force()).entries())
        for name, given in (read_edits(settings.edits) if settings.edits else NO_EDITS).by_file().items():
            if name not in sources:
                raise ConfigError(
                    f"{settings.edits} names '{name}', which is no input of this run.{nearest(name, sources)}"
                )
            entries += self._bound(given, name, sources[name], bindings).entries()
        edits = Edits.of(entries)
        if not settings.dry_run:
            self._store(edits, bindings)
        return edits

    def _store(self, edits: Edits, bindings: dict[str, str]) -> None:
        write_text(self._path, json.dumps(_EditsRecord(edits=edits, bindings=bindings).model_dump(), indent=1))

    def forget(self, files: Mapping[str, FileResult]) -> None:
        stored, contents = self._stored(), [file.input_sha256 for file in files.values()]
        edits = Edits.of([(kind, entry) for kind, entry in self.in_force().entries() if entry.file not in files])
        bindings = {
            key: own for key, own in stored.bindings.items() if not any(same_input(own, each) for each in contents)
        }
        if self._path.exists():
            self._store(edits, bindings)

    def _bound(self, given: Edits, name: str, source: Path, bindings: dict[str, str]) -> Edits:
        record = self.work.record_of(name)
        file = record.result if record and record.result.analysis else None
        if not file and any(entry.named_tracks for _, entry in given.entries()):
            raise ConfigError(f"{name} has no tracks in {self.work.path} yet. Run once without --edits first.")
        current = file.analysis if file and file.analysis else analysis_name(sha256_of(source))

        def bound(kind: str, entry: Entry) -> Entry:
            analysis = entry.analysis or bindings.setdefault(digest(kind, entry.model_dump()), current)
            return entry.model_copy(update={"analysis": analysis})

        edits = Edits.of([(kind, bound(kind, entry)) for kind, entry in given.entries()])
        if file:
            check_edits(edits, file, {face.track for face in self.work.faces_of(name)})
            self._check_earlier(edits, name)
        return edits

    def _check_earlier(self, edits: Edits, name: str) -> None:
        """A new edit may name the tracks of an earlier analysis, if it is known where they were."""
        known = set(self.in_force().entries())
        for kind, entry in edits.entries():
            if entry.named_tracks and (kind, entry) not in known:
                places = self.work.places(name, str(entry.analysis)) or ()
                if not {track for _, track, _ in places}.issuperset(entry.named_tracks):
                    raise stale_edit(kind, entry)
