"""Every threshold of the search and of redetection. They were set with tests/benchmarks/detection.py and lab.py.

A score is a network's own, from 0 to 1. A size is the longer side of a box. A rotation is a number of quarter turns. A
second look runs both detectors on an upright crop around a box, and adds their scores.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchParams:
    """Which boxes the search proposes. Lower scores find more faces, and leave ``track.decide`` more to drop."""

    yunet_hint: float = 0.28
    """The lowest YuNet score that gets a second look."""
    yunet_faint: float = 0.38
    """A box with a lower YuNet score needs ``clear_look`` in its second look."""
    yunet_tiny: float = 0.6
    """The YuNet score that a box under ``tiny_px`` needs. Such boxes get no second look."""
    yunet_sure: float = 0.8
    """A box with this YuNet score is proposed without a second look, though knees and fists reach it too."""
    centerface_hint: float = 0.09
    """The lowest CenterFace score that gets a second look. A backlit or tilted face can score this low in the whole
    picture, and well in a crop."""
    centerface_floor: float = 0.17
    """With this CenterFace score, a box under ``large_px`` is proposed without a second look."""
    centerface_tiny: float = 0.25
    centerface_sure: float = 0.4
    """With this CenterFace score, a box of any size is proposed without a second look."""
    centerface_own: float = 0.5
    """With this CenterFace score, a box is proposed at any rotation, and that rotation's other boxes are judged like
    those of the picture's main rotation."""
    centerface_clear: float = 0.7
    """The CenterFace score from which a box's roll can be trusted."""

    tiny_px: int = 17
    """Weak boxes under this size are mostly noise, and a second look does not tell them from faces."""
    small_px: int = 30
    """A face under this size scores lower, and a false patch on it does little harm. So its second look gains
    ``small_favour``."""
    small_favour: float = 0.15
    large_px: int = 60
    """A true face over this size scores well at some rotation, and a false patch of this size spoils the picture."""

    looks: tuple[float, float, float, float] = (0.5, 0.75, 0.9, 0.95)
    """What a second look must give, for: a CenterFace box at the picture's main rotation; a YuNet box there; a
    CenterFace box at another rotation; a YuNet box there."""
    clear_look: float = 1.2
    """What a second look must give for a faint box. In video it also applies between full searches, where a hand has
    many frames in which to pass for a face."""
    near_miss: float = 0.75
    """A box whose second look gives this share of what it needed is listed for review."""

    same_iou: float = 0.3
    """Boxes that overlap this much show one face."""
    agreed_iou: float = 0.5
    """Boxes that overlap this much also agree on the face's size."""
    least_inside: float = 0.1
    """The share of a box that must lie in the picture."""
    rival_votes: float = 0.85
    """CenterFace also runs at a rotation that has this share of the leading rotation's votes."""
    own_face_lead: float = 0.15
    """CenterFace also runs at a rotation where some face scores this much more than at the leading one."""
    slant_votes: float = 0.25
    """A search at 45 degrees is added if a neighbouring rotation has this share of the main one's votes."""
    slant_lead: float = 1.5
    """For that search, the neighbour also needs this many times the votes of the opposite rotation."""
    upright_rad: float = 0.2
    """That search is skipped if the clear faces have a roll within this angle of the main rotation."""


@dataclass(frozen=True)
class CropSpec:
    """A square crop, rotated so that the face in its middle is upright."""

    face_px: int
    side_px: int
    mirrored: bool = False
    grey: bool = False


@dataclass(frozen=True)
class RedetectParams:
    """How the detectors are asked about one place."""

    spec: CropSpec = CropSpec(44, 96)
    """The usual crop. At this size both networks are most accurate for their cost."""
    in_colour: CropSpec = CropSpec(64, 128)
    in_grey: CropSpec = CropSpec(44, 96, mirrored=True, grey=True)
    """The two crops of a confidence. A face scores well in both. Knees, fists and pink clothes score well only in
    colour."""
    colourless: int = 4
    """A crop whose red and blue differ by no more is from a monochrome or infrared camera."""
    skin_tint: tuple[float, float, float] = (1.0, 0.72, 0.6)
    """A colourless crop is tinted with these RGB gains for the score in colour. Its faint faces would otherwise score
    as low as knees do in grey."""
    yunet_floor: float = 0.15
    centerface_floor: float = 0.04
    same_iou: float = 0.3
    """The overlap with the box that was asked about, from which a detection is the same thing."""
    moved_iou: float = 0.1
    """The overlap that a tracked face needs. It is lower, since the face may have moved since the last frame."""
    taken_iou: float = 0.45
    """A detection that overlaps another face's box this much is that other face."""
    most_growth: float = 1.7
    """A box that is this many times larger or smaller is something else, such as a whole head."""
    yunet_alone: float = 0.85
    """A face with a mesh that YuNet scores this high is followed without the costlier CenterFace."""
    weak: float = 0.4
    """A tracked face that scores less is also sought at a roll of ``tilt_rad`` to either side."""
    tilt_rad: float = 0.6
    trusted: float = 0.7
    """If CenterFace gave a box this score in the search, it replaces the score in colour, and no other roll is
    tried."""
    small_px: int = 30
    """Under this size a face gains nothing from being enlarged, so the search's score is its confidence."""
    settled: float = 0.3
    """From this confidence on, the box found in the crop replaces the search's."""
    aslant: float = 0.55
    """The confidence that a face needs at a diagonal roll. It is higher, as each further try is a further chance for a
    knee."""


SEARCH, REDETECT = SearchParams(), RedetectParams()
