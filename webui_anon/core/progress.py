"""How a long job tells its caller how far it is."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Progress:
    """``file`` is None for the run as a whole, whose steps are files; otherwise steps are frames."""

    file: str | None
    stage: str
    done: int
    total: int | None


def counted(
    items: Iterable[Item], total: int, report: Callable[[Progress], None], stage: str = "files"
) -> Iterator[Item]:
    report(Progress(None, stage, 0, total))
    for done, item in enumerate(items, 1):
        yield item
        report(Progress(None, stage, done, total))


Report = Callable[[Progress], None]
"""It may end the job by raising."""
