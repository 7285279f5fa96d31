"""A WebUI's result must be a face, and must not contradict the original."""

import cv2
import numpy as np
import pytest

from tests.benchmarks.result_checks import cases
from tests.fakes import painting, results
from tests.pictures import collins, hopper
from webui_anon.refine.result_check import ResultCheck


@pytest.fixture(scope="module")
def case(models):
    return next(cases(models, hopper()))


def test_each_wrong_result_is_named_and_each_good_one_passes(models, case):
    face, upload, made = case
    named = {"no face": "no face", "head": "pose", "eyes": "eyes", "mouth": "mouth"}
    assert all(any(name.startswith(start) for name in made) for start in named)
    for name, result in made.items():
        fault = ResultCheck(models, face, upload).fault(result)
        expected = next((word for start, word in named.items() if name.startswith(start)), None)
        assert fault is None if expected is None else expected in str(fault), (name, fault)
        unchecked = ResultCheck(models, face, upload, compares_expression=False).fault(result)
        assert (unchecked is not None) == (expected == "no face")


def test_an_upside_down_face_is_wrong(models, case):
    face, upload, _ = case
    assert ResultCheck(models, face, upload).fault(np.ascontiguousarray(upload.image[::-1]))


def test_a_face_that_takes_no_mesh_is_not_failed_for_that(models, case, monkeypatch):
    face, upload, made = case
    monkeypatch.setattr(models.mesh, "best_near", lambda image, start: (start, -9.0))
    monkeypatch.setattr(models.mesh, "skin_in", lambda *_: None)
    check = ResultCheck(models, face, upload)
    assert check.fault(made["good: the real face"]) is check.fault(cv2.blur(upload.image, (15, 15))) is None
    assert check.fault(made["no face: flat"])


@pytest.mark.parametrize(("noisy", "code", "status"), [(2, 0, "ok"), (3, 3, "fallback")])
def test_noise_is_retried_and_then_takes_the_fallback(job, webui, noisy, code, status):
    server, noise = webui(), results.NO_FACE["coarse noise"]
    painters = iter([noise] * noisy)
    server.generate = lambda image, seed: next(painters, painting.tint)(image, seed)  # noqa: PLW0108
    assert job.add("a.png", collins()).run("--url", server.url, "--size", 256, "--seed", 1) == code
    (face,) = job.faces()
    assert (face["status"], len(server.requests)) == (status, 3)
    assert ("no face" in str(face["reason"])) == ("--self-test" in job.text) == bool(code)
