"""Edits: what a person decided after looking at a result, as the review page saves them or as they are typed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from webui_anon.core.errors import ConfigError
from webui_anon.settings.json_file import read_json
from webui_anon.settings.model import nearest

Number = Annotated[int, Field(ge=0, strict=True)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Entry(_Strict):
    file: str
    analysis: str | None = None
    """The analysis that it was made for. A typed entry gets the current one when it is first used."""

    @property
    def named_tracks(self) -> tuple[int, ...]:
        return ()


class Keep(Entry):
    track: Number

    @property
    def named_tracks(self) -> tuple[int, ...]:
        return (self.track,)


class Ignore(Keep):
    """The track is no face."""


class Redraw(Keep):
    draw: Annotated[int, Field(ge=1)] = 1


class Same(Entry):
    tracks: tuple[Number, Number]

    @property
    def named_tracks(self) -> tuple[int, ...]:
        return self.tracks


class Cover(Entry):
    box: tuple[float, float, float, float]
    frames: tuple[Number, Number] | None = None
    """Both ends included. None for every frame."""

    @field_validator("box", "frames")
    @classmethod
    def _ordered(cls, ends: Any) -> Any:
        if ends and len(ends) == 2 and ends[0] > ends[1]:
            raise ValueError("give [first, last]")
        if ends and len(ends) == 4 and (ends[0] >= ends[2] or ends[1] >= ends[3]):
            raise ValueError("give [x1, y1, x2, y2], the top left and bottom right corners")
        return ends


class Edits(_Strict):
    format_version: Literal[1] = 1
    keep: tuple[Keep, ...] = ()
    cover: tuple[Cover, ...] = ()
    release: tuple[Entry, ...] = ()
    same: tuple[Same, ...] = ()
    redraw: tuple[Redraw, ...] = ()
    ignore: tuple[Ignore, ...] = Field(default=(), repr=False)

    def entries(self) -> Iterator[tuple[str, Entry]]:
        """Each with its kind."""
        return ((kind, entry) for kind in KINDS for entry in getattr(self, kind))

    @classmethod
    def of(cls, entries: list[tuple[str, Entry]]) -> Self:
        unique = dict.fromkeys(entries)
        return cls.model_validate({kind: [entry for its, entry in unique if its == kind] for kind in KINDS})

    def by_file(self) -> dict[str, "Edits"]:
        files: dict[str, list[tuple[str, Entry]]] = {}
        for kind, entry in self.entries():
            files.setdefault(entry.file, []).append((kind, entry))
        return {file: Edits.of(entries) for file, entries in files.items()}


KINDS = ("keep", "cover", "release", "same", "redraw", "ignore")
NO_EDITS = Edits()


def _unknown_key(place: tuple[int | str, ...]) -> str:
    kind, key = str(place[0]), str(place[-1])
    if len(place) == 1:
        return f"unknown key.{nearest(key, KINDS)}"
    known = list(get_args(Edits.model_fields[kind].annotation)[0].model_fields)
    return "unknown key." + (nearest(key, known) or f" {kind} takes only {', '.join(known)}.")


def read_edits(path: Path) -> Edits:
    try:
        return Edits.model_validate(read_json(path))
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
            what = _unknown_key(fault["loc"]) if fault["type"] == "extra_forbidden" else f"{fault['msg']}."
            lines.append(f"{path}, at {place or 'the top'}: {what}")
        raise ConfigError("\n".join(lines)) from None
