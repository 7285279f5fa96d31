"""No bare frame, one steady face per person, and few requests."""

from dataclasses import replace
from itertools import groupby

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import clips
from tests.clips import placed, stage
from tests.fakes.painting import pixels
from tests.pictures import SAME_PERSON, collins, hopper, identities, meshed, nearest, picture
from webui_anon import Face, Landmarks, Part
from webui_anon.core.geometry import corners
from webui_anon.identity.real_face import RealFace
from webui_anon.mask.shapes import outline_of
from webui_anon.track.evidence import Track
from webui_anon.track.gaps import bridged
from webui_anon.track.smooth import smoothed


def anonymized(job, frames, *flags, code=0):
    clips.write(job.input / "a.mp4", frames)
    assert job.run("--seed", 1, *flags) == code, job.text
    return clips.shown(job.out / "a.mp4")


def is_flat(frame, x, y=48, px=128):
    """Whether the middle of the face in a head placed at (x, y) is under a cover."""
    top, bottom, left, right = (np.array([0.34, 0.6, 0.4, 0.6]) * px + [y, y, x, x]).round().astype(int).clip(0)
    middle = frame[top:bottom, left:right]
    return middle.size == 0 or middle.std((0, 1)).max() < 5


@pytest.mark.parametrize(
    ("start", "length", "px", "turn"), [(7, 1, 128, 0), (8, 2, 60, 1), (13, 3, 56, 2), (19, 1, 90, 3)]
)
def test_a_face_seen_for_a_few_frames_is_covered(job, start, length, px, turn):
    frames = [placed(stage(), hopper(), 5 + index) for index in range(20)]
    for index in range(start, start + length):
        frames[index] = placed(frames[index], collins(), 240, 40, px, turn)
    result = anonymized(job, frames, "--method", "cover")
    for frame in result[start : start + length]:
        assert is_flat(np.rot90(frame[40 : 40 + px, 240 : 240 + px], -turn), 0, 0, px)


def test_a_hidden_or_blurred_face_is_bridged_and_keeps_its_identity(job):
    frames = [placed(stage(), collins(), 40 + 4 * index) for index in range(32)]
    for index in range(8, 20):
        cv2.rectangle(frames[index], (55 + 4 * index, 70), (150 + 4 * index, 128), (20, 90, 20), -1)
    frames[25] = cv2.blur(frames[25], (45, 1))
    result = anonymized(job, frames)
    faces = job.faces()
    assert [face["frame"] for face in faces] == list(range(32))
    assert len({(face["track"], face["person"]) for face in faces}) == 1
    assert {(face["sighting"], face["method"]) for face in faces[10:18]} == {("bridged", "cover")}
    assert (faces[0]["sighting"], faces[0]["method"], faces[5]["time_s"]) == ("detected", "surrogate", 0.2)
    assert all(is_flat(result[index], 40 + 4 * index) for index in range(10, 18))


def test_a_face_is_covered_from_the_moment_it_enters_until_it_has_left(job):
    places = range(-100, 372, 16)
    result = anonymized(job, [placed(stage(), collins(), x) for x in places], "--method", "cover")
    assert all(is_flat(frame, x) for frame, x in zip(result, places, strict=True))
    assert all(face["mask"] for face in job.faces())


def test_cover_stops_at_a_cut_but_not_at_a_flash(job):
    frames = [placed(stage(), collins(), 100)] * 12 + [cv2.resize(picture("brick"), clips.SIZE)] * 8
    frames[5] = np.full_like(frames[5], 250)
    anonymized(job, frames)
    assert {face["frame"] for face in job.faces()} == set(range(12))


