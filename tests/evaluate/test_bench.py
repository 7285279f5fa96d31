"""The benchmark as a user runs it, on outputs whose truth is known."""

import csv
import json

import cv2
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, save_model

from tests import clips
from tests.browser import page_at
from tests.pictures import collins, hopper, no_face, pair, save
from webui_anon import Benchmark
from webui_anon.evaluate.bench.readings import Reader

HOSTILE = "=cmd|<img src=x onerror=alert(1)>[red].png"


def bench(job, *arguments, code=0, output=None):
    assert job.cli("bench", job.input, output or job.out, "-o", "bench", *arguments) == code, job.text
    return json.loads((job.root / "bench" / "summary.json").read_text()) if code != 2 else None


def two_people(job):
    for name, image in (("collins", collins()), ("hopper", hopper())):
        job.add(f"{name}/1.png", image).add(f"{name}/2.png", np.ascontiguousarray(image[8:, ::-1]))
    return job


def test_identical_folders_match_fully_and_differ_in_nothing(job):
    summary = bench(two_people(job), output=job.input)
    identity = summary["identity"]
    assert (identity["match_rate"], identity["rank1"], identity["parrot_rank1"]) == (1, 1, 1)
    assert identity["rank1_chance"] == pytest.approx(1 / 3)
    assert {each["mean"] for each in summary["expression"].values()} == {0}
    assert (summary["artifacts"]["seam"]["mean"], summary["attributes"]["same_gender"]["mean"]) == (0, 1)
    assert [leak["kind"] for leak in summary["leaks"]] == ["unchanged"] * 4
    assert summary["scores"] == {"privacy": 0, "attributes": 100, "expression": 100, "artifacts": 100, "temporal": None}
    assert summary["random_pairs"]["identity"]["same_identity"]["mean"] == 0
    assert summary["attributes"]["same_race"]["status"] == "not measured"
    assert summary["attributes"]["same_race"]["mean"] is None
    assert identity["judge_selected_results"] is False


def test_our_own_output_passes_and_the_judge_is_flagged(job):
    two_people(job).run("--seed", 1)
    summary = bench(job)
    assert (summary["identity"]["match_rate"], summary["leaks"], summary["faces"]["paired"]) == (0, [], 4)
    assert 0 < summary["expression"]["pose_error_deg"]["mean"] < 4
    assert summary["identity"]["judge_selected_results"]
    assert "also selected" in job.text


@pytest.mark.parametrize("method", ["blur", "cover", "pixelate"])
def test_destroying_faces_earns_privacy_and_nothing_else(job, method):
    two_people(job).run("--method", method)
    summary = bench(job)
    assert (summary["faces"]["destroyed_share"], summary["faces"]["unchanged"]) == (1, 0)
    assert summary["expression"]["gaze_error"]["status"] == "not measured"
    assert [summary["scores"][name] for name in ("privacy", "attributes", "expression", "artifacts")] == [100, 0, 0, 0]


def test_leaks_come_first_worst_first_whatever_compression_did(job):
    job.add("both.png", pair()).add("soft.png", hopper()).run("--seed", 1)
    half = np.hstack([collins(), job.output("both.png")[:, 256:]])
    (job.out / "both.png").unlink()
    save(job.out / "both.jpg", cv2.resize(half, (640, 320)), quality=60)
    save(job.out / "soft.png", np.roll(hopper(), 4, 1))
    summary = bench(job)
    assert [(leak["file"], leak["kind"]) for leak in summary["leaks"]] == [
        ("both.png", "unchanged"),
        ("soft.png", "matches"),
    ]
    assert summary["leaks"][0]["box"][2] < 256


def test_a_pasted_on_face_has_a_seam(job):
    job.add("a.png", collins()).run("--seed", 1)
    smooth = bench(job)["artifacts"]["seam"]["mean"]
    pasted = collins().copy()
    pasted[70:175, 88:170] = pasted[70:175, 88:170] * 0.6
    save(job.out / "a.png", pasted)
    assert bench(job)["artifacts"]["seam"]["mean"] > 2 * smooth


def test_video_statistics_one_bare_frame_and_flicker(job):
    frames = [clips.placed(clips.stage(), collins(), 60 + 5 * index, 2 * index, px=200) for index in range(12)]
    clips.write(job.input / "a.mp4", frames)
    job.run("--seed", 1)
    steady = bench(job)
    assert steady["temporal"]["landmark_correlation"]["mean"] > 0.98
    assert (steady["leaks"], len(steady["people_in_video"])) == ([], 1)
    spoiled = [
        (frame * (0.85 if index % 2 else 1)).astype(np.uint8)
        for index, frame in enumerate(clips.shown(job.out / "a.mp4"))
    ]
    spoiled[6] = frames[6]
    clips.write(job.out / "a.mp4", spoiled)
    summary = bench(job)
    assert [(leak["kind"], leak["frames"]) for leak in summary["leaks"]] == [("unchanged", [[6, 6]])]
    assert summary["temporal"]["flicker"]["mean"] > 5 * steady["temporal"]["flicker"]["mean"]
    assert summary["scores"]["temporal"] < steady["scores"]["temporal"]
    assert summary["identity"]["match_rate_ci"] is None  # twelve frames are still one person


