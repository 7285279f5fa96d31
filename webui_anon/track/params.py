"""Every threshold of tracking, one set for each stage. Set with tests/benchmarks/lab.py.

A confidence is ``detect.redetect``'s: most faces get 0.55 to 0.85, and 99 in 100 other things stay under 0.45.
A size is the longer side of a box.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScheduleParams:
    """How often frames are searched. Rarer is quicker, and leaves more to following faces back."""

    routine_every: int = 6
    """Frames between searches of all that moved, with both detectors."""
    routine_every_s: float = 0.22
    """Where that is sooner, as at a low frame rate."""
    whole_every_s: float = 4
    little_px: int = 640 * 400
    """If more than this has moved, small faces are sought in one of ``bands`` parts of it at a time."""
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
    """What one face must reach for its video to be released. Lower, and a cushion or a paw would release it."""
    certain_in_photo: float = 0.48
    """Stands for both in a photo, where a thing has only one chance to score well."""
    mesh_worth: float = 0.12
    """How much less will do for what takes a mesh. Fists and leopard print take one too, now and then."""
    clear: float = 0.4
    """From this mean on, the track of a confirmed face is clearly still on it."""
    possible: float = 0.25
    """From this on, it may be one."""


@dataclass(frozen=True)
class FollowParams:
    """How a track goes from frame to frame. Generous values cost time, not picture: ``decide`` comes after."""

    birth: float = 0.13
    """The confidence that a detection in video needs to be followed at all."""
    measure_every_s: float = 0.12
    """Between confidences, once a track has its first few."""
    remeasure_s: float = 0.4
    """The same for a face that is still, or is confirmed and has a mesh."""
    surprise: float = 0.35
    """A score this far above the last confidence has it measured at once."""
    fair_score: float = 0.3
    """What a redetection needs to continue any track."""
    faint_score: float = 0.1
    """What it needs within ``trust_s`` of a confirmed face's last fair confidence: blurred, or behind a hand."""
    trust_s: float = 8
    likeness: float = 0.6
    """The correlation at which a head is taken to be where its picture matches."""
    forecast_iou: float = 0.75
    """If that place overlaps the forecast from speed by less, it is looked at instead."""
    match_alone_s: float = 0.4
    """How long matching may carry a confirmed face that no detector sees."""
    strong_score: float = 0.55
    """A redetection that may change a track's size freely."""
    most_growth: float = 1.2
    """Any other is held within this factor of the last strong one, so that no box swells."""
    lost_s: float = 3.0
    """How long a confirmed face is sought where it was last seen."""
    lost_frames: int = 3
    """The same for any other track, and for all on the way back in time."""
    held_frames: int = 20
    """Kept in memory for following a face back. Earlier ones are decoded again."""
    same_iou: float = 0.45
    """Two sightings that overlap this much are one."""
    explained_iou: float = 0.65
    """A detection that overlaps a strong sighting this much is not looked into."""
    near_iou: float = 0.25
    """A detection that overlaps a track's box this much may correct it."""
    better_by: float = 0.15
    """It does if its confidence is this much higher."""
    most_turn_rad: float = 1.0
    """Unless it is clear, it must lie about as the track does: at another turn, an ear passes for a face."""
    still: float = 1.5
    """Mean grey levels of change under which a box is copied from the frame before."""
    mesh_alone_s: float = 1.0
    """How long the mesh may carry a track that no detector sees."""
    hopeful_score: float = 0.7
    """Below this a face seldom takes a mesh, and is asked ever less often: from ``mesh_waits[0]`` to ``[1]`` frames."""
    mesh_waits: tuple[int, int] = (3, 12)
    embed_every: int = 3
    """Frames to the second embedding of a track; each later wait is that much longer."""
    crowded_iou: float = 0.05
    """A track may change person where it begins or ceases to overlap another by this much."""
    jolt_likeness: float = 0.5
    """And where its picture correlates less than this with the frame before, if it is over ``jolt_px``."""
    jolt_px: int = 40


