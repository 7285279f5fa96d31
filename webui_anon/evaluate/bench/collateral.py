"""How much of the picture an anonymizer changed outside heads: footage that a lab can no longer code."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.geometry import region_around, scaled

HEAD = 1.6
"""A head with its hair, as a multiple of the face's box."""
MUCH = 0.05
"""The share from which a frame counts as spoilt."""
_CHANGED_LEVELS, _BLUR = 12, (5, 5)  # coding noise stays under this, after that blur
_WORST_FRAMES = 10


def changed_outside(original: Image, output: Image, faces: Iterable[Array]) -> float:
    """The share of the whole picture that changed, outside the heads around those boxes."""
    change = cv2.absdiff(cv2.blur(original, _BLUR), cv2.blur(output, _BLUR))
    changed = cv2.bitwise_not(cv2.inRange(change, np.zeros(3), np.full(3, float(_CHANGED_LEVELS))))
    for box in faces:
        changed[region_around(scaled(box, HEAD), 0, changed.shape)] = 0
    return cv2.countNonZero(changed) / changed.size


def collateral(shares: Mapping[str, Sequence[float]]) -> dict[str, Any]:
    """From each file's share by frame. In ``changed_share`` every file weighs the same."""
    frames = [(share, name, frame) for name, own in shares.items() for frame, share in enumerate(own)]
    means = {name: float(np.mean(own)) for name, own in shares.items()}
    worst = sorted((each for each in frames if each[0]), key=lambda each: -each[0])[:_WORST_FRAMES]
    return {
        "changed_share": float(np.mean(list(means.values()))) if frames else None,
        "frames_over_5_percent": float(np.mean([share > MUCH for share, _, _ in frames])) if frames else None,
        "worst_frames": [{"file": name, "frame": frame, "changed_share": share} for share, name, frame in worst],
        "files": [{"file": name, "changed_share": mean} for name, mean in means.items()],
    }
