"""Where a batch's files go, and what decides whether they are redone. It can be sent to a worker."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from webui_anon.batch.inputs import Input
from webui_anon.batch.lease import RunLease
from webui_anon.settings.edits import NO_EDITS, Edits
from webui_anon.store.fingerprints import Fingerprints
from webui_anon.store.names import neutral_name
from webui_anon.store.workfolder import WorkFolder


@dataclass(frozen=True)
class BatchPlan:
    output: Path
    work: WorkFolder
    run: str
    """The name of the run's record."""
    fingerprints: Fingerprints
    naming_secret: bytes | None
    """Set when outputs get neutral names."""
    edits: Mapping[str, Edits]
    """By file."""
    lease: RunLease

    def output_name(self, source: Input) -> str:
        return neutral_name(source.name, self.naming_secret) if self.naming_secret else source.name

    def edits_of(self, source: Input) -> Edits:
        return self.edits.get(source.name, NO_EDITS)