def test_people_keep_their_own_face_through_a_crossing_an_absence_and_a_cut(job, models):
    crossing = [placed(placed(stage(), hopper(), 256 - 8 * i), collins(), 8 * i) for i in range(33)]
    other_room = 255 - stage()[::-1]
    frames = crossing + [other_room] * 10 + [placed(placed(other_room, collins(), 10), hopper(), 240)] * 8
    result = anonymized(job, frames)
    faces = job.faces()

    def left_and_right(frame):
        return [face["person"] for face in sorted((f for f in faces if f["frame"] == frame), key=lambda f: f["box"][0])]

    assert left_and_right(0) == left_and_right(32)[::-1] == left_and_right(50)
    assert len(set(left_and_right(0))) == 2
    first, crossed, back = (identities(models, np.ascontiguousarray(result[frame])) for frame in (0, 32, 50))
    assert np.linalg.norm(first[0] - crossed[1]) < 0.35 > np.linalg.norm(first[0] - back[0])
    assert np.linalg.norm(first[0] - first[1]) > 0.5
    assert all(nearest(models, result[frame], frames[0]) > 0.5 for frame in (0, 32, 50))


def test_a_track_that_changes_person_in_place_is_split(job):
    anonymized(job, [placed(stage(), head, 100) for head in [collins()] * 12 + [hopper()] * 12])
    runs = [key for key, _ in groupby((face["track"], face["person"]) for face in job.faces())]
    assert runs == [(0, 0), (1, 1)]


def test_a_still_face_does_not_flicker(job):
    noise = np.random.default_rng(0).normal(0, 2, (16, 224, 384, 1))
    frames = list(np.clip(placed(stage(), collins(), 90, px=200) + noise, 0, 255).astype(np.uint8))
    result = np.array(anonymized(job, frames), float)[:, 60:150, 155:225]
    before = np.array(clips.shown(job.input / "a.mp4"), float)[:, 60:150, 155:225]
    assert np.abs(np.diff(result, axis=0)).mean() < np.abs(np.diff(before, axis=0)).mean()


def test_a_blink_passes_the_smoothing_whole_and_on_time(models):
    face = meshed(models, collins())[0]
    shut = face.landmarks.points.copy()
    lids = Part.LEFT_EYE.indices
    shut[lids[9:]] = shut[lids[7:0:-1]]
    track = [face] * 5 + [Face(face.box, 1, 0, Landmarks(shut), face.light)] + [face] * 5
    meshes = [each.landmarks for each in smoothed(track)]
    gaps = np.array([mesh.at(Part.LEFT_LID_LOWER)[1] - mesh.at(Part.LEFT_LID_UPPER)[1] for mesh in meshes])
    assert gaps[5] < 0.12 * gaps[0]
    assert np.delete(gaps, 5).min() > 0.9 * gaps[0]


@given(
    st.dictionaries(st.integers(0, 39), st.tuples(st.floats(0, 300), st.floats(0, 300), st.floats(8, 90)), min_size=1)
)
def test_tracking_and_smoothing_only_add_cover(sightings):
    seen = [Face(np.array([x, y, x + s, y + s]), 1, frame=frame) for frame, (x, y, s) in sorted(sightings.items())]
    faces = smoothed(bridged(Track(seen), [0], [frame / 25 for frame in range(40)]))
    reach = 2 * (len(seen) > 1)
    first, last = max(seen[0].frame - reach, 0), min(seen[-1].frame + reach, 39)
    assert [face.frame for face in faces] == list(range(faces[0].frame, faces[-1].frame + 1))
    assert faces[0].frame <= first
    assert faces[-1].frame >= last
    for raw in seen:
        polygon = outline_of(faces[raw.frame - faces[0].frame]).astype(np.float32)
        assert all(cv2.pointPolygonTest(polygon, tuple(point), True) > -0.01 for point in corners(raw.box))


def two_people(count=12):
    return [placed(placed(stage(), collins(), 20 + index), hopper(), 200 - index) for index in range(count)]


def test_keyframes_take_few_safe_requests_and_show_in_every_frame(job, webui, models):
    server, frames = webui(), two_people()
    plain = np.array(anonymized(job, frames, "--seed", 2), float)
    painted = np.array(anonymized(job, frames, "--seed", 2, "--url", server.url, "--size", 384), float)
    assert len(server.requests) == job.manifest()["files"][0]["requests"] == 2
    assert "2 requests to the WebUI for 2 people" in job.text
    assert {(face["method"], face["status"]) for face in job.faces()} == {("inpaint", "ok")}
    assert all(nearest(models, pixels(each["init_images"][0]), frames[0]) > SAME_PERSON for each in server.requests)
    for index in range(12):  # the double paints faces bluer
        for x in (20 + index, 200 - index):
            assert (painted - plain)[index, 100:120, x + 52 : x + 76, 2].mean() > 12


