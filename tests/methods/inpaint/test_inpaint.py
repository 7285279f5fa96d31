"""What is uploaded, and what happens when the server misbehaves."""

import json
import ssl
import time

import numpy as np
import pytest
import trustme

from tests import assets
from tests.fakes.painting import pixels
from tests.pictures import SAME_PERSON, changed, collins, hopper, meshed, nearest, pair, read, save
from webui_anon import Settings, anonymize
from webui_anon.core.landmarks import Part
from webui_anon.methods.inpaint import client, servers
from webui_anon.methods.inpaint import webui as webui_module


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(webui_module, "_RETRY_PAUSE_S", 0.01)


def run(job, server, *arguments):
    return job.run("--url", server.url, "--size", 256, "--seed", 1, *arguments)


@pytest.fixture(scope="module")
def cpu_result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpu")
    save(folder / "a.png", collins())
    return read(anonymize(folder / "a.png", folder / "out", Settings(seed=1, models=assets.MODELS)).output / "a.png")


def unit_of(request):
    return request["alwayson_scripts"]["controlnet"]["args"][0]


def test_no_upload_holds_a_recognizable_face(job, webui, models):
    server = webui()
    assert job.add("a.png", pair()).run("--url", server.url, "--padding", 300, "--seed", 1) == 0
    assert len(server.requests) == 2
    for request in server.requests:
        upload = pixels(request["init_images"][0])
        assert len(meshed(models, upload)) >= 2  # the neighbour is in the crop
        assert nearest(models, upload, pair()) > SAME_PERSON


def test_init_original_uploads_that_face_and_not_its_neighbour(job, webui, models):
    server = webui()
    job.add("a.png", pair())
    assert job.run("--url", server.url, "--padding", 300, "--init", "original", "--seed", 1, "--attempts", 1) == 3
    assert len(server.requests) == 2
    for request in server.requests:
        upload = pixels(request["init_images"][0])
        assert sorted(nearest(models, upload, each) < 0.35 for each in (collins(), hopper())) == [False, True]
    assert "Real faces were uploaded" in job.text


def test_no_payload_can_upload_a_real_face(job, webui, models):
    server = webui()
    (job.root / "p.json").write_text('{"init": "original", "inpainting_fill": 1, "save_images": true}')
    job.add("a.png", collins()).run("--url", server.url, "--payload", "p.json", "--seed", 1)
    assert nearest(models, pixels(server.requests[0]["init_images"][0]), collins()) > SAME_PERSON
    assert server.requests[0]["save_images"] is False


@pytest.mark.parametrize("turn", range(4))
def test_the_upload_is_upright_with_its_mask_and_pose_map_on_the_face(job, webui, models, turn):
    server = webui()
    assert run(job.add("a.png", np.rot90(collins(), turn)), server, "--size", "384x512", "--padding", 20) == 0
    (request,) = server.requests
    upload, mask, pose = (
        pixels(text) for text in (*request["init_images"], request["mask"], unit_of(request)["image"])
    )
    assert upload.shape == pose.shape == (512, 384, 3)
    assert set(np.unique(mask)) == {0, 255}
    mesh = meshed(models, upload)[0].landmarks
    assert abs(mesh.pose.roll) < 6
    assert mask[mesh.skin[:, 1].astype(int), mesh.skin[:, 0].astype(int)].all()
    dots = np.argwhere((pose == 255).all(2))[:, ::-1]
    assert max(np.linalg.norm(dots - point[:2], axis=1).min() for point in mesh[Part.SIXTY_EIGHT][17:]) < 8


def test_flags_reach_the_request(job, webui):
    server = webui()
    flags = ["--prompt", "a [b]", "--negative-prompt", "c", "--denoise", 0.5, "--steps", 7, "--cfg", 2.5]
    flags += ["--sampler", "euler a", "--checkpoint", "sd15-shape", "--refiner", "RealisticVisionV20"]
    assert run(job.add("a.png", collins()), server, *flags, "--refiner-switch-at", 0.6, "--set", "eta=0.3") == 0
    expected = {"prompt": "a [b]", "negative_prompt": "c", "denoising_strength": 0.5, "steps": 7, "cfg_scale": 2.5}
    expected |= {"sampler_name": "Euler a", "width": 256, "height": 256, "refiner_switch_at": 0.6, "eta": 0.3}
    assert {key: server.requests[0][key] for key in expected} == expected
    assert server.requests[0]["override_settings"]["sd_model_checkpoint"] == "sd15-shape.safetensors"
    assert server.requests[0]["refiner_checkpoint"] == "RealisticVisionV20.safetensors"


def test_padding_sets_the_context_and_mask_blur_the_edge(job, webui):
    server = webui()
    job.add("a.png", collins())
    touched = []
    for flags in (["--padding", 0], ["--padding", 60], ["--padding-coefficient", 1], ["--mask-blur", 10]):
        assert run(job, server, *flags) == 0
        touched.append(changed(collins(), job.output("a.png")).sum())
    shares = [pixels(request["mask"]).mean() / 255 for request in server.requests]
    assert shares[0] > 2.5 * shares[1] > 4 * shares[2]
    assert touched[3] > 1.2 * touched[0]


