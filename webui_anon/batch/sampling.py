"""Read a sample of a run's frames, for what must be known before the first file is written."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from webui_anon.batch.inputs import Input
from webui_anon.core.arrays import Image, evenly_spaced
from webui_anon.core.errors import MediaError
from webui_anon.media.files import open_clip
from webui_anon.runtime.threads import ordered_map

Item = TypeVar("Item")
_FRAMES_PER_FILE = 3


def sample_frames(files: Sequence[Input], most: int, read: Callable[[Image], Item]) -> Iterator[Item]:
    """What ``read`` makes of each photo, and of a few frames of each video, in at most ``most`` of the files."""

    def of_file(path: Path) -> list[Item]:
        with suppress(MediaError, OSError):  # the file is reported when it is processed
            clip = open_clip(path)
            step = max((clip.frame_count or 1) // _FRAMES_PER_FILE, 1)
            return [read(frame.pixels) for frame in islice(clip.frames(), step // 2, step * _FRAMES_PER_FILE, step)]
        return []

    paths = [each.path for each in evenly_spaced(files, most) if not each.unreadable_because]
    return (item for items in ordered_map(of_file, paths) for item in items)
