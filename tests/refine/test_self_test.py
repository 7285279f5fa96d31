"""``doctor --self-test``."""

import pytest

from tests.fakes import results
from tests.fakes.painting import pixels
from tests.pictures import meshed, read

REFINER = ("--refiner", "RealisticVisionV60B1")


def self_test(job, server, *arguments):
    return job.cli("doctor", "--self-test", "--url", server.url, "--size", 256, *arguments)


def test_a_sound_server_passes_and_its_work_is_shown(job, webui, models):
    server = webui()
    server.jitter, before = 1, dict(server.options)
    assert self_test(job, server, *REFINER) == 0, job.text
    assert "with the refiner too" in job.text
    assert "seconds per face" in job.text
    assert server.options == before
    (upload,) = {request["init_images"][0] for request in server.requests}
    sheet = read(job.root / "self-test.png")
    assert (sheet[32:, :256] == pixels(upload)).all()
    assert len(meshed(models, sheet)) == 2
    assert server.requests[-1]["steps"] == 30
    assert server.requests[-1]["prompt"].startswith("(adult face")


@pytest.mark.parametrize("jitter", [0, 1])
def test_a_pose_model_that_does_not_load_is_found_out(job, webui, jitter):
    server = webui("forge")
    server.broken_models, server.jitter = set(server.pose_models), jitter
    assert self_test(job, server) == 2
    assert "ControlNet has no effect:" in job.text


@pytest.mark.parametrize("flavour", ["1.10", "forge", "neo"])
def test_a_refiner_that_ends_controlnet_is_found_out(job, webui, flavour):
    server = webui(flavour)
    server.set_option("sd_checkpoints_limit", 2)
    assert self_test(job, server, *REFINER) == 2
    assert "ControlNet changes the result." in job.text
    assert "no effect once the refiner takes over" in job.text


@pytest.mark.parametrize("cause", ["no face", "something broke"])
def test_a_bad_result_fails_as_in_a_run_and_is_still_shown(job, webui, cause):
    server = webui()
    server.generate, server.always = results.NO_FACE["coarse noise"], None if cause == "no face" else 500
    assert self_test(job, server, "-o", "new/look.png") == 2
    assert cause in job.text
    assert (job.root / "new" / "look.png").exists()


def test_it_needs_a_server(job, dead_url, monkeypatch):
    monkeypatch.setattr("webui_anon.settings.load.DEFAULT_URL", dead_url)
    assert job.cli("doctor", "--self-test") == 2
