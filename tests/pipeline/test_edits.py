"""Edits change what they name and nothing else, stay in force, and never outlive their analysis."""

import numpy as np
import pytest

from tests import clips
from tests.edits import GREY, add_clip, apply
from tests.fakes.painting import pixels
from tests.pictures import SAME_PERSON, changed, collins, hopper, nearest, pair, picture


def test_keep_and_cover_stay_in_force_until_cleared(job):
    job.add("a.png", pair()).add("b.png", hopper()).run()
    before, other = job.output("a.png"), (job.out / "b.png").stat().st_mtime_ns
    assert apply(job, keep=[{"file": "a.png", "track": 0}]) == 0
    assert apply(job, cover=[{"file": "a.png", "box": [10, 200, 60, 900]}]) == 0
    assert (job.out / "b.png").stat().st_mtime_ns == other
    assert job.run("--draws", 15) == 0
    after = job.output("a.png")
    assert not changed(pair(), after)[:195, :256].any()
    assert (after[:, 256:] == before[:, 256:]).all()
    assert (after[200:, 10:61] == GREY).all()
    assert [face["status"] for face in job.faces()][:3] == ["kept", "ok", "covered"]
    assert job.run("--clear-edits") == 0
    assert (job.output("a.png") == before).all()


def test_a_cover_holds_both_end_frames_and_a_keep_one_track(job):
    original = add_clip(job)
    job.run()
    cover = {"file": "a.mp4", "frames": [3, 5], "box": [100, 190, 200, 220]}
    assert apply(job, keep=[{"file": "a.mp4", "track": 1}], cover=[cover]) == 0
    result = np.array(clips.shown(job.out / "a.mp4"), float)
    assert np.flatnonzero(np.abs(result[:, 193:217, 103:197] - GREY).max((1, 2, 3)) < 6).tolist() == [3, 4, 5]
    assert (
        np.abs(result - original)[:, 90:130, 260:300].mean() < 3 < np.abs(result - original)[:, 90:130, 70:100].mean()
    )


@pytest.mark.parametrize("init", ["surrogate", "original"])
def test_a_kept_face_and_a_covered_region_are_in_no_upload(job, webui, models, init):
    server = webui()
    job.add("a.png", pair()).run()
    flags = "--url", server.url, "--size", 512, "--padding", 250, "--init", init, "--no-identity-check"
    edits = {"keep": [{"file": "a.png", "track": 0}], "cover": [{"file": "a.png", "box": [360, 150, 400, 190]}]}
    assert apply(job, *flags, **edits) == 0, job.text
    (request,) = server.requests
    assert nearest(models, pixels(request["init_images"][0]), collins()) > SAME_PERSON
    assert (pixels(request["init_images"][0]) == GREY).all(2).sum() > 600
    assert not changed(pair(), job.output("a.png"))[:, :256].any()
    assert (job.output("a.png")[150:190, 360:400] == GREY).all()


def test_a_kept_track_costs_no_keyframe_and_is_in_none(job, webui, models):
    server, original = webui(), add_clip(job, 6)
    job.run()
    flags = "--url", server.url, "--size", 512, "--padding", 250
    assert apply(job, *flags, keep=[{"file": "a.mp4", "track": 0}]) == 0, job.text
    (request,) = server.requests
    assert nearest(models, pixels(request["init_images"][0]), collins()) > SAME_PERSON
    assert np.abs(clips.shown(job.out / "a.mp4") - original)[:, 90:130, 70:100].mean() < 3


def test_where_a_kept_face_overlaps_another_the_other_is_hidden(job):
    close = np.hstack([collins()[:, :176], hopper()[:, 80:]])
    job.add("a.png", close).run("--method", "cover", "--mask", "box")
    x1, y1, x2, y2 = np.round(job.faces()[1]["mask"]).astype(int)
    assert x1 < job.faces()[0]["mask"][2]
    apply(job, "--method", "cover", "--mask", "box", keep=[{"file": "a.png", "track": 0}])
    assert np.ptp(job.output("a.png")[y1 + 1 : y2, x1 + 1 : x2], (0, 1)).max() == 0


def test_a_stale_track_number_never_uncovers_someone_else(job):
    keep = [{"file": "a.png", "track": 0}]
    assert apply(job.add("a.png", pair()), keep=keep) == 2
    assert (job.run(), apply(job, keep=keep)) == (0, 0)
    job.add("a.png", np.hstack([hopper(), collins()]))
    assert (job.run(), job.written()) == (1, [])
    assert "stale" in job.text
    assert [apply(job, *flags, keep=keep) for flags in ((), ("--clear-edits",))] == [2, 2]
    assert (job.run("--clear-edits"), apply(job, keep=keep)) == (0, 2)
    assert {face["status"] for face in job.faces()} == {"ok"}
    assert apply(job, keep=[keep[0] | {"analysis": job.manifest()["files"][0]["analysis"]}]) == 0


def test_release_same_and_redraw(job):
    add_clip(job, 4)
    job.add("none.png", picture("brick")[:200, :200]).add("b.png", pair()).run()
    before = job.output("b.png")
    same = [{"file": "a.mp4", "tracks": [0, 1]}]
    edits = {"release": [{"file": "none.png"}], "redraw": [{"file": "b.png", "track": 1}], "same": same}
    assert (apply(job, **edits, keep=[{"file": "a.mp4", "track": 1}]), len(job.written())) == (0, 3)
    video = {(face["track"], face["person"], face["status"]) for face in job.faces() if face["file"] == "a.mp4"}
    assert video == {(0, 0, "ok"), (1, 0, "kept")}
    difference = changed(before, job.output("b.png"))
    assert (difference[:, :256].any(), difference[90:150, 350:410].mean() > 0.9) == (False, True)


@pytest.mark.parametrize(
    ("edits", "named"),
    [
        ({"covers": []}, "Did you mean 'cover'"),
        ({"keep": [{"file": "a.png", "trak": 0}]}, "keep[0].trak: unknown key. Did you mean 'track'"),
        ({"keep": [{"file": "a.png", "track": 7}]}, "track 7"),
        ({"keep": [{"file": "a.png", "track": True}]}, "integer"),
        ({"release": [{"file": "A.png"}]}, "Did you mean 'a.png'"),
        ({"cover": [{"file": "a.png", "box": [50, 50, 20, 20]}]}, "corners"),
        ({"cover": [{"file": "a.png", "box": [300, 0, 400, 20]}]}, "outside the picture"),
        ({"cover": [{"file": "a.png", "box": [0, 0, 9, 9], "frames": [4, 8]}]}, "the last is 0"),
        ({"format_version": 2}, "format_version"),
    ],
)
def test_a_bad_edit_is_named_and_changes_nothing(job, edits, named):
    job.add("a.png", collins()).run("--method", "cover")
    assert (apply(job, **edits), job.written()) == (2, ["a.png"])
    assert named in job.text
    assert not (job.work / "edits-in-force.json").exists()