@dataclass(frozen=True)
class DecideParams:
    """What becomes of each stretch of a track."""

    hold_s: float = 1.5
    """How far clear evidence vouches along an unbroken track, in both directions. The evidence that is needed along
    the way rises from none to the usual."""
    between_s: float = 8
    """How long a face may be faint between two clear sightings, as in a game of peekaboo."""
    break_s: float = 0.5
    """Evidence does not carry over a longer gap."""
    near_a_face: tuple[float, float] = (3.0, 0.35)
    """Where a face was lost or is about to be found, less evidence earns a patch: for so many seconds, starting from
    this share of the usual."""
    near_a_patch: tuple[float, float] = (1.0, 0.45)
    """The same beside a doubtful stretch."""
    nearby_sizes: float = 1.0
    """How far from that place it may be."""
    needs: tuple[tuple[float, float], ...] = ((18, 0.14), (24, 0.22), (50, 0.26), (80, 0.34), (150, 0.38))
    """By size, the evidence that earns a patch in video. A large face that can be recognized scores well."""
    photo_needs: tuple[tuple[float, float], ...] = ((59, 0), (60, 0.08))
    """The same in a photo, for a box of YuNet. Any other box in a photo is covered, as it has no second chance."""
    wanders_below: float = 0.3
    drawn_back: float = 0.12
    """On less evidence than that, a face's box goes at most this many sizes back to where it was confirmed: about
    the margin of its patch, in case it has really moved."""
    contained: float = 0.65
    """A box that holds this share of a clear face, or lies this far within one, is a second box on that face."""
    touching_iou: float = 0.2
    """So is a box too weak for a patch of its own that overlaps a face this much."""
    head_to_face: float = 3
    """Unless it is this many times larger: a near face can overlap a far one."""
    whole_head_iou: float = 0.35
    """A clear sighting must also overlap it this much, and have no mesh."""
    apart_iou: float = 0.1
    """Two faces whose boxes once overlapped less than this are two, however their heads touch later."""
    middle: float = 0.6
    """If that face has no mesh, nobody knows which box is right, so its patch takes in this part of the other."""
    most_stretch: float = 2.4
    """But it stays within this multiple of its own box."""


@dataclass(frozen=True)
class GapParams:
    """Which frames without a sighting are covered."""

    longest_s: float = 3.0
    """A face that returns within this time continues its track."""
    uncertain_s: float = 1.0
    """The same, unless it was certainly a face both before and after."""
    farthest: float = 1.5
    """If it moved by no more than this many sizes."""
    most_growth: float = 1.7
    """And its size changed by no more than this factor."""
    doubtful_frames: int = 3
    """The longest gap in a doubtful stretch that is covered."""
    reach_s: float = 0.12
    """How far past its ends a face's track is covered, and at least ``reach_frames``."""
    reach_frames: int = 2
    reach_score: float = 0.3
    """A track that ends on a fainter sighting has faded out, and is not covered further."""
    tiny_px: int = 24
    """A smaller face is easily missed in a frame and its patch does no harm, so any track is covered further."""
    flash_frames: int = 3
    """A "shot" this short is a flash or a whip pan, and stops no track."""
    slack: float = 0.15
    """How far, in sizes, a bridged box reaches along the way to either side, as the face's timing is unknown."""
    margins: tuple[tuple[float, float], ...] = ((0.3, 0.1), (0.7, 0))
    """By score, the margin in sizes that the patch of a face without a mesh gains: a faint box may be off."""
    least_width: float = 0.65
    """Of such a patch, in sizes. A narrower box holds only part of a face, as at the picture's edge."""
    steady_frames: int = 2
    """To either side, over which a patch keeps what it took in of a second box, so that it does not twitch."""
    mesh_gap_frames: int = 3
    """The longest loss of a mesh that is filled in."""
    mesh_run_frames: int = 4
    """The shortest find of one that is used."""


@dataclass(frozen=True)
class PeopleParams:
    """Which tracks show one person. Distances are the recognizer's."""

    false_merges: float = 0.002
    """The share of pairs of strangers in a clip who would get one face, if they are never seen together."""
    surely_other: float = 0.12
    """This much beyond the limit that gives that share, and a track has changed person."""
    favour: float = 0.08
    """How much nearer another person must be than the one whom the track was showing."""
    least_px: int = 36
    """A smaller face, or one turned further than ``most_yaw_deg``, gives an embedding that says little."""
    most_yaw_deg: float = 40
    same_place: float = 2.0
    """Where embeddings do not settle it, a track shows whoever was last seen within this many sizes of it."""


SCHEDULE, EVIDENCE, FOLLOW = ScheduleParams(), EvidenceParams(), FollowParams()
DECIDE, GAPS, PEOPLE = DecideParams(), GapParams(), PeopleParams()