def test_seeds_differ_by_face_attempt_and_payload_and_repeat(job, webui):
    server = webui()
    job.add("a.png", pair())
    server.faults.append("unchanged")
    run(job, server)
    first = {request["seed"] for request in server.requests}
    (job.out / "a.png").unlink()
    run(job, server)
    run(job, server, "--set", "payload.seed=2")
    again, other = ({request["seed"] for request in part} for part in (server.requests[3:5], server.requests[5:]))
    assert len(first) == 3
    assert again < first
    assert not other & first


def test_thesis_payload_runs_controlnet_and_both_checkpoints(job, webui):
    for flavour, sampler in (("1.8", "DPM++ SDE Karras"), ("1.10", "DPM++ SDE"), ("forge", "DPM++ SDE")):
        server = webui(flavour)
        (job.out / "a.png").unlink(missing_ok=True)
        assert run(job.add("a.png", collins()), server, "--payload", "thesis.json") == 0, job.text
        (request,) = server.requests
        assert request["sampler_name"] == sampler
        assert request["override_settings"]["sd_model_checkpoint"] == "RealisticVisionV20.safetensors"
        assert unit_of(request)["module"] == ("None" if flavour == "forge" else "none")
        assert unit_of(request)["model"] == server.pose_models[0]


@pytest.mark.parametrize(
    ("fault", "requests", "reason"),
    [
        ("interrupt_midway", 3, "interrupted"),
        ("skip_midway", 3, "skipped"),
        ("interrupt_at_start", 3, "interrupted"),
        ("interrupt_loading", 3, "interrupted"),
        ("unchanged", 3, "unchanged"),
        ("nan", 3, "black"),
        ("hang_up", 3, "unreachable"),
        (503, 3, "503"),
        (500, 1, "something broke"),
        ("whole_picture", 1, "outside the mask"),
        ("inverted", 1, "inverted"),
        ("other_size", 1, "size"),
        ("other_checkpoint", 1, "checkpoint"),
        ("other_sampler", 1, "sampler"),
        ("other_schedule", 1, "schedule"),
        ("no_refiner", 1, "refiner"),
        ("controlnet_fails", 1, "ControlNet did not run"),
        ("stale_map", 1, "ControlNet did not run"),
        ("unit_ignored", 1, "ignored a ControlNet unit"),
        ("not_json", 1, "not JSON"),
        ("wrong_shape", 1, "malformed"),
    ],
)
def test_a_bad_result_takes_the_fallback_after_only_worthwhile_retries(job, webui, cpu_result, fault, requests, reason):
    server = webui()
    server.always = fault
    assert run(job.add("a.png", collins()), server, "--payload", "thesis.json") == 3
    (face,) = job.faces()
    assert (face["method"], face["status"], len(server.requests)) == ("surrogate", "fallback", requests)
    assert reason in face["reason"]
    assert reason in job.text
    assert np.array_equal(job.output("a.png"), cpu_result)


@pytest.mark.parametrize("fault", ["interrupt_midway", "hang_up", 502])
def test_a_passing_fault_is_retried_to_success(job, webui, fault):
    server = webui()
    server.faults.append(fault)
    assert run(job.add("a.png", collins()), server) == 0
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "option",
    [{"samples_format": "jpeg"}, {"samples_format": "webp"}, {"return_mask": True}, {"overlay_inpaint": False}],
)
def test_server_options_that_change_replies_do_no_harm(job, webui, option):
    server = webui()
    server.set_option(*option.popitem())
    assert job.add("a.png", collins()).run("--url", server.url, "--payload", "fast") == 0, job.text
    server.always = "unchanged"
    assert job.run("--url", server.url, "--payload", "fast", "--init", "original") == 3


def test_uploads_are_not_stored_and_overrides_do_not_stick(job, webui):
    server = webui()
    server.set_option("save_init_img", True)
    before = dict(server.options)
    assert run(job.add("a.png", collins()), server) == 0
    assert ("POST", "/sdapi/v1/options") not in server.calls
    assert run(job, server, "--set", "override_settings.CLIP_stop_at_last_layers=2") == 0
    assert server.requests[1]["override_settings"]["CLIP_stop_at_last_layers"] == 2
    assert (server.stored_uploads, server.options) == (0, before)


def test_one_job_at_a_time(job, webui):
    server = webui()
    server.job_s = 0.05
    assert run(job.add("a.png", pair()).add("b.png", pair()), server) == 0
    assert (len(server.requests), server.most_waiting) == (4, 1)


@pytest.mark.parametrize("fallback", ["surrogate", "cover", "blur", "pixelate"])
def test_an_unreachable_server_gives_the_named_fallback(job, dead_url, fallback):
    assert job.add("a.png", collins()).run("--url", dead_url, "--fallback", fallback, "--seed", 1) == 3
    assert "is down" in job.text
    result = job.output("a.png")
    job.run("--method", fallback, "--seed", 1)
    assert np.array_equal(result, job.output("a.png"))


