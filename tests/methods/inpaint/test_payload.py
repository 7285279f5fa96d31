import json
import math

import pytest

from webui_anon import ConfigError, Settings
from webui_anon.methods.inpaint.payload import PRESETS, load_recipe
from webui_anon.settings.load import load_settings

PASTED = {
    "alwayson_scripts": {
        "API payload": {"args": []},
        "ControlNet": {
            "args": [
                {
                    "enabled": True,
                    "is_ui": True,
                    "module": "openpose_full",
                    "control_mode": 2,
                    "resize_mode": 1,
                    "model": "control_v11p_sd15_openpose [cab727d4]",
                    "image": {"image": "base64image placeholder", "mask": "base64image placeholder"},
                },
                {"enabled": False, "module": "none", "model": "None", "image": None},
            ]
        },
        "Seed": {"args": [-1, False, -1, 0, 0, 0]},
    },
    "init_images": ["base64image placeholder"],
    "mask": "base64image placeholder",
    "seed_enable_extras": True,
    "batch_size": 4,
    "save_images": True,
    "inpaint_full_res": 0,
    "inpainting_mask_invert": 1,
    "seed": -1.0,
    "prompt": "a face",
    "steps": 20,
    "s_tmax": None,
    "script_name": None,
    "refiner_checkpoint": "",
    "refiner_switch_at": 0.8,
    "override_settings_restore_afterwards": False,
    "distilled_cfg_scale": 3.5,
}


def recipe_of(tmp_path, content, **flags):
    path = tmp_path / "p.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return load_recipe(Settings(payload=path, **flags))


def test_a_pasted_payload_works_less_its_page_parts_which_are_reported(tmp_path):
    recipe = recipe_of(tmp_path, PASTED)
    assert "placeholder" not in repr(recipe.fields) + repr(recipe.units)
    assert [(unit.is_pose, unit.control_mode) for unit in recipe.units] == [(True, "ControlNet is more important")]
    forced = {"batch_size": 1, "save_images": False, "inpainting_mask_invert": 0, "distilled_cfg_scale": 3.5}
    assert {key: recipe.fields[key] for key in forced} == forced
    assert recipe.fields["override_settings_restore_afterwards"]
    assert "refiner_switch_at" not in recipe.fields
    for part in ("API payload", "Seed", "init_images", "seed_enable_extras", "save_images=false", "whole picture"):
        assert part in " ".join(recipe.notes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_editors_encodings_and_line_ends_give_the_same_recipe(tmp_path, encoding):
    content = '{\r\n"prompt": "bébé"\r\n}\r\n'.encode(encoding)
    assert recipe_of(tmp_path, content) == recipe_of(tmp_path, {"prompt": "bébé"})


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b'{\n"steps": 3,\n}', "line [23]"),
        ('{"prompt": "bébé"}'.encode("cp1252"), "UTF-8"),
        (b"[]", "one JSON object"),
        (b'{"steps": 3, "steps": 4}', "twice"),
        ({"denoising_strenght": 0.5}, "denoising_strength"),
        ({"denoise": 0.5}, "denoising_strength"),
        ({"always_on_scripts": {}}, "alwayson_scripts"),
        ({"steps": "many"}, "steps"),
        ({"denoising_strength": 0}, "denoising_strength"),
        ({"width": 70}, "multiple of 8"),
        ({"refiner_checkpoint": "x", "refiner_switch_at": 1}, "refiner_switch_at"),
        ({"alwayson_scripts": {"controlnet": []}}, "ControlNet"),
    ],
)
def test_a_faulty_payload_names_the_file_or_part_and_the_cause(tmp_path, content, named):
    with pytest.raises(ConfigError, match=named):
        recipe_of(tmp_path, content)


def test_a_file_outranks_the_preset_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_recipe(Settings(payload="base.json")).fields["steps"] == 30
    (tmp_path / "base.json").write_text('{"steps": 9}')
    assert load_recipe(Settings(payload="base.json")).fields["steps"] == 9
    with pytest.raises(ConfigError, match=r"infant\.json"):
        load_recipe(Settings(payload="missing.json"))


@pytest.mark.parametrize("name", sorted(path.name for path in PRESETS.glob("*.json")))
def test_presets_load_without_a_note_and_hold_the_pose(name):
    recipe = load_recipe(Settings(payload=name))
    assert recipe.notes == ()
    assert [unit.is_pose for unit in recipe.units] == [True]
    assert ("override_settings" in recipe.fields) == (name == "thesis.json")


def test_fast_needs_a_tenth_of_the_thesis_work():
    def work(name):
        fields = load_recipe(Settings(payload=name)).fields
        steps = math.floor(fields["denoising_strength"] * fields["steps"]) + 1
        return (2 * steps - 1 if "SDE" in fields["sampler_name"] else steps) * fields["width"] * fields["height"]

    assert work("thesis.json") == 43 * 896**2
    assert work("thesis.json") >= 10 * work("fast.json")


def test_controlnet_can_be_switched_on_and_off(tmp_path):
    assert [unit.is_pose for unit in recipe_of(tmp_path, {}, controlnet=True).units] == [True]
    assert recipe_of(tmp_path, PASTED, controlnet=False).units == ()


def test_set_reaches_settings_and_nested_payload_keys():
    assignments = ["no-face=copy", "cfg_scale=3", "prompt=1", "alwayson_scripts.controlnet.args.0.weight=0.5"]
    settings = load_settings({"payload": "base.json", "steps": None}, assignments)
    recipe = load_recipe(settings)
    assert settings.no_face == "copy"
    assert (recipe.fields["cfg_scale"], recipe.fields["prompt"], recipe.units[0].weight) == (3, "1", 0.5)


@pytest.mark.parametrize(
    ("flags", "assignments", "named"),
    [
        ({}, ["metod=blur"], "'method'"),
        ({}, ["method"], "key=value"),
        ({}, ["method=smudge"], "pixelate"),
        ({"prompt": "x"}, [], "--payload"),
        ({"method": "blur", "payload": "base.json"}, [], "leave out --method"),
        ({"payload": "base.json", "padding": 1, "padding_coefficient": 1}, [], "not both"),
        ({"url": "ftp://host"}, [], "address"),
        ({"url": "http://user:pa/ss@host"}, [], "WEBUI_AUTH"),
    ],
)
def test_bad_settings_say_what_is_wrong(flags, assignments, named):
    with pytest.raises(ConfigError, match=named):
        load_settings(flags, assignments)
