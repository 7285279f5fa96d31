"""The tracker and ``decide``, driven by scripts: what is hidden, in which frames, and what is left alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fakes.scripted import Thing, play, square
from webui_anon.core.geometry import longer_side, scaled, share_inside
from webui_anon.track.evidence import levels

HEAD, KNEE = square(100, 100, 80), square(350, 220, 90)
FACE = Thing(HEAD, 0.8)


def frames_over(analysis, box):
    """Those in which one face's box holds the middle of this box."""
    middle = scaled(box, 0.5)[None]
    return sorted({face.frame for face in analysis.faces if share_inside(middle, face.box[None])[0, 0] > 0.99})


def test_what_only_the_quick_detector_believes_is_dropped_and_listed():
    analysis = play(30, FACE, Thing(KNEE, 0.2, score=0.88))
    assert (frames_over(analysis, HEAD), frames_over(analysis, KNEE)) == (list(range(30)), [])
    (listed,) = analysis.rejected
    assert (listed.frames, listed.box, listed.reason) == ((0, 29), KNEE.tolist(), "too little evidence of a face")


def test_one_good_sighting_earns_a_patch_there_and_confirms_nothing():
    analysis = play(80, Thing(KNEE, lambda frame: 0.8 if frame == 0 else 0.1, score=0.4))
    assert frames_over(analysis, KNEE)[0] == 0
    assert len(frames_over(analysis, KNEE)) < 5
    assert (analysis.people, {face.fate for face in analysis.faces}) == (0, {"doubtful"})


def test_a_copied_box_is_no_evidence():
    analysis = play(60, Thing(KNEE, 0.42), still=True)
    copies = [face for face in analysis.faces if face.source == "copied"]
    assert len(copies) > 40
    assert {face.confidence for face in copies} == {None}
    assert analysis.people == 0


@pytest.mark.parametrize("roll_rad", [0, 1.6, 3.1])
def test_a_doubtful_thing_is_patched_just_where_it_was_seen_however_it_lies(roll_rad):
    analysis = play(40, FACE, Thing(KNEE, 0.42, shows=range(10, 20), roll_rad=roll_rad))
    assert frames_over(analysis, KNEE) == list(range(10, 20))
    assert {face.fate for face in analysis.faces if face.person == 1} == {"doubtful"}


def test_a_weak_box_cannot_swell():
    swelling = Thing(lambda frame: square(240, 160, 60 * 1.03**frame), 0.42, found=[0])
    assert max(longer_side(face.box) for face in play(50, swelling).faces) < 1.25 * 60


def test_a_face_may_come_nearer():
    analysis = play(40, Thing(lambda frame: square(240, 160, 60 * 1.03**frame), 0.8, found=[0]))
    assert longer_side(analysis.frames[-1][0].box) == pytest.approx(60 * 1.03**39, rel=0.05)


def test_a_whole_head_around_a_face_is_no_second_face():
    analysis = play(20, FACE, Thing(square(105, 95, 150), 0.45, score=0.85))
    assert {len(faces) for faces in analysis.frames} == {1}
    assert {each.reason for each in analysis.rejected} == {"a second box on a face that is hidden"}


def test_a_parent_whose_head_comes_to_touch_the_childs_stays_hidden():
    def place(frame):
        return square(max(300 - 8 * frame, 140), 100, 150)

    analysis = play(50, FACE, Thing(place, lambda frame: 0.8 if frame < 20 else 0.3))
    assert frames_over(analysis, place(49))[-25:] == list(range(25, 50))
    assert analysis.people == 2


def test_a_blurred_head_that_is_pulled_away_as_the_clip_ends_stays_hidden():
    def place(frame):
        return square(170 + 30 * (frame - 21), 100, 80)

    analysis = play(30, Thing(square(60, 100, 100), 0.8, shows=range(4)), Thing(place, 0.25, range(18, 30), score=0.5))
    assert frames_over(analysis, place(29))[-1:] == [29]


@pytest.mark.parametrize("still", [False, True])
def test_a_face_that_searches_missed_is_followed_back_for_as_long_as_it_shows(still):
    analysis = play(320, Thing(HEAD, 0.8, shows=range(30, 320), found=range(290, 320)), still=still)
    hidden = frames_over(analysis, HEAD)
    assert hidden[-290:] == list(range(30, 320))
    assert hidden[0] > 15


def test_a_lost_face_that_is_found_again_is_followed_back_to_where_it_came_from():
    def place(frame):
        return square(100, 100, 80) if frame < 20 else square(min(100 + 20 * (60 - frame), 400), 100, 80)

    analysis = play(61, Thing(place, 0.8, shows=[*range(20), *range(45, 61)], found=[0]))
    assert all(frame in frames_over(analysis, place(frame)) for frame in range(45, 61))


def test_a_face_behind_hands_keeps_its_patch_and_its_track():
    analysis = play(200, Thing(HEAD, lambda frame: 0.15 if 20 < frame < 170 else 0.8))
    assert frames_over(analysis, HEAD) == list(range(200))
    assert {(face.track, face.fate) for face in analysis.faces} == {(0, "face")}


def test_a_track_that_slid_off_a_face_does_not_feed_itself():
    analysis = play(200, Thing(HEAD, lambda frame: 0.8 if frame < 20 else 0.05, score=0.5))
    assert 20 <= frames_over(analysis, HEAD)[-1] < 40


def test_a_gap_is_bridged_without_growth_and_a_long_one_is_not():
    analysis = play(220, Thing(HEAD, 0.8, shows=[*range(20), *range(70, 90), *range(200, 220)]))
    assert [frame for frame in frames_over(analysis, HEAD) if frame < 190] == list(range(93))
    assert max(longer_side(face.box) for face in analysis.faces) <= 80.5
    assert analysis.people == 1


def test_a_face_that_rushes_out_leaves_no_box_outside_the_picture():
    analysis = play(20, Thing(lambda frame: square(150 - 25 * frame, 100, 60), 0.8, shows=range(7)))
    assert len(analysis.faces) > 7
    assert min(face.box[2] for face in analysis.faces) > 0


@settings(max_examples=15)
@given(st.integers(0, 25), st.integers(1, 12), st.floats(20, 150), st.floats(0.65, 0.9), st.floats(-6, 6))
def test_a_clear_face_is_hidden_whenever_it_shows_and_hardly_longer(start, length, px, confidence, speed):
    def place(frame):
        return square(240 + speed * (frame - 20), 160, px)

    shows = range(start, start + length)
    analysis = play(40, Thing(place, confidence, shows=shows))
    assert all(frame in frames_over(analysis, place(frame)) for frame in shows)
    assert all(start - 4 <= face.frame < start + length + 4 for face in analysis.faces)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20), st.data())
def test_more_confidence_never_lowers_a_level(confidences, data):
    raised = list(confidences)
    raised[data.draw(st.integers(0, len(raised) - 1))] = 1
    assert (levels(raised) >= levels(confidences) - 1e-9).all()
    assert (levels(confidences) <= np.max(confidences) + 1e-9).all()
