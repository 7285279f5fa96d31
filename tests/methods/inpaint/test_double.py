"""The fake WebUI against replies recorded from real servers."""

import base64
import io
import json
import re

import numpy as np
import pytest
import requests
from PIL import Image, ImageDraw

from tests.fakes import painting
from webui_anon.methods.inpaint.pose_map import draw_openpose

SERVERS = {
    "api_not_enabled": {"api": False},
    "auth_missing": {"auth": "lab:secret"},
    "auth_wrong": {"auth": "lab:secret"},
    "nan_check_disabled": {"nan_check": False},
    "v1.8.0_controlnet_not_installed": {"controlnet": False},
}
FAULTS = {
    "interrupted_before_first_step": "interrupt_at_start",
    "interrupted_before_sampling": "interrupt_loading",
    "interrupted_midway": "interrupt_midway",
    "skipped_midway": "skip_midway",
    "controlnet_stale_map": "stale_map",
}


def recorded(shared, name):
    return json.loads((shared / "webui" / "recorded" / f"{name}.json").read_text())


def with_pictures(value, black):
    """Recordings name each picture's mode and size; put one there."""
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        filled = {key: with_pictures(each, black) for key, each in pairs}
        return filled if isinstance(value, dict) else list(filled.values())
    if found := re.fullmatch(r"<base64 \w+ (\w+) (\d+)x(\d+)>", str(value)):
        picture = Image.new(found[1], (int(found[2]), int(found[3])))
        if not black:
            ImageDraw.Draw(picture).ellipse((20, 20, 50, 50), "white")
        return painting.encode(np.asarray(picture))
    return value


def test_every_recorded_img2img_reply_is_reproduced(shared, webui):
    names = sorted(path.stem.removeprefix("img2img_") for path in (shared / "webui" / "recorded").glob("img2img_*"))
    assert len(names) > 50
    for name in names:
        case = recorded(shared, f"img2img_{name}")
        server = webui("1.8" if name.startswith("v1.8") else "1.10", **SERVERS.get(name, {}))
        server.always = FAULTS.get(name)
        url = f"{server.url}/sdapi/v1/img2img"
        if name == "override_leak_2_next_request":
            first = recorded(shared, "img2img_override_leak_1_sets")["request"]["json"]
            requests.post(url, json=with_pictures(first, False))
        sent = with_pictures(case["request"]["json"], "black_mask" in name)
        reply = requests.post(url, json=sent, auth=("lab", "wrong") if name == "auth_wrong" else None)
        got, real = reply.json(), case["response"]["body"]
        assert reply.status_code == case["response"]["status"], name
        assert got.keys() == real.keys(), name
        if reply.status_code != 200:
            assert got.get("error") == real.get("error"), name
            assert "www-authenticate" not in reply.headers
            continue
        assert len(got["images"]) == len(real["images"] or []), name
        if got["images"] and name not in ("exif_rotated_init", "save_images_grid", "odd_size"):
            assert "{}x{}>".format(*painting.decode(got["images"][0]).size) in real["images"][0], name
        assert sent.keys() - got["parameters"].keys() == sent.keys() - real["parameters"].keys(), name
        info, real_info = json.loads(got["info"]), json.loads(real["info"])
        assert info["extra_generation_params"].keys() == real_info["extra_generation_params"].keys(), name
        for key in ("sampler_name", "index_of_first_image", "sd_model_name"):
            assert info[key] == real_info[key] or "interrupted" in name, (name, key)


@pytest.mark.parametrize(
    "name", ["get_sd_models", "get_samplers", "get_schedulers", "get_options", "get_controlnet_model_list"]
)
def test_lists_have_the_recorded_shape(shared, webui, name):
    case = recorded(shared, name)
    got, real = requests.get(webui().url + case["request"]["path"]).json(), case["response"]["body"]
    got, real = (got[0], real[0]) if isinstance(real, list) else (got, real)
    assert got.keys() <= real.keys()


def test_only_masked_regions_match(shared):
    for case in recorded(shared, "geometry_cases")["cases"]:
        mask = Image.new("L", case["image_size"])
        ImageDraw.Draw(mask).ellipse(case["mask_ellipse_box"], 255)
        soft = painting.blurred(np.asarray(mask), case["mask_blur"])
        region = painting.only_masked_region(soft, case["padding"], case["width"], case["height"])
        assert list(region) == case["crop_region"]


def test_soft_edge_matches(shared):
    edge = np.repeat([[0] * 60 + [255] * 60], 60, 0).astype(np.uint8)
    for sigma, profile in recorded(shared, "mask_blur_profile")["profile"].items():
        soft = painting.blurred(edge, int(sigma))[30]
        assert max(abs(int(soft[60 + int(offset)]) - weight) for offset, weight in profile.items()) <= 1


def test_our_pose_map_is_the_servers_pixel_for_pixel(shared):
    case = recorded(shared, "post_controlnet_render_openpose_json")
    real = np.asarray(Image.open(io.BytesIO(base64.b64decode("".join(case["png_base64"])))))
    joints = {"nose": (32, 32), "right eye": (20, 20), "left eye": (44, 20), "right ear": (8, 26), "left ear": (56, 26)}
    drawn = draw_openpose({name: np.array(at, float) for name, at in joints.items()}, np.array([[32, 52]]), (64, 64))
    assert np.array_equal(drawn, real)
