"""The edits in force for an output folder. They only add up, until they are cleared."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from webui_anon.core.errors import ConfigError
from webui_anon.pipeline.edited import analysis_name, check, same_input, stale
from webui_anon.pipeline.inputs import Input
from webui_anon.pipeline.results import FileResult
from webui_anon.pipeline.resume import digest
from webui_anon.pipeline.workfolder import FORMAT_VERSION, WorkFolder, sha256_of
from webui_anon.runtime.atomic import write_text
from webui_anon.settings.edits import NO_EDITS, Edits, Entry, read_edits
from webui_anon.settings.model import Settings, nearest


@dataclass(frozen=True)
class EditStore:
    work: WorkFolder

    def _stored(self) -> dict[str, Any]:
        path = self.work.path / "edits-in-force.json"
        return json.loads(path.read_bytes()) if path.exists() else {"edits": {}, "bindings": {}}

    def in_force(self) -> Edits:
        return Edits.model_validate(self._stored()["edits"])

    def updated(self, settings: Settings, inputs: Sequence[Input]) -> Edits:
        """With ``--clear-edits`` and ``--edits`` applied. If any new entry is refused, nothing is stored."""
        if not settings.edits and not settings.clear_edits:
            return self.in_force()
        # Never cleared: a typed entry must not come back later and be bound to another analysis.
        bindings: dict[str, str] = self._stored()["bindings"]
        entries = list((NO_EDITS if settings.clear_edits else self.in_force()).entries())
        sources = {each.name: each for each in inputs}
        for name, given in (read_edits(settings.edits) if settings.edits else NO_EDITS).by_file().items():
            if name not in sources:
                raise ConfigError(
                    f"{settings.edits} names '{name}', which is no input of this run.{nearest(name, sources)}"
                )
            entries += self._bound(given, sources[name], bindings).entries()
        edits = Edits.of(entries)
        if not settings.dry_run:
            self._store(edits, bindings)
        return edits

    def _store(self, edits: Edits, bindings: dict[str, str]) -> None:
        stored = {"format_version": FORMAT_VERSION, "edits": edits.model_dump(), "bindings": bindings}
        write_text(self.work.path / "edits-in-force.json", json.dumps(stored, indent=1))

    def forget(self, files: Mapping[str, FileResult]) -> None:
        stored, contents = self._stored(), [file.input_sha256 for file in files.values()]
        edits = Edits.of([(kind, entry) for kind, entry in self.in_force().entries() if entry.file not in files])
        bindings = {
            key: own for key, own in stored["bindings"].items() if not any(same_input(own, each) for each in contents)
        }
        if stored["edits"]:
            self._store(edits, bindings)

    def _bound(self, given: Edits, source: Input, bindings: dict[str, str]) -> Edits:
        earlier = self.work.earlier(source.name)
        file = earlier[0] if earlier and earlier[0].analysis else None
        if not file and any(entry.named_tracks for _, entry in given.entries()):
            raise ConfigError(f"{source.name} has no tracks in {self.work.path} yet. Run once without --edits first.")
        current = file.analysis if file and file.analysis else analysis_name(sha256_of(source.path))

        def bound(kind: str, entry: Entry) -> Entry:
            analysis = entry.analysis or bindings.setdefault(digest(kind, entry.model_dump()), current)
            return entry.model_copy(update={"analysis": analysis})

        edits = Edits.of([(kind, bound(kind, entry)) for kind, entry in given.entries()])
        if file:
            check(edits, file, {face["track"] for face in self.work.faces_of(source.name)})
            self._check_earlier(edits, source.name)
        return edits

    def _check_earlier(self, edits: Edits, name: str) -> None:
        """A new edit may name the tracks of an earlier analysis, if it is known where they were."""
        known = set(self.in_force().entries())
        for kind, entry in edits.entries():
            if entry.named_tracks and (kind, entry) not in known:
                places = self.work.places(name, str(entry.analysis)) or ()
                if not {track for _, track, _ in places}.issuperset(entry.named_tracks):
                    raise stale(kind, entry)
