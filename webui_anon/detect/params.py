"""Every threshold of the search and of redetection. Set with tests/benchmarks/detection.py and lab.py.

A score is a network's own, from 0 to 1. A size is the longer side of a box.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchParams:
    """Which boxes the search proposes. Lower scores find more faces, and leave ``track.decide`` more to drop."""

    yunet_hint: float = 0.28
    """The least that is worth a second look."""
    yunet_faint: float = 0.38
    """Under this, the second look must be ``clear_look``."""
    yunet_tiny: float = 0.6
    """What a tiny box needs, as it gets no second look."""
    yunet_sure: float = 0.8
    """Proposed with no second look. Knees and fists score this much too."""
    centerface_hint: float = 0.09
    """A backlit or tilted face can score this little among its surroundings, and well on its own."""
    centerface_floor: float = 0.17
    """From here on, a box under ``large_px`` is proposed with no second look."""
    centerface_tiny: float = 0.25
    centerface_sure: float = 0.4
    """From here on, a box of any size is."""
    centerface_own: float = 0.5
    """At any turn. And a turn with such a face of its own is searched as trustingly as the main one."""
    centerface_clear: float = 0.7
    """Its roll can be trusted."""

    tiny_px: int = 17
    """Below this, weak boxes are mostly noise and a second look adds nothing."""
    small_px: int = 30
    """Below this a face scores less, and a false patch does little harm, so a second look gains ``small_favour``."""
    small_favour: float = 0.15
    large_px: int = 60
    """Above this a true face scores well somewhere, and a false patch spoils the picture."""

    looks: tuple[float, float, float, float] = (0.5, 0.75, 0.9, 0.95)
    """What a second look, the sum of both networks' scores, must give for a box of CenterFace and of YuNet at the
    picture's main turn, and for one of each at another turn."""
    clear_look: float = 1.2
    """What it must give for a faint box; and between the full searches of a video, where a hand has many chances to
    pass for a face."""
    near_miss: float = 0.75
    """A box that gets this share of what it needed is listed for review."""

    same_iou: float = 0.3
    """Boxes that overlap this much show one face."""
    agreed_iou: float = 0.5
    """And at this much, they agree on its size."""
    least_inside: float = 0.1
    """The share of a box that must lie in the picture."""
    rival_votes: float = 0.85
    """A turn with this share of the leading turn's votes is searched by CenterFace too."""
    own_face_lead: float = 0.15
    """And so is one where a face scores this much more than at the leading turn."""
    slant_votes: float = 0.25
    """A neighbouring turn with this share of the votes means that faces may lie half-way between the two."""
    slant_lead: float = 1.5
    """It must also have this many times the votes of the turn on the other side."""
    upright_rad: float = 0.2
    """Unless the clear faces lean by less than this."""


@dataclass(frozen=True)
class View:
    """A square crop, turned so that the face in its middle is upright."""

    face_px: int
    side_px: int
    mirrored: bool = False
    grey: bool = False


@dataclass(frozen=True)
class RedetectParams:
    """How the detectors are asked about one place."""

    view: View = View(44, 96)
    """The size at which both networks are best for their cost."""
    in_colour: View = View(64, 128)
    in_grey: View = View(44, 96, mirrored=True, grey=True)
    """A face scores well in both. Knees, fists and pink clothes pass by their colour, and fail in grey."""
    colourless: int = 4
    """A crop whose red and blue differ by no more is from a monochrome or infrared camera."""
    skin_tint: tuple[float, float, float] = (1.0, 0.72, 0.6)
    """It is tinted for the views in colour, or its faint faces would score as low as knees do in grey."""
    yunet_floor: float = 0.15
    centerface_floor: float = 0.04
    same_iou: float = 0.3
    """What a box must share with the one that was asked about, to count as the same thing."""
    moved_iou: float = 0.1
    """The same for a tracked face, which may have left most of its box since the last frame."""
    taken_iou: float = 0.45
    """What a box must share with another face's, to be that face."""
    most_growth: float = 1.7
    """A box that is this many times larger or smaller is something else, such as a whole head."""
    yunet_alone: float = 0.85
    """A face with a mesh that YuNet scores this high is followed without the costlier CenterFace."""
    weak: float = 0.4
    """Under this, a tracked face is also sought at rolls of ``tilt_rad`` to either side."""
    tilt_rad: float = 0.6
    trusted: float = 0.7
    """A score of CenterFace's search that stands for the view in colour, and settles which way is up."""
    small_px: int = 30
    """Under this size a face gains nothing from being enlarged, so the search's score is its confidence."""
    settled: float = 0.3
    """From this confidence on, the box that the views give is better than the search's."""
    aslant: float = 0.55
    """What a face needs half-way between two turns. It is more, as each further try is a further chance for a knee."""


SEARCH, REDETECT = SearchParams(), RedetectParams()
