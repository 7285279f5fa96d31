"""Every threshold of tracking, one set for each stage. They were set with tests/benchmarks/lab.py.

A confidence is measured by ``detect.redetect``: most faces get 0.55 to 0.85, and 99 in 100 other things stay under
0.45. Evidence is a confidence averaged over time. A size is the longer side of a box. A redetection runs the detectors
at the place where a track expects its face.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScheduleParams:
    """How often frames are searched. Rarer is quicker, and leaves more to following faces back."""

    routine_every: int = 6
    """Frames between searches of all that moved, with both detectors."""
    routine_every_s: float = 0.22
    """The longest time between those searches, for low frame rates."""
    whole_every_s: float = 4
    little_px: int = 640 * 400
    """If a larger area has moved, it is split into ``bands``, and each routine search seeks small faces in one of
    them."""
    bands: int = 3


@dataclass(frozen=True)
class EvidenceParams:
    """How confidences add up over time."""

    window: int = 3
    """Consecutive measurements that are averaged, so that no single one confirms a track."""
    shortfall: float = 0.04
    """Taken off the mean for each measurement that a brief track lacks."""
    confirms: float = 0.5
    """The mean that confirms a face, which is then followed through blur and hands, and may get a surrogate."""
    certain: float = 0.62
    """The evidence that some face needs for its video to be written. With less, a cushion or a paw would count."""
    certain_in_photo: float = 0.48
    """Replaces ``confirms`` and ``certain`` in a photo, where a false detection has only one frame in which to score
    well."""
    mesh_worth: float = 0.12
    """Added to the evidence of a sighting to which a mesh fits. It is small, since a mesh now and then fits a fist."""
    clear: float = 0.4
    """With this evidence, the track of a confirmed face is clearly still on that face."""
    possible: float = 0.25
    """With this evidence, a detection may be a face, and a mesh is tried on it."""
    beside_sighting: float = 0.3
    """What ``verify`` asks of a single frame at a place where there is other evidence of a face."""


@dataclass(frozen=True)
class FollowParams:
    """How a track goes from frame to frame. Generous values cost time, not picture: ``decide`` comes after."""

    birth: float = 0.13
    """The confidence that a detection in video needs to be followed at all."""
    measure_every_s: float = 0.12
    """The time between two measurements of a track's confidence, after its first few."""
    remeasure_s: float = 0.4
    """The time between measurements for a face that is not moving, or that is confirmed and has a mesh."""
    surprise: float = 0.35
    """If a redetection scores this much above the last confidence, the confidence is measured at once."""
    fair_score: float = 0.3
    """The score that a redetection needs to continue any track."""
    faint_score: float = 0.1
    """The score that continues a confirmed face that is blurred or behind a hand, for up to ``trust_s`` after its last
    confidence of ``EvidenceParams.possible``."""
    trust_s: float = 8
    likeness: float = 0.6
    """The correlation that template matching needs to say where a head has moved."""
    forecast_iou: float = 0.75
    """If the matched place overlaps the one forecast from the face's speed by less, it is tried first."""
    match_alone_s: float = 0.4
    """How long template matching alone may continue a confirmed face that no detector sees."""
    strong_score: float = 0.55
    """A redetection with this score may change a track's size freely."""
    most_growth: float = 1.2
    """A weaker redetection stays within this factor of the last strong one's size, so that boxes do not swell."""
    lost_s: float = 3.0
    """How long a confirmed face is sought where it was last seen."""
    lost_frames: int = 3
    """How many frames an unconfirmed track is sought after its last sighting. It also applies when following any track
    back in time."""
    held_frames: int = 20
    """How many frames are kept in memory for following a face back in time. Earlier ones are decoded again."""
    same_iou: float = 0.45
    """Two sightings that overlap this much are one."""
    explained_iou: float = 0.65
    """A detection that overlaps a track's strong redetection this much is that face, and is not assessed."""
    near_iou: float = 0.25
    """A detection that overlaps a track's box this much may correct it."""
    better_by: float = 0.15
    """A detection corrects a track's box if its confidence is higher by this much."""
    most_roll_rad: float = 1.0
    """A detection that is not certain corrects a track only within this angle of its roll. At another roll, an ear can
    pass for a face."""
    still: float = 1.5
    """Mean grey levels of change under which a box is copied from the frame before."""
    mesh_alone_s: float = 1.0
    """How long the mesh network alone may continue a track that no detector sees."""
    hopeful_score: float = 0.7
    """A mesh seldom fits a face with a lower score. It is tried ever less often: every ``mesh_waits[0]`` frames at
    first, and every ``mesh_waits[1]`` at last."""
    mesh_waits: tuple[int, int] = (3, 12)
    embed_every: int = 3
    """Frames between a track's first and second embedding. Each later interval is longer by as many."""
    crowded_iou: float = 0.05
    """A track may switch to another person where its overlap with another track crosses this value."""
    jolt_likeness: float = 0.5
    """A track over ``jolt_px`` may also switch where its picture correlates less than this with the frame before."""
    jolt_px: int = 40


