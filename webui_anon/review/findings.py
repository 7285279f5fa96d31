"""What ``verify`` found, and ``verify.json``, where it is stored."""

import json
from dataclasses import dataclass
from typing import Literal, Self

from webui_anon.review.finished import FinishedRun
from webui_anon.runtime.atomic import write_text
from webui_anon.store.records import FORMAT_VERSION, Record

FindingKind = Literal["untouched", "matches", "metadata", "changed", "foreign", "unchecked"]


@dataclass(frozen=True)
class Finding:
    file: str
    kind: FindingKind
    detail: str
    frames: tuple[int, int] | None = None
    """The first and the last."""
    box: list[float] | None = None
    """In the first frame."""
    output_sha256: str | None = None
    """Of the result that was checked, as its record gives it."""


class Verification(Record):
    format_version: int = FORMAT_VERSION
    checked: dict[str, str | None]
    """For each file, the SHA-256 of the output that was checked."""
    findings: list[Finding]

    @classmethod
    def read(cls, run: FinishedRun) -> Self | None:
        path = run.work.path / "verify.json"
        return cls.parse(path.read_bytes()) if path.exists() else None

    def store(self, run: FinishedRun) -> None:
        write_text(run.work.path / "verify.json", json.dumps(self.model_dump(), indent=1))


def last_verified(run: FinishedRun) -> tuple[set[str], list[Finding]]:
    """The files that were verified as they are now, and the findings that still apply."""
    stored = Verification.read(run) or Verification(checked={}, findings=[])
    current = {file.file for file in run.files if file.output and stored.checked.get(file.file) == file.output_sha256}
    return current, [each for each in stored.findings if each.file in current or each.kind == "foreign"]
