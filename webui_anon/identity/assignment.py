"""The surrogate that one person has throughout a clip, and how it was tested."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from webui_anon.core.arrays import Image
from webui_anon.core.faces import Face
from webui_anon.core.results import Check
from webui_anon.identity.real_face import RealFace
from webui_anon.identity.spec import SurrogateSpec
from webui_anon.recognize.same_person import LENIENT, SamePerson
from webui_anon.synthesis.appearance import Surrogate
from webui_anon.synthesis.keyframes import KeyframeTexture, blended


@dataclass(frozen=True, eq=False)
class Assignment:
    spec: SurrogateSpec
    surrogate: Surrogate | None
    """None if the method needs none, or if no draw passed the identity check."""
    check: Check | None = None
    """The identity check of what the output shows."""
    standard: SamePerson = LENIENT
    """Which standard of the identity check the surrogate has met."""
    note: str | None = None
    patched: Mapping[Face, Check | None] | None = None
    """Set if the surrogate passed in only some samples: the faces that are patched instead, with their checks."""

    # The rest is set only when a WebUI is used.
    fallback_check: Check | None = None
    age_words: str = ""
    """For a prompt's ``{age}``."""
    real_faces: Mapping[Face, RealFace] = field(default_factory=dict)
    """The samples, which are already embedded."""
    portrait: Image | None = None
    """An upload of the surrogate, for a ControlNet reference unit."""
    keyframes: tuple[KeyframeTexture, ...] = ()
    requests: int = 0
    """How many requests the keyframes took, in this run or in the one that cached them."""
    requests_sent: int = 0
    """How many of those this run sent."""
    failure: str | None = None
    """Why the WebUI painted no keyframe."""

    def surrogate_in(self, face: Face) -> Surrogate:
        """With the keyframes' texture for the face's pose, if there are any."""
        assert face.landmarks and self.surrogate
        return blended(self.surrogate, self.keyframes, face.landmarks)
