"""What must hold against any WebUI. ``make test-live`` runs these against the real one at WEBUI_URL."""

import os

import numpy as np
import pytest

from tests.pictures import changed, collins, nearest
from webui_anon.methods.inpaint.client import clients_for
from webui_anon.settings.load import with_environment
from webui_anon.settings.model import Settings

QUICK = ("--payload", "fast.json", "--seed", 1)


@pytest.fixture(params=["1.8", "1.10", "forge", "reforge", "neo", pytest.param("live", marks=pytest.mark.live)])
def url(request, webui):
    return os.environ["WEBUI_URL"] if request.param == "live" else webui(request.param).url


def options_at(url):
    return clients_for(with_environment(Settings(url=url)))[0].call("/sdapi/v1/options")


def test_a_face_is_repainted_and_the_server_is_left_as_found(job, url, models):
    before = options_at(url)
    assert job.add("a.png", collins()).run("--url", url, *QUICK) == 0, job.text
    assert [(face["method"], face["status"]) for face in job.faces()] == [("inpaint", "ok")]
    painted = job.output("a.png")
    assert job.run("--seed", 1) == 0
    assert changed(painted, job.output("a.png"))[90:150, 100:160].mean() > 0.9
    assert not changed(painted, collins())[215:].any()
    assert nearest(models, painted, collins()) > 0.5
    assert options_at(url) == before


def test_it_works_without_controlnet(job, url):
    assert job.add("a.png", collins()).run("--url", url, *QUICK, "--no-controlnet") == 0, job.text
    assert not np.array_equal(job.output("a.png"), collins())


@pytest.mark.parametrize("flag", ["--checkpoint", "--refiner", "--sampler"])
def test_an_unknown_name_stops_the_run_and_lists_the_known_ones(job, url, flag):
    assert job.add("a.png", collins()).run("--url", url, *QUICK, flag, "no-such-thing") == 2
    assert "no-such-thing" in job.text
    assert ("Euler" if flag == "--sampler" else options_at(url)["sd_model_checkpoint"].split(" [")[0]) in job.text
    assert not job.out.exists()
    assert not job.work.exists()


def test_doctor_passes(job, url):
    assert job.cli("doctor", "--url", url) == 0, job.text
    assert "openpose" in job.text.lower()
