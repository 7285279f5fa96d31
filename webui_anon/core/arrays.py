"""Names for the array types used throughout. Shapes are given in docstrings."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs return unions of dtypes, so the aliases name a role and leave the dtype open.
Array = NDArray[Any]
Image = NDArray[Any]
"""RGB uint8, (H, W, 3)."""

Item = TypeVar("Item")


def evenly_spaced(items: Sequence[Item], most: int) -> list[Item]:
    """At most ``most`` of the items, from the first to the last."""
    return [items[index] for index in np.unique(np.linspace(0, len(items) - 1, min(most, len(items))).astype(int))]
