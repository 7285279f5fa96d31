"""``subjects.json``: the subject of each folder, with ``--identity per-folder``."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Self

import numpy as np

from webui_anon.identity.spec import SurrogateSpec
from webui_anon.identity.subject import Subject
from webui_anon.runtime.atomic import write_text
from webui_anon.store.records import FORMAT_VERSION, Record


class SubjectRecord(Record):
    identity: SurrogateSpec
    embedding: list[float]

    @classmethod
    def of(cls, subject: Subject) -> Self:
        return cls(identity=subject.spec, embedding=subject.embedding.round(5).tolist())

    def subject(self) -> Subject:
        return Subject(self.identity, np.array(self.embedding))


class _Subjects(Record):
    format_version: int = FORMAT_VERSION
    drawn_by: int
    """A digest of the secret and the age group that the surrogates were drawn with."""
    folders: dict[str, SubjectRecord]


class SubjectStore:
    def __init__(self, work_folder: Path) -> None:
        self._path = work_folder / "subjects.json"

    def _stored(self) -> _Subjects | None:
        return _Subjects.parse(self._path.read_bytes()) if self._path.exists() else None

    def read(self, drawn_by: int) -> dict[str, SubjectRecord]:
        """By folder. Empty if they were drawn with another secret or age group."""
        stored = self._stored()
        return stored.folders if stored and stored.drawn_by == drawn_by else {}

    def write(self, drawn_by: int, folders: dict[str, SubjectRecord]) -> None:
        write_text(self._path, json.dumps(_Subjects(drawn_by=drawn_by, folders=folders).model_dump()))

    def keep_only(self, folders: Collection[str]) -> None:
        if stored := self._stored():
            self.write(stored.drawn_by, {name: own for name, own in stored.folders.items() if name in folders})
