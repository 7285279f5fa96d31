"""Where real servers behave otherwise than their API suggests."""

import json

import pytest

from tests.fakes.painting import pixels
from tests.fakes.webui import REFORGE_SAMPLER
from tests.pictures import collins
from webui_anon import ConfigError, Settings
from webui_anon.methods.inpaint.checkpoints import family_of, same_checkpoint
from webui_anon.methods.inpaint.client import clients_for
from webui_anon.methods.inpaint.payload import load_recipe
from webui_anon.methods.inpaint.preflight import preflight

REFINER = ("--refiner", "RealisticVisionV60B1")


def run(job, server, *arguments):
    return job.add("a.png", collins()).run("--url", server.url, "--size", 256, "--seed", 1, *arguments)


def planned(server, **given):
    settings = Settings(url=server.url, **given)
    return preflight(clients_for(settings)[0], load_recipe(settings), settings.model_family).recipe


def with_units(folder, *units):
    (folder / "p.json").write_text(json.dumps({"alwayson_scripts": {"controlnet": {"args": units}}}))
    return str(folder / "p.json")


def test_controlnets_unlisted_options_neither_store_a_face_nor_hide_the_map(job, webui):
    server = webui()
    server.set_option("control_net_detectmap_autosaving", True)
    server.set_option("control_net_no_detectmap", True)
    before, payload = dict(server.options), with_units(job.root, {"model": "openpose"}, {"module": "reference_only"})
    asked = "override_settings.control_net_no_detectmap=false"
    assert run(job, server, "--payload", payload, "--set", asked) == 0, job.text
    assert (server.stored_uploads, server.options) == (0, before)


@pytest.mark.parametrize(("controlnet", "sent"), [(True, 2), (False, 0), ("half loaded", 0)])
def test_they_are_overridden_just_where_the_extension_knows_them(webui, controlnet, sent):
    overrides = planned(webui(controlnet=controlnet), controlnet=False).fields.get("override_settings", {})
    assert list(overrides.values()) == [False] * sent


@pytest.mark.parametrize(
    ("flavour", "share"), [("1.8", 0.4), ("1.10", 0.4), ("forge", 0.4), ("reforge", 0.4), ("neo", 0.4), ("neo", 0)]
)
def test_the_refiner_switch_is_a_share_of_the_steps_on_every_server(job, webui, flavour, share):
    server = webui(flavour)
    before = dict(server.options)
    assert run(job, server, *REFINER, "--refiner-switch-at", share) == 0, job.text
    assert server.switched_at == pytest.approx(share, abs=0.001)
    assert server.options == before
    stops = server.controlled_share < 1
    assert stops == server.forge == ("ControlNet stops" in job.text)
    recorded = json.loads(next((job.work / "runs").iterdir()).read_text())["payload"]["controlnet_stops_at"]
    assert recorded == (share if stops else None)
    assert json.loads((job.work / "requests.jsonl").read_text())["controlnet_stops_at"] == recorded


@pytest.mark.parametrize("cause", ["sd_checkpoints_limit", ".yaml"])
def test_a1111_is_known_to_drop_controlnet_before_any_request(webui, cause):
    server = webui()
    assert not planned(server, payload="thesis").notes
    if cause == ".yaml":
        server.own_configs.add("RealisticVisionV60B1")
    else:
        server.set_option(cause, 2)
    recipe = planned(server, payload="thesis")
    assert (recipe.controlnet_stops_at, server.requests) == (0.4, [])
    assert cause in recipe.notes[0]
    assert planned(server, payload="thesis", controlnet=False).controlnet_stops_at is None


def test_a_refiner_that_is_the_checkpoint_is_left_out(job, webui):
    assert run(job, webui(), "--refiner", "aaa-default") == 0
    assert "The refiner is the checkpoint itself" in job.text


def test_a_bracket_in_a_checkpoints_name_is_no_hash(job, webui):
    assert run(job, webui(), "--checkpoint", "photo [v2]") == 0, job.text
    assert not same_checkpoint("photo [v2].safetensors", "photo [v3].safetensors")
    assert same_checkpoint("a/photo [v2].safetensors", "photo [v2].safetensors [76cdfc13ae]")


