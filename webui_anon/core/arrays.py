"""Names for the array types used throughout. Shapes are given in docstrings."""

from typing import Any

from numpy.typing import NDArray

# OpenCV's stubs return unions of dtypes, so the aliases name a role and leave the dtype open.
Array = NDArray[Any]
Image = NDArray[Any]
"""RGB uint8, (H, W, 3)."""