def test_fallback_none_fails_the_file_and_that_outranks_fallbacks(job, dead_url):
    assert job.add("a.png", collins()).run("--url", dead_url, "--fallback", "none") == 1
    assert job.written() == []
    assert [face["status"] for face in job.faces()] == ["failed"]
    (job.input / "b.jpg").write_text("not a picture")
    assert job.run("--url", dead_url) == 1
    assert job.written() == ["a.png"]


@pytest.mark.parametrize(("fault", "flags"), [("stall", ["--timeout", 0.4]), ("freeze", [])])
def test_a_server_that_stops_answering_is_waited_for_once(job, webui, monkeypatch, fault, flags):
    monkeypatch.setattr(client, "_HEARTBEAT_S", 0.2)
    server = webui()
    server.always = fault
    assert run(job.add("a.png", pair()).add("b.png", pair()), server, *flags) == 3
    assert len(server.requests) == 1
    assert [face["status"] for face in job.faces()] == ["fallback"] * 4


def test_a_server_that_comes_back_is_used_again(job, webui, monkeypatch):
    monkeypatch.setattr(servers, "_LONGEST_PAUSE_S", 0)
    server = webui()
    server.faults.append("stall")
    original = server._queued

    def queued(body):  # the stalled job must not hold the queue
        if server.faults:
            server.faults.clear()
            time.sleep(1)
        return original(body)

    server._queued = queued
    job.add("a.png", np.hstack([pair(), pair()]))
    assert run(job, server, "--timeout", 0.5) == 3
    assert job.faces() and {face["status"] for face in job.faces()} == {"ok", "fallback"}


@pytest.mark.parametrize(
    ("options", "advice"),
    [({"auth": "lab:pw"}, "WEBUI_AUTH"), ({"api": False}, "--api"), ({"controlnet": False}, "--no-controlnet")],
)
def test_a_wrongly_set_up_server_is_exit_2_with_the_fix(job, webui, options, advice):
    server = webui(**options)
    assert run(job.add("a.png", collins()), server) == 2
    assert advice in job.text
    assert not job.out.exists()
    assert job.cli("doctor", "--url", server.url) == 2
    assert advice in job.text


def test_the_pose_model_follows_the_checkpoints_family(job, webui):
    server = webui()
    assert run(job.add("a.png", collins()), server, "--checkpoint", "juggernautXL_v9") == 2
    assert "--no-controlnet" in job.text
    assert "control_v11p_sd15_openpose" in job.text
    server.pose_models.insert(0, "OpenPoseXL2 [f4251cb4]")
    assert run(job, server, "--checkpoint", "juggernautXL_v9") == 0
    assert run(job, server) == 0
    assert [unit_of(request)["model"] for request in server.requests] == server.pose_models


@pytest.mark.parametrize("way", ["url", "flag", "environment"])
def test_https_prefix_and_credentials_which_are_never_shown_or_stored(job, webui, monkeypatch, way):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(job.root / "ca.pem")
    server = webui(auth="lab:hünqzx@2", prefix="/gpu1", tls=tls)
    url = server.url.replace("//", "//lab:h%C3%BCnqzx%402@") if way == "url" else server.url
    flags = ["--url", url + "/", "--size", 256, "--debug", *(["--auth", server.auth] if way == "flag" else [])]
    if way == "environment":
        monkeypatch.setenv("WEBUI_AUTH", server.auth)
    assert job.add("a.png", collins()).run(*flags, "--ca-bundle", "ca.pem") == 0, job.text
    stored = b"".join(path.read_bytes() for path in job.work.rglob("*") if path.is_file())
    assert b"nqzx" not in stored + job.text.encode()


def test_an_untrusted_certificate_gets_no_upload(job, webui):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    server = webui(tls=tls)
    assert run(job.add("a.png", collins()), server) == 2
    assert "--ca-bundle" in job.text
    assert not server.calls


def test_the_environment_names_the_server_but_never_chooses_it(job, webui, monkeypatch):
    server, proxy = webui(), webui()
    monkeypatch.setenv("WEBUI_URL", server.url)
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    assert job.add("a.png", collins()).run() == 0
    assert not server.calls
    job.input.rename(job.root / "input")
    assert job.cli("run", "--payload", "base.json") == 0
    assert (job.root / "output" / "a.png").exists()
    assert (len(server.requests), proxy.calls) == (1, [])


def test_a_dry_run_writes_requests_and_touches_nothing_else(job, webui, models):
    server = webui()
    job.add("sub/a.png", pair()).run()
    before = job.manifest(), job.output("sub/a.png")
    assert run(job, server, "--dry-run", "--size", 512) == 0
    written = sorted((job.work / "dry-run" / "requests").rglob("*.json"))
    assert (len(written), server.calls) == (2, [])
    assert nearest(models, pixels(json.loads(written[0].read_text())["init_images"][0]), pair()) > SAME_PERSON
    assert job.manifest() == before[0]
    assert np.array_equal(job.output("sub/a.png"), before[1])
