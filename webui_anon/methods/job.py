"""What a CPU method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

from webui_anon.core.arrays import Image
from webui_anon.core.faces import Face
from webui_anon.core.mask import Mask
from webui_anon.synthesis.appearance import Surrogate


@dataclass(frozen=True)
class FaceJob:
    original: Image
    erased: Image
    """The frame with no real face left in it. Anything taken from around a face must come from here."""
    face: Face
    mask: Mask
    surrogate: Surrogate | None


Method = Callable[[FaceJob], Image]
"""Returns the new pixels of the mask's region. It never writes to a frame, and never picks a fallback."""
