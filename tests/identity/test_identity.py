"""Sample-and-test, and who gets which face."""

import json
from itertools import combinations, cycle

import cv2
import numpy as np
import pytest

from tests.fakes.painting import tint
from tests.pictures import collins, hopper, identities, pair
from webui_anon import Check, Settings, anonymize_image
from webui_anon.identity.check import IdentityCheck
from webui_anon.identity.real_face import RealFace
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.recognize.impostors import shipped_impostors
from webui_anon.recognize.same_person import LENIENT, STRICT


def scripted(monkeypatch, distances):
    """Make the recognizer report these distances in turn, against thresholds of 0.7 (strict) and 0.5 (lenient)."""
    script = cycle(distances)

    def test(*_):
        apart = next(script)
        return {STRICT: Check(apart, 0.7), LENIENT: Check(apart, 0.5)}

    monkeypatch.setattr(RealFace, "test", test)


def test_the_record_holds_the_true_distance_of_the_output(job, models):
    assert job.add("a.png", collins()).run("--seed", 4) == 0
    (face,) = job.faces()
    measured = np.linalg.norm(identities(models, collins())[0] - identities(models, job.output("a.png"))[0])
    assert face["distance"] == pytest.approx(measured, abs=0.06)
    assert face["distance"] >= face["threshold"] > 0.55
    assert (face["attempts"] >= 1, face["passed"], job.manifest()["selected_by"]) == (True, True, "dlib ResNet")


@pytest.mark.parametrize(
    ("distances", "expected"),
    [
        ([0.3, 0.6, 0.75, 0.99], ("surrogate", 0.75, 0.7, 3)),
        ([0.3, 0.55, 0.69], ("surrogate", 0.55, 0.5, 8)),
        ([0.3], ("cover", 0.3, 0.5, 32)),
    ],
)
def test_the_first_passing_draw_is_taken_and_the_last_resort_is_a_cover(job, monkeypatch, distances, expected):
    scripted(monkeypatch, distances)
    monkeypatch.setattr(IdentityCheck, "with_matched_eyes", lambda _, assignment: assignment)
    assert job.add("a.png", collins()).run() == 0
    assert tuple(job.faces()[0][key] for key in ("method", "distance", "threshold", "attempts")) == expected
    assert (job.output("a.png")[90:150, 100:155].std((0, 1)).max() == 0) == (expected[0] == "cover")


def test_a_surrogate_that_failed_is_never_uploaded(job, webui, monkeypatch):
    server = webui()
    scripted(monkeypatch, [0.3])
    assert job.add("a.png", collins()).run("--url", server.url) == 0
    assert (server.requests, job.faces()[0]["status"]) == ([], "covered")


def test_thresholds_follow_age_and_the_face_itself(models):
    impostors = shipped_impostors()
    assert impostors.threshold("infant", 0.01) < 0.4 < 0.5 < impostors.threshold("adult", 0.01)
    limits = [impostors.threshold_for(each, "adult", 0.02) for each in identities(models, pair())]
    assert abs(limits[0] - limits[1]) > 0.005


def test_a_webui_result_that_is_still_the_person_is_drawn_again_then_falls_back(job, webui):
    server = webui()
    flags = ["--url", server.url, "--size", 512, "--init", "original"]
    assert job.add("a.png", collins()).run(*flags) == 3
    assert len({request["seed"] for request in server.requests}) == 3
    assert (job.faces()[0]["method"], job.faces()[0]["passed"]) == ("surrogate", True)
    assert "still resembled" in job.faces()[0]["reason"]
    assert job.run(*flags, "--no-identity-check") == 0
    assert job.faces()[0]["passed"] is False
    assert "still resemble the real one" in job.text


def test_candidates_keep_the_truest_expression(job, webui):
    server = webui()
    drops = iter([14, 0, 20])

    def generate(start, _):  # each result is bluer by its own amount, and two have their face pulled out of shape
        drop, (y, x) = next(drops), np.mgrid[: len(start), : len(start)].astype(np.float32)
        pull = drop * np.exp(-((x - 256) ** 2 + (y - 256) ** 2) / 50**2)
        return tint(cv2.remap(start, x + pull, y + pull, cv2.INTER_LINEAR), 0) if drop else tint(tint(start, 0), 0)

    server.generate = generate
    assert job.add("a.png", collins()).run("--url", server.url, "--size", 512, "--candidates", 3, "--seed", 1) == 0
    painted = job.output("a.png").astype(int)
    assert len(server.requests) == job.faces()[0]["attempts"] == 3
    job.run("--seed", 1)
    assert (painted - job.output("a.png"))[100:150, 110:150, 2].mean() > 40


def test_a_weak_method_runs_as_asked_and_its_result_is_recorded(job):
    flags = ["--method", "svd-did", "--zeroed", 0, "--alpha", 0, "--luminosity", 5]
    assert job.add("a.png", collins()).run(*flags) == 0
    assert [job.faces()[0][key] for key in ("method", "status", "passed")] == ["svd-did", "ok", False]
    assert job.manifest()["files"][0]["resembling"] == 1


def test_the_age_group_can_be_overridden(models):
    def age(group):
        results = (anonymize_image(collins(), Settings(seed=seed, age_group=group)).image for seed in range(3))
        return np.mean([shipped_attributes().age_years(identities(models, image)[0]) for image in results])

    assert age("infant") + 8 < age("adult") < age("senior")


def test_the_skin_tone_is_kept(models):
    for gain in (0.45, 1):
        image = (collins() * gain).astype(np.uint8)
        result = anonymize_image(image, Settings(seed=1)).image
        assert np.abs(result[120:135, 98:158].mean((0, 1)) / image[120:135, 98:158].mean((0, 1)) - 1).max() < 0.12


def test_the_iris_is_the_surrogates_own():
    image = collins().copy()
    for x, y in ((108, 101), (150, 103)):
        cv2.circle(image, (x, y), 3, (0, 140, 0), -1)
    result = anonymize_image(image, Settings(seed=1)).image.astype(int)[90:115, 95:165]
    assert (result[..., 1] - result[..., [0, 2]].max(2)).max() < 20


def test_files_are_unlinked_unless_a_folders_subject_is_to_keep_one_face(job, models):
    shots = [collins(), collins()[10:240, 20:250], pair(), np.ascontiguousarray(collins()[:, ::-1])]
    names = [f"child/visit{index}/a.png" for index in range(4)]
    for name, image in zip(names[:3], shots, strict=False):
        job.add(name, image)
    job.add("other/a.png", collins()).add("child/parent.png", hopper())

    def face_in(name, index=0):
        return identities(models, job.output(name))[index]

    def spread():
        return np.mean([np.linalg.norm(face_in(a) - face_in(b)) for a, b in combinations(names[:3], 2)])

    assert job.run("--seed", 1) == 0
    unlinked = spread()
    assert job.run("--seed", 1, "--identity", "per-folder") == 0
    assert spread() < 0.25 < 0.35 < unlinked
    assert np.linalg.norm(face_in(names[0]) - face_in("other/a.png")) > 0.3
    assert np.linalg.norm(face_in(names[0]) - face_in(names[2], 1)) > 0.45
    stored = json.loads((job.work / "subjects.json").read_text())
    assert job.add(names[3], shots[3]).run("--seed", 1, "--identity", "per-folder") == 0  # a later visit
    assert json.loads((job.work / "subjects.json").read_text()) == stored
    assert np.linalg.norm(face_in(names[0]) - face_in(names[3])) < 0.33
