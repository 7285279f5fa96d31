"""``requests.jsonl``: the record of every upload."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from webui_anon.runtime.atomic import write_text


class RequestRecord(BaseModel):
    time: str
    url: str
    init: str
    """``original`` if a real face was uploaded."""
    face: str | None
    """``FILE.FRAME.TRACK``. None once that file has been forgotten."""
    controlnet_stops_at: float | None = None

    def line(self) -> str:
        return json.dumps(self.model_dump(exclude_unset=True)) + "\n"


@dataclass(frozen=True)
class RequestLog:
    path: Path

    def append(self, record: RequestRecord) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(record.line())

    def read(self) -> list[RequestRecord]:
        lines = self.path.read_bytes().splitlines() if self.path.exists() else ()
        return [RequestRecord(**json.loads(line)) for line in lines]

    def forget(self, files: Collection[str]) -> None:
        """That a picture was sent to a server stays on record, but not whose it was."""
        if records := self.read():
            for record in records:
                record.face = None if str(record.face).rsplit(".", 2)[0] in files else record.face
            write_text(self.path, "".join(record.line() for record in records))
