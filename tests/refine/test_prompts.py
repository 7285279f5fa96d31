"""``{age}`` and ``{expression}``."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes import results
from tests.pictures import collins, hopper, meshed, pair, read
from webui_anon.methods.inpaint.prompt import Description, filled
from webui_anon.refine.words import age_words, expression_words


@pytest.mark.parametrize(
    ("prompt", "known", "unknown"),
    [
        ("({age} face: 1.2), {expression}, candid", "(baby face: 1.2), eyes closed, candid", "(face: 1.2), candid"),
        ("{age}, {expression}, a photo", "baby, eyes closed, a photo", "a photo"),
        ("a photo, {age} face, {expression}", "a photo, baby face, eyes closed", "a photo, face"),
        (
            "a {red|blue} hat {Age} {} on a {age}",
            "a {red|blue} hat {Age} {} on a baby",
            "a {red|blue} hat {Age} {} on a",
        ),
    ],
)
def test_placeholders_are_filled_or_leave_no_trace(prompt, known, unknown):
    assert filled(prompt, Description("baby", "eyes closed")) == known
    assert filled(prompt, Description()) == unknown


@given(st.text("{}(),: ag|", max_size=20))
def test_a_prompt_without_placeholders_is_sent_as_typed(prompt):
    assert filled(prompt, Description()) == prompt


def test_only_what_is_seen_well_is_said(models):
    (face,) = meshed(models, hopper())
    asleep = results.with_mouth_open(results.with_eyes_shut(face.landmarks))
    small, profile = asleep.moved(np.eye(2, 3) / 5), results.turned(asleep, 70)
    words = [expression_words(replace(face, landmarks=mesh)) for mesh in (face.landmarks, asleep, small, profile)]
    assert words == ["", "eyes closed, mouth open", "", ""]
    embedding = models.embed(hopper(), face.landmarks)
    assert [age_words([(mesh, embedding)]) for mesh in (face.landmarks, profile)] == ["older adult", ""]


def dry_run_prompts(job, *flags):
    assert job.run("--payload", "fast.json", "--dry-run", "--size", 128, *flags) == 0
    prompts = [json.loads(path.read_text())["prompt"] for path in sorted(job.work.glob("dry-run/requests/*.json"))]
    assert all(prompt in job.text for prompt in prompts)
    return [prompt.partition(" face photo")[0] for prompt in prompts]


def test_each_face_gets_its_own_prompt_unless_an_age_is_given(job):
    assert dry_run_prompts(job.add("a.png", pair())) == ["(adult", "(older adult"]
    assert dry_run_prompts(job, "--age-group", "infant") == ["(baby", "(baby"]


def test_an_infant_beside_a_parent_is_a_baby(job, shared):
    folder = shared / "data" / "fairface_eval"
    name = min(
        name for name, label in json.loads((folder / "labels.json").read_text()).items() if label["age"] == "0-2"
    )
    infant = cv2.copyMakeBorder(cv2.resize(read(folder / name), (156, 156)), 50, 50, 50, 50, cv2.BORDER_REPLICATE)
    assert dry_run_prompts(job.add("a.png", np.hstack([collins(), infant]))) == ["(adult", "(baby"]


def test_a_sleeping_baby_has_its_eyes_closed(job, shared):
    sleeper = read(shared / "data" / "fairface_eval" / "val_4434.jpg")
    job.add("a.png", cv2.copyMakeBorder(sleeper, 56, 56, 56, 56, cv2.BORDER_REPLICATE))
    assert dry_run_prompts(job) == ["(baby"]
    assert "eyes closed" in job.text