def turning(count=24):
    """A head that seems to turn, by squeezing one side of it."""
    y, x = np.mgrid[:256, :256].astype(np.float32)
    bulge = np.exp(-(((x - 128) / 30) ** 2) - ((y - 125) / 60) ** 2)
    heads = (
        cv2.remap(collins(), x + float(shift) * bulge, y, cv2.INTER_LINEAR) for shift in np.linspace(-20, 20, count)
    )
    return [placed(stage(), head, 90, px=200) for head in heads]


def test_each_keyframe_starts_from_the_persons_current_look(job, webui):
    server = webui()
    anonymized(job, turning(), "--url", server.url, "--size", 384, "--padding", 10)
    blueness = [np.diff(pixels(each["init_images"][0])[170:230, 170:215].mean((0, 1)))[1] for each in server.requests]
    assert 2 <= len(blueness) <= 5
    assert blueness[1] > blueness[0] + 15


def test_at_most_eight_requests_a_person_and_then_the_fallback(job, webui):
    server = webui()
    server.always = "unchanged"
    anonymized(job, turning(), "--url", server.url, "--size", 256, "--attempts", 20, "--fallback", "cover", code=3)
    assert len(server.requests) == 8
    assert {(face["method"], face["status"]) for face in job.faces()} == {("cover", "fallback")}
    assert job.run("--url", server.url, "--size", 256, "--fallback", "none") == 1
    assert job.written() == []


def test_every_frame_mode_with_a_reference_that_is_no_real_face(job, webui, models):
    server = webui()
    frames = [placed(stage(), collins(), 90 + index, px=200) for index in range(5)]
    flags = ["--video-mode", "every-frame", "--reference", "--init", "original", "--no-identity-check", "--size", 384]
    anonymized(job, frames, "--url", server.url, *flags)
    units = [request["alwayson_scripts"]["controlnet"]["args"][1] for request in server.requests]
    assert [unit["module"] for unit in units] == ["reference_only"] * 5
    assert len({unit["image"] for unit in units}) == len({request["seed"] for request in server.requests}) == 1
    assert nearest(models, pixels(units[0]["image"]), collins()) > SAME_PERSON
    assert "5 requests" in job.text


def test_a_video_without_a_face_is_held_back(job):
    clips.write(job.input / "a.mp4", [stage()] * 5)
    assert job.run() == 0
    assert job.written() == []
    assert "Held back: a.mp4" in job.text


def test_small_faces_that_flash_or_fade_in_before_a_moving_camera_are_covered(job):
    wall = cv2.resize(picture("coffee"), (1100, 600)) // 2 + 60
    frames = []
    for index in range(30):
        shown = cv2.addWeighted(
            placed(wall, hopper(), 800, 420, 64), min(index / 20, 1), wall, 1 - min(index / 20, 1), 0
        )
        shown = placed(shown, collins(), 300, 100, 64, 1) if index == 9 else shown
        frames.append(shown[index : index + 540, 3 * index : 3 * index + 960])
    result = anonymized(job, frames, "--method", "cover")
    assert is_flat(np.rot90(result[9][91:155, 273:337], -1), 0, 0, 64)
    assert all(is_flat(result[index], 800 - 3 * index, 420 - index, 64) for index in range(10, 30))


def test_frames_in_which_any_surrogate_resembles_cost_the_others_nothing(job, monkeypatch):
    frames = turning()
    for frame in frames[16:]:
        frame[..., 2] //= 2  # a yellow light, in which the recognizer is made to see no difference
    test = RealFace.test

    def stricter(self, canvas, shown):
        checks, (red, _, blue) = test(self, canvas, shown), canvas.mean((0, 1))
        return {share: replace(check, distance=0) for share, check in checks.items()} if blue < red / 2 else checks

    monkeypatch.setattr(RealFace, "test", stricter)
    anonymized(job, frames)
    outcomes = [(face["status"], face["passed"]) for face in job.faces() if face["pose"]]
    assert outcomes == [("ok", True)] * 16 + [("covered", False)] * 8