def test_a_server_that_cannot_paint_is_refused_before_any_work(job, webui):
    unloaded = webui()
    unloaded.set_option("sd_model_checkpoint", None)
    for server, advice in ((unloaded, "no checkpoint loaded"), (webui(controlnet="half loaded"), "did not load")):
        assert run(job, server) == job.cli("doctor", "--url", server.url) == 2
        assert advice in job.text
        assert not server.requests
    assert planned(unloaded, checkpoint="sd15-shape").units


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("flux1-dev", "flux"),
        ("sd3.5_large", "sd3"),
        ("realvisxlV50_v50Bakedvae", "sdxl"),
        ("juggernautXL_v9", "sdxl"),
        ("sd_xl_base_1.0", "sdxl"),
        ("v2-1_768-ema-pruned", "sd2"),
        ("RealisticVisionV60B1", None),
        ("pixlr_axle_v3 [0123456789]", None),
    ],
)
def test_a_family_is_told_from_the_name(name, family):
    assert family_of(f"{name}.safetensors") == family


def test_a_union_model_serves_sdxl_and_nothing_serves_flux(webui):
    server = webui()
    server.pose_models += ["controlnet-union-sdxl-1.0 [15e6ad5d]"]
    (unit,) = planned(server, checkpoint="realvisxlV50_v50Bakedvae").units
    assert (unit.model, unit.union_control_type, unit.is_drawn) == (server.pose_models[1], "OpenPose", True)
    with pytest.raises(ConfigError, match=r"for flux.*--pose-model"):
        planned(server, checkpoint="flux1-dev")


@pytest.mark.parametrize("way", ["flag", "payload"])
def test_a_pose_model_of_any_name_gets_the_pose_map_and_never_the_upload(job, webui, way):
    server = webui()
    server.pose_models += ["my_skeleton_v2 [0a1b2c3d]", "my_skeleton [1a1b2c3d]"]
    named = ["--payload", with_units(job.root, {"module": "none", "model": "my_skeleton"})]
    assert run(job, server, *(["--pose-model", "my_skeleton"] if way == "flag" else named)) == 0, job.text
    (unit,) = server.requests[0]["alwayson_scripts"]["controlnet"]["args"]
    assert unit["model"] == "my_skeleton [1a1b2c3d]"
    assert (pixels(unit["image"]) == 0).mean() > 0.8


def test_a_named_pose_model_is_never_swapped_for_another(tmp_path, webui):
    server = webui()
    server.pose_models += ["control_v11f1e_sd15_tile [a371b31b]"]
    with pytest.raises(ConfigError, match="no pose model 'other_openpose'"):
        planned(server, pose_model="other_openpose")
    with pytest.raises(ConfigError, match="not both"):
        planned(server, pose_model="openpose", controlnet=False)
    assert not planned(server, payload=with_units(tmp_path, {"module": "none", "model": "tile"})).units[0].is_pose


def test_forges_error_text_is_shown(job, webui):
    server = webui("forge")
    server.always = 500
    assert run(job, server) == 3
    assert "something broke" in job.text


def test_forge_neo_is_held_to_its_control_pictures(job, webui):
    server = webui("neo")
    server.always = "controlnet_fails"
    assert run(job, server) == 3
    assert "ControlNet did not run" in job.text


def test_reforge_gets_its_own_mode_names_and_may_report_no_schedule(job, webui):
    server = webui("reforge")
    assert run(job, server, "--sampler", f"{REFORGE_SAMPLER} Karras") == 0, job.text
    assert server.control_mode == "Prefer ControlNet"


def test_stable_diffusion_cpp_takes_a_preset_without_controlnet(job, webui):
    server = webui("sdcpp", controlnet=False)
    assert run(job, server, "--payload", "fast", "--no-controlnet") == 0, job.text
    assert (server.requests[0]["sampler_name"], server.requests[0]["scheduler"]) == ("dpm++2m", "karras")
    assert "scheduler" not in planned(server, controlnet=False, sampler="Euler").fields