def test_a_video_at_another_frame_rate_is_paired_by_time(job):
    frames = [clips.placed(clips.stage(), collins(), 20 + 12 * index) for index in range(6)]
    clips.write(job.input / "a.mp4", frames)
    job.out.mkdir()
    clips.write(job.out / "a.mp4", [frame for frame in frames for _ in range(2)], times_ms=list(range(0, 240, 20)))
    summary = bench(job)
    assert summary["faces"]["unchanged"] == 6
    assert "paired by time" in summary["files"]["notes"][0]["note"]


def test_missing_extra_and_broken_files_are_named(job):
    job.add("a.png", collins()).add("held.png", no_face()).add("broken.png", hopper()).add("turned.png", pair()).run()
    (job.out / "broken.png").write_text("half")
    save(job.out / "extra.png", hopper())
    save(job.out / "turned.png", np.rot90(pair()))
    files = bench(job, code=1)["files"]
    assert [each["file"] for each in files["failed"]] == ["broken.png", "turned.png"]
    assert (files["compared"], files["without_output"], files["without_original"]) == (1, ["held.png"], ["extra.png"])
    assert job.cli("bench", job.input, job.out, "-o", job.out / "bench") == 2
    assert job.cli("bench", job.input, "nowhere") == 2


def test_no_face_at_all_is_not_measured(job):
    summary = bench(job.add("a.png", no_face()), output=job.input)
    assert (summary["identity"]["match_rate"], set(summary["scores"].values())) == (None, {None})


def test_each_original_is_read_once_for_several_outputs(job, monkeypatch):
    job.add("a.png", collins()).run()
    read, original = [], Reader.original
    monkeypatch.setattr(Reader, "original", lambda self, path: read.append(path) or original(self, path))
    assert job.cli("bench", job.input, job.out, job.input, "-o", "bench") == 0
    assert read == [job.input / "a.png"]
    assert sorted(path.parent.name for path in job.root.glob("bench/*/report.html")) == ["in", "out"]


@pytest.mark.parametrize("shape", [[1, 3, 112, 112], ["N", 112, 112, 3]])
def test_any_arcface_style_model_can_judge(job, shape):
    weights = numpy_helper.from_array(np.random.default_rng(0).normal(size=(3 * 112 * 112, 32)).astype("f"), "w")
    nodes = [helper.make_node("Flatten", ["x"], ["flat"]), helper.make_node("MatMul", ["flat", "w"], ["y"])]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, dims)] for name, dims in (("x", shape), ("y", None))
    ]
    graph = helper.make_graph(nodes, "g", *ends, [weights])
    save_model(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), "r.onnx")
    job.add("a.png", collins()).run()
    identity = bench(job, "--recognizer", "r.onnx")["identity"]
    assert (identity["recognizer"], identity["fixed_threshold"], identity["judge_selected_results"]) == (
        "r.onnx",
        0.68,
        False,
    )
    assert identity["distance"]["mean"] > 0
    assert (identity["match_rate"], "30 people" in identity["match_rate_note"]) == (None, True)
    (job.root / "r.onnx").write_text("no model")
    bench(job, "--recognizer", "r.onnx", code=2)


def test_the_report_in_chromium_holds_no_face_unless_asked_and_names_stay_text(job):
    clips.write(job.input / "a.mp4", [clips.placed(clips.stage(), hopper(), 60 + index) for index in range(6)])
    bench(job.add(HOSTILE, collins()), output=job.input)
    with (job.root / "bench" / "faces.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["file"] == f"'{HOSTILE}"
    assert HOSTILE in job.text
    with page_at(job.root / "bench" / "report.html", viewport={"width": 390, "height": 800}) as page:
        assert page.locator("h2").first.inner_text() == "Leaks"
        assert page.get_by_text(HOSTILE).first.is_visible()
        assert (page.locator("img").count(), page.locator("svg circle").count()) == (0, 6)
        assert page.locator("svg rect").count() > 10
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert not (job.root / "bench" / "pictures").exists()
    bench(job, "--pictures", output=job.input)
    with page_at(job.root / "bench" / "report.html") as page:
        assert page.get_by_text("holds original faces").is_visible()
        assert page.locator("img").first.evaluate("image => image.naturalWidth") == 600


def test_deepprivacy2_measures_as_others_have_measured_it(shared):
    pairs = shared / "data" / "deepprivacy2_lfw"
    summary = Benchmark(pairs / "original").compare(pairs / "anonymized").summary
    assert 0.06 < summary["identity"]["match_rate"] < 0.18
    assert 3 < summary["expression"]["pose_error_deg"]["mean"] < 5
