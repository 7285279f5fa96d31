"""A track, and what its measurements add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.core.faces import Face
from webui_anon.track.params import EVIDENCE


@dataclass(eq=False)
class Track:
    faces: list[Face] = field(default_factory=list)
    """In frame order, all in one shot."""
    embeddings: dict[int, Array] = field(default_factory=dict)
    """By frame."""
    possible_switches: list[int] = field(default_factory=list)
    """Frames from which the track may be showing someone else."""
    dropped_around: tuple[bool, bool] = (False, False)
    """Whether the sightings just before and just after it were dropped. On such a side, its cover is not extended."""

    def part(self, faces: list[Face], dropped_around: tuple[bool, bool]) -> "Track":
        """A track of some consecutive faces of this one."""
        first, last = faces[0].frame, faces[-1].frame
        embeddings = {frame: each for frame, each in self.embeddings.items() if first <= frame <= last}
        switches = [frame for frame in self.possible_switches if first < frame <= last]
        return Track(faces, embeddings, switches, dropped_around)


def levels(confidences: Sequence[float]) -> Array:
    """For each measurement, the best mean of a few consecutive ones that include it."""
    width = min(len(confidences), EVIDENCE.window)
    means = np.convolve(confidences, np.ones(width) / width, "valid") - EVIDENCE.shortfall * (EVIDENCE.window - width)
    return np.asarray(np.lib.stride_tricks.sliding_window_view(np.pad(means, width - 1, "edge"), width).max(1))