@dataclass(frozen=True)
class DecideParams:
    """What becomes of each stretch of a track."""

    hold_s: float = 1.5
    """For this long before and after a clear sighting, an unbroken track counts as a face with less evidence. What it
    needs rises from none to ``needs`` over that time."""
    between_s: float = 8
    """How long a face may be faint between two clear sightings, as in a game of peekaboo."""
    break_s: float = 0.5
    """Evidence does not carry over a longer gap."""
    near_a_face: tuple[float, float] = (3.0, 0.35)
    """(seconds, share): near the start or end of a face's track, a patch needs only this share of ``needs``. The share
    rises to 1 over those seconds."""
    near_a_patch: tuple[float, float] = (1.0, 0.45)
    """Like ``near_a_face``, near the start or end of a doubtful stretch."""
    nearby_sizes: float = 1.0
    """How far, in sizes, a sighting may be from such a start or end to count as near it."""
    needs: tuple[tuple[float, float], ...] = ((18, 0.14), (24, 0.22), (50, 0.26), (80, 0.34), (150, 0.38))
    """(size, evidence) pairs: what a sighting in video needs for a patch. A large face that can be recognized scores
    well."""
    photo_needs: tuple[tuple[float, float], ...] = ((59, 0), (60, 0.08))
    """Like ``needs``, for YuNet's boxes in a photo. Every other box in a photo is covered, since no other frame can
    confirm it."""
    wanders_below: float = 0.3
    most_move_back: float = 0.12
    """With evidence under ``wanders_below``, a box is moved up to this many sizes towards where its face was last
    confirmed. That is about its patch's margin, so the face stays covered if it has really moved."""
    contained: float = 0.65
    """A box is a second box on a clear face if this share of either one lies within the other."""
    touching_iou: float = 0.2
    """A box with too little evidence for a patch is a second box on a face that it overlaps this much."""
    head_to_face: float = 3
    """A box this many times larger than a face is never a second box on it: a near face can overlap a far one."""
    whole_head_iou: float = 0.35
    """A clear sighting is a second box only if it has no mesh and overlaps the other face this much."""
    apart_iou: float = 0.1
    """Two faces whose boxes once overlapped less than this are two, however their heads touch later."""
    middle: float = 0.6
    """If a face without a mesh has a second box, either may be right. So its patch also holds the middle of the second:
    this share of its sides."""
    most_stretch: float = 2.4
    """A patch that is extended towards a second box stays within this multiple of its own box."""


@dataclass(frozen=True)
class GapParams:
    """Which frames without a sighting are covered."""

    longest_s: float = 3.0
    """A face that returns within this time continues its track."""
    uncertain_s: float = 1.0
    """The longest gap that is bridged unless the face was certain both before and after it."""
    farthest: float = 1.5
    """A gap is bridged only if the face moved by at most this many sizes."""
    most_growth: float = 1.7
    """A gap is bridged only if the face's size changed by at most this factor."""
    doubtful_frames: int = 3
    """The longest gap in a doubtful stretch that is covered."""
    reach_s: float = 0.12
    """How long a face stays covered before its first sighting and after its last. It is at least ``reach_frames``."""
    reach_frames: int = 2
    reach_score: float = 0.3
    """A track that ends on a fainter sighting has faded out, and is not covered further."""
    tiny_px: int = 24
    """A smaller face is easily missed in a frame and its patch does no harm, so any track is covered further."""
    flash_frames: int = 3
    """A shot of at most this many frames is a flash or a whip pan, and does not end a track as a cut does."""
    slack: float = 0.15
    """How far, in sizes, a bridged box reaches along the way to either side, as the face's timing is unknown."""
    margins: tuple[tuple[float, float], ...] = ((0.3, 0.1), (0.7, 0))
    """(score, margin in sizes) pairs for the patch of a face without a mesh. A box with a low score may be
    misplaced."""
    least_width: float = 0.65
    """The least width of such a patch, in sizes. A narrower box holds only part of a face, as at the picture's edge."""
    steady_frames: int = 2
    """A patch stays extended towards a second box for this many frames before and after, so that it does not twitch."""
    mesh_gap_frames: int = 3
    """A mesh that is missing for at most this many frames is interpolated."""
    mesh_run_frames: int = 4
    """A mesh that fits for fewer frames in a row is not used, so that a face does not blink between patch and
    surrogate."""


@dataclass(frozen=True)
class PeopleParams:
    """Re-identification: which tracks show the same person. Distances are the recognizer's."""

    surely_other: float = 0.12
    """A track has changed person if its distance exceeds the same-person limit by this much."""
    favour: float = 0.08
    """A track switches to another person only if that one's embedding is nearer by this much."""
    least_px: int = 36
    """A smaller face, or one turned further than ``most_yaw_deg``, gives an embedding that says little."""
    most_yaw_deg: float = 40
    same_place: float = 2.0
    """A track without a reliable embedding is given to whoever was last seen within this many sizes of it."""


SCHEDULE, EVIDENCE, FOLLOW = ScheduleParams(), EvidenceParams(), FollowParams()
DECIDE, GAPS, PEOPLE = DecideParams(), GapParams(), PeopleParams()
