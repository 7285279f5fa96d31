"""The lease of a run: how a worker knows that its work is still wanted."""

import secrets
import socket
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from webui_anon.core.errors import AnonError, ConfigError
from webui_anon.store.provenance import provenance
from webui_anon.store.records import Provenance

_CHECK_EVERY_S = 0.2


@dataclass
class RunLease:
    """A file that exists for as long as a run does. A worker that cannot see it stops."""

    path: Path
    made_with: Provenance
    checked_at: float = 0

    @classmethod
    @contextmanager
    def taken(cls, folder: Path) -> Iterator["RunLease"]:
        for earlier in folder.glob("running-*"):  # of a run that was killed, whose workers may still be at it
            earlier.unlink()
        lease = cls(folder.absolute() / f"running-{secrets.token_hex(8)}", provenance())
        lease.path.touch()
        try:
            yield lease
        finally:
            lease.withdraw()

    def withdraw(self) -> None:
        self.path.unlink(missing_ok=True)

    def end(self) -> None:
        """End the lease. Raises AnonError if the work folder has gone, which explains any other failure better than its
        own message."""
        if not self.path.exists():
            raise AnonError(
                f"The work folder {self.path.parent} was moved or deleted during the run. "
                "Put it back beside the output folder, and the same command continues."
            )
        self.withdraw()

    @property
    def server_locks(self) -> Path:
        return self.path.with_name("turns")

    def check_worker(self) -> None:
        worker, own = f"The worker on {socket.gethostname()}", provenance()
        if not self.path.exists():
            raise ConfigError(f"{worker} does not see {self.path.parent}. It needs the same folders at the same paths.")
        if own != self.made_with:
            theirs = self.made_with.versions.items()
            other = [f"{name} {own.versions.get(name)}, not {its}" for name, its in theirs - own.versions.items()]
            raise ConfigError(
                f"{worker} has {'; '.join(other) or 'other code or models'}, so its results would differ."
            )

    def confirm(self) -> None:
        """Ends the work, by raising, once the run is over or its work folder has gone."""
        if not self.path.exists():
            raise CancelledError
        self.checked_at = time.monotonic()

    def __call__(self, _: object = None) -> None:
        """``confirm``, cheap enough for every frame."""
        if abs(time.monotonic() - self.checked_at) > _CHECK_EVERY_S:
            self.confirm()
