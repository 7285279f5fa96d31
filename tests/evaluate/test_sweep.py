"""Sweeps against the test double, judged by what it received."""

import csv
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import clips
from tests.browser import page_at
from tests.fakes.painting import pixels
from tests.pictures import changed, collins, nearest, pair
from webui_anon.evaluate.sweep.points import parse_axis
from webui_anon.evaluate.sweep.results import best_trade_offs
from webui_anon.pipeline import clip as pipeline

ROOT = Path(__file__).resolve().parents[2]


def sweep(job, *arguments, code=0):
    assert job.cli("sweep", job.input, "-o", "sweep", *arguments) == code, job.text
    if code != 2:
        with (job.root / "sweep" / "results.csv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file))
    return None


def test_one_key_at_a_time_with_one_seed_one_analysis_and_first_draws(job, webui, monkeypatch):
    server, analyses, analyze = webui(), [], pipeline.gather_evidence
    monkeypatch.setattr(pipeline, "gather_evidence", lambda *given: analyses.append(1) or analyze(*given))
    flags = ["--url", server.url, "--size", 256, "--init", "original"]
    rows = sweep(job.add("a.png", collins()), *flags, "--vary", "denoise=0.4,0.9", "--vary", "cfg_scale=2")
    assert [(each["denoising_strength"], each["cfg_scale"]) for each in server.requests] == [
        (0.4, 4),
        (0.9, 4),
        (0.7, 2),
    ]
    assert len({each["seed"] for each in server.requests}) == len(analyses) == 1
    assert [(row["denoise"], row["cfg_scale"]) for row in rows] == [("0.4", ""), ("0.9", ""), ("", "2")]
    assert {(row["status"], row["match_rate"], row["same_race"]) for row in rows} == {("ok", "1.0", "")}
    assert "3 requests" in job.text


def test_a_grid_is_ordered_to_spare_checkpoint_loads(job, webui):
    server = webui()
    axes = ["--vary", "steps=5,6", "--vary", "checkpoint=sd15-shape,aaa-default", "--grid"]
    rows = sweep(job.add("a.png", collins()), "--url", server.url, "--size", 256, *axes)
    assert [row["checkpoint"] for row in rows] == ["sd15-shape", "aaa-default"] * 2
    assert [each["override_settings"]["sd_model_checkpoint"][:3] for each in server.requests] == [
        "aaa",
        "aaa",
        "sd1",
        "sd1",
    ]


@pytest.mark.parametrize(
    ("axis", "named"),
    [("denoise=0.5,7", "denoise=7"), ("sampler=Euler,Nope", "Nope"), ("denois=1", "'denoise'"), ("cfg", "key=value")],
)
def test_every_point_is_checked_before_any_runs(job, webui, axis, named):
    server = webui()
    sweep(job.add("a.png", collins()), "--url", server.url, "--vary", axis, code=2)
    assert named in job.text
    assert (server.requests, (job.root / "sweep").exists()) == ([], False)


def test_a_server_failure_is_a_failed_point_and_only_that_is_done_again(job, webui):
    server = webui()
    server.faults.extend([None, 500])
    arguments = ["--url", server.url, "--size", 256, "--vary", "steps=5,6,7"]
    rows = sweep(job.add("a.png", collins()), *arguments, code=1)
    assert [(row["status"], row["privacy_score"] == "") for row in rows] == [
        ("ok", False),
        ("failed", True),
        ("ok", False),
    ]
    assert os.listdir(job.root / "sweep" / rows[1]["folder"] / "out") == ["NOT_FOR_RELEASE.txt"]
    assert {row["status"] for row in sweep(job, *arguments)} == {"ok"}
    assert [each["steps"] for each in server.requests] == [5, 6, 7, 6]
    sweep(job.add("a.png", pair()), *arguments)  # a changed input is another experiment
    assert len(server.requests) == 10


def test_the_report_in_chromium(job, webui):
    server = webui()
    axes = ["--vary", "method=surrogate,blur,inpaint", "--vary", 'prompt="<script>alert(1)</script>, x"']
    rows = sweep(job.add("a.png", pair()), "--url", server.url, "--size", 256, *axes)
    assert [row["best_trade_off"] for row in rows][1] == "0"
    with page_at(job.root / "sweep" / "report.html") as page:
        assert page.get_by_text("not for release").is_visible()
        assert page.get_by_text("<script>alert(1)</script>, x").nth(1).is_visible()
        assert page.locator(".grid img").count() == 8
        assert page.locator("svg g").count() == 4
        assert page.locator("svg g.best").count() == sum(row["best_trade_off"] == "1" for row in rows) > 0
        page.locator("td a").first.click()
        assert page.locator("h2").first.inner_text() == "Leaks"


def test_values_and_trade_offs():
    assert parse_axis('prompt="a, b", c,""') == parse_axis('prompt=["a, b", "c", ""]') == ("prompt", ["a, b", "c", ""])
    assert best_trade_offs([(90, 50), (50, 90), (50, 50), None, (90, 50)]) == [True, True, False, False, True]


def controlled(request):
    return "alwayson_scripts" in request


def mask_share(request):
    return round(float(pixels(request["mask"]).mean()))


TARGETS = {
    "prompts": (
        lambda r: ("Taylor" in r["prompt"], "baby" in r["prompt"], bool(r["negative_prompt"])),
        {(True, True, True), (False, True, True), (False, False, True), (True, True, False)},
    ),
    "denoise": (lambda r: r["denoising_strength"], {0.4, 0.5, 0.6, 0.7, 0.8, 0.9}),
    "cfg": (lambda r: r["cfg_scale"], {2, 4, 8, 12}),
    "controlnet": (controlled, {True, False}),
    "refiner": (lambda r: r["refiner_switch_at"], {0.2, 0.4, 0.6, 0.8}),
    "restore-faces": (lambda r: r["restore_faces"], {True, False}),
    "resolution": (lambda r: r["width"], {512, 768, 896, 1024}),
    "padding": (mask_share, 6),
    "mask-blur": (mask_share, 4),
    "video": (lambda r: (controlled(r), "Taylor" in r["prompt"]), {(True, True), (False, True), (True, False)}),
    "methods": (None, set()),
}


def make(*arguments):
    command = ["make", "-s", "-C", ROOT, f"ANON={sys.executable} -m webui_anon", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | {"MAKEFLAGS": ""})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("target", TARGETS)
def test_each_make_target_sends_the_thesis_values(job, webui, monkeypatch, target):
    server, (what, expected) = webui(), TARGETS[target]
    if target == "video":
        clips.write(job.input / "a.mp4", [clips.placed(clips.stage(), collins(), 90 + x) for x in range(2)])
    else:
        job.add("a.png", collins())
    small = [] if target == "methods" else ["FLAGS=--size 256"]
    arguments = f"sweep-{target}", f"INPUT={job.input}", f"SWEEPS={job.root / 's'}", f"WEBUI_URL={server.url}", *small
    if target == "controlnet":
        make(*arguments)
    else:  # the same command, without a process that must load the models again
        monkeypatch.setenv("WEBUI_URL", server.url)
        words = shlex.split(make("-n", *arguments))
        assert job.cli(*words[words.index("sweep") :]) == 0, job.text
    seen = set(map(what, server.requests)) if what else set(server.calls)
    assert (len(seen) if isinstance(expected, int) else seen) == expected
    assert len(server.requests) == len(seen) * (2 if target == "video" else 1)
    assert (job.root / "s" / target / "report.html").exists()


def test_help_and_sweep_all_know_every_target():
    listed, planned = make("help"), make("-n", "sweep-all", "PROFILE=thesis", "PAYLOAD=p.json")
    assert all(f"sweep-{target}" in listed and f"sweeps/{target}" in planned for target in TARGETS)
    assert (planned.count("--profile thesis"), planned.count('--payload "p.json"')) == (11, 10)


def test_the_thesis_profile_lets_the_server_crop_blend_and_read_the_pose(job, webui, models):
    server = webui()
    server.has_preprocessors = True
    image = np.pad(collins(), ((300, 0), (200, 400), (0, 0)))
    flags = ["--profile", "thesis", "--detector", "default", "--landmarks", "mesh", "--url", server.url]
    assert job.add("a.png", image).run(*flags) == 0, job.text
    (request,) = server.requests
    unit = request["alwayson_scripts"]["controlnet"]["args"][0]
    assert (request["inpaint_full_res"], request["inpaint_full_res_padding"], request["mask_blur"]) == (True, 96, 4)
    assert (unit["module"], "image" in unit, "Taylor" in request["prompt"]) == ("openpose_full", False, True)
    assert "hides identity poorly" in job.text
    assert nearest(models, pixels(request["init_images"][0]), collins()) < 0.2
    assert pixels(request["init_images"][0]).size < image.size / 2
    touched = changed(image, job.output("a.png"))
    assert touched[400:450, 300:350].all()
    assert not touched[:355].any()  # the plain hull stops on the forehead


def test_an_extra_that_is_not_there_says_how_to_get_it(job, monkeypatch):
    monkeypatch.setitem(sys.modules, "deepface", None)
    assert job.add("a.png", collins()).run("--detector", "yolo") == 2
    assert "yolov8n-face.pt" in job.text
    assert job.cli("bench", job.input, job.input, "--recognizer", "arcface") == 2
    assert "[deepface]" in job.text
