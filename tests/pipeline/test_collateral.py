"""Hide every face, and nothing else: patches are tight and in place, and what is spoilt is measured and told."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import clips
from tests.benchmarks import lab
from tests.clips import placed, stage
from tests.edits import apply
from tests.pictures import changed, collins, hopper, meshed, pair, picture
from webui_anon import Face, NoFaceError, Settings, anonymize_image, benchmark, verify
from webui_anon.core.geometry import extent, region_around, scaled
from webui_anon.mask.shapes import mask_of


@pytest.fixture
def meshless(models, monkeypatch):
    monkeypatch.setattr(models.mesh, "skin_in", lambda *_: None)


@given(st.floats(40, 200), st.floats(0.6, 1.6))
def test_a_patch_is_little_larger_than_its_box(width, aspect):
    box = np.array([100, 100, 100 + width, 100 + width * aspect])
    assert 1 < mask_of(Face(box, 1), "hull", (600, 600)).alpha.sum() / extent(box).prod() < 1.55


def test_the_patch_of_a_moving_face_stays_on_it(job, models, meshless):
    busy = cv2.resize(picture("brick"), clips.SIZE)
    clips.write(job.input / "a.mp4", [placed(busy, collins(), 10 + 9 * at, px=150) for at in range(24)])
    assert job.run("--crf", 0) == 0
    (face,) = (face for face in models.detector.find(collins()) if face.score > 0.8)
    for at, (before, after) in enumerate(
        zip(*(clips.shown(each / "a.mp4") for each in (job.input, job.out)), strict=True)
    ):
        box, touched = face.box * 150 / 256 + [10 + 9 * at, 37] * 2, changed(before, after)
        assert after[region_around(scaled(box, 0.7), 0, after.shape)].std((0, 1)).max() < 1
        assert touched.sum() < 1.8 * extent(box).prod()
        touched[region_around(scaled(box, 1.5), 0, after.shape)] = False
        assert not touched.any()


def test_a_run_records_what_lies_under_patches_and_names_the_files_with_much(job, meshless):
    job.add("near.png", collins()[40:200, 50:210]).add("far.png", picture("astronaut")).run()
    far, near = job.manifest()["files"]
    assert near["patched_share"] == pytest.approx(
        changed(collins()[40:200, 50:210], job.output("near.png")).mean(), rel=0.2
    )
    assert 0 < far["patched_share"] == far["worst_patched_share"] < 0.08
    assert ("of near.png" in job.text, "far.png" in job.text) == (True, False)


def test_bench_measures_a_slab_by_any_tool_and_its_scores_fall(job):
    frames = [placed(stage(), collins(), 20 + at) for at in range(10)]
    clips.write(job.input / "a.mp4", frames)
    job.run("--seed", 1)
    spoilt = [frame.copy() for frame in clips.shown(job.out / "a.mp4")]
    for at in (4, 5):
        spoilt[at][: 56 * (at - 2), 192:] = 255
    clips.write(job.root / "slab.mp4", spoilt)
    ours, theirs = (benchmark(job.input / "a.mp4", each).summary for each in (job.out / "a.mp4", job.root / "slab.mp4"))
    assert ours["collateral"]["changed_share"] < 0.001
    assert theirs["collateral"]["changed_share"] == pytest.approx((0.25 + 0.375) / 10, rel=0.05)
    assert [each["frame"] for each in theirs["collateral"]["worst_frames"][:2]] == [5, 4]
    assert all(theirs["scores"][name] < 0.75 * ours["scores"][name] for name in ("expression", "attributes"))


def with_a_doubtful_box(models, monkeypatch, box):
    search = models.detector.search

    def also(*given):
        found = search(*given)
        found.faces.append(Face(np.array(box, np.float32), 0.22, source="centerface", confidence=0.22))
        return found

    monkeypatch.setattr(models.detector, "search", also)


def test_a_doubtful_box_alone_releases_nothing(job, models, monkeypatch):
    with_a_doubtful_box(models, monkeypatch, [20, 20, 45, 45])
    wall = picture("brick")[:200, :240]
    assert (job.add("a.png", wall).run(), job.run(), job.written()) == (0, 0, [])
    assert [(face["status"], face["decision"]) for face in job.faces()] == [("held_back", "doubtful")]
    assert (apply(job, ignore=[{"file": "a.png", "track": 0}]), job.written()) == (0, [])
    assert job.cli("review", job.out, "--no-open") == job.cli("report", job.out) == 0
    assert job.run("--clear-edits", "--no-face", "copy") == 0
    assert changed(wall, job.output("a.png"))[22:43, 22:43].mean() > 0.9
    with pytest.raises(NoFaceError):
        anonymize_image(wall)


def test_an_ignored_track_is_no_face_to_anything(job):
    job.add("a.png", pair()).run("--seed", 1)
    assert apply(job, "--seed", 1, ignore=[{"file": "a.png", "track": 0}]) == 0
    assert "KEPT" not in job.text
    assert not changed(pair(), job.output("a.png"))[:, :256].any()
    assert [(face["status"], face["method"]) for face in job.faces()] == [("ignored", "none"), ("ok", "surrogate")]
    assert verify(job.out) == []
    assert benchmark(job.input, job.out).summary["faces"]["unchanged"] == 0
    assert job.cli("report", job.out) == job.cli("export", job.out) == 0
    page = (job.work / "report.html").read_text()
    assert ("Not a face, by an edit" in page, "were kept on purpose" in page) == (True, False)
    assert len((job.work / "export" / "frames.csv").read_text().splitlines()) == 2
    assert (job.run("--seed", 1, "--clear-edits"), job.faces()[0]["status"]) == (0, "ok")


def test_a_face_half_behind_another_is_hidden_too(models):
    image = np.hstack([collins()[:, :166], hopper()[:, 100:]])
    behind = meshed(models, hopper())[0].box + [66, 0] * 2
    result = anonymize_image(image, Settings(method="cover")).image
    assert changed(image, result)[region_around(scaled(behind, 0.6), 0, image.shape)].mean() > 0.95


@pytest.mark.parametrize(
    "name", ["faults/false_detection.png", *(f"lab/clips/other/noface_{each}.mp4" for each in ("cat", "headcam"))]
)
def test_real_files_without_a_certain_face_are_held_back(job, shared, name):
    assert (job.cli("run", shared / "data" / name, "-o", job.out), job.written()) == (0, [])


def test_a_real_recording_keeps_its_picture_and_loses_its_faces(job, shared):
    clip = shared / "data" / "lab" / "clips" / "family_a" / "nomnom.mp4"
    assert job.cli("run", clip, "-o", job.out, "--seed", 1) == 0
    labels = json.loads((shared / "data" / "lab" / "labels" / "family_a" / "nomnom.json").read_text())
    score = lab.scored(clip, job.out / "nomnom.mp4", labels, job.faces())
    assert (score.bare, np.mean(score.outside) < 0.01) == ([], True)
    assert job.manifest()["files"][0]["people"] <= 4
