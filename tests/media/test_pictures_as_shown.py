"""A picture looks as its input did, and nothing that identifies rides along in it."""

import io
import struct

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, PngImagePlugin

from tests.media.rewriting import rewritten
from tests.pictures import SAME_PERSON, collins, hopper, meshed, nearest, save
from webui_anon import MediaError, Part
from webui_anon.core.geometry import bounds, fill_polygon, hull_of
from webui_anon.media.files import open_clip
from webui_anon.media.icc import without_text
from webui_anon.synthesis.mouth import draw_mouth

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SMALL = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)


def on(level, path):
    with Image.open(path) as picture:
        return np.asarray(Image.alpha_composite(Image.new("RGBA", picture.size, (level,) * 3), picture).convert("RGB"))


@pytest.mark.parametrize("ink", [0, 255, "the face itself"])
def test_a_face_that_transparency_draws_is_gone_on_any_background(job, models, ink):
    grey = cv2.cvtColor(collins(), cv2.COLOR_RGB2GRAY)
    colours = collins() if isinstance(ink, str) else np.full_like(collins(), ink)
    drawn = np.dstack([colours, 255 - grey if ink == 0 else grey])
    job.add("a.png", np.hstack([np.dstack([hopper(), np.full_like(grey, 255)]), drawn]))
    assert job.run("--seed", 1) == 0
    with Image.open(job.out / "a.png") as result:
        views = on(0, job.out / "a.png"), on(255, job.out / "a.png"), np.asarray(result.getchannel("A").convert("RGB"))
    assert min(nearest(models, view, collins()) for view in views) > SAME_PERSON
    assert job.cli("verify", job.out) == 0


def test_a_ramp_or_an_edge_in_transparency_stays(job):
    alpha = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    job.add("ramp.png", np.dstack([collins(), alpha])).add(
        "edge.png", np.dstack([collins(), (alpha > 128) * np.uint8(255)])
    )
    assert job.run("--method", "cover") == 0
    for name in job.written():
        with Image.open(job.input / name) as before, Image.open(job.out / name) as after:
            assert np.array_equal(before.getchannel("A"), after.getchannel("A"))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.heic", "a.avif"])
def test_a_colour_profile_keeps_its_colours_and_loses_its_text(tmp_path, name):
    owner = "Jane Doe".encode("utf-16-be")
    swapped = PROFILE.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    named = swapped.replace("built-in".encode("utf-16-be"), owner)
    assert owner in named
    save(tmp_path / name, SMALL, icc_profile=named[:48] + b"DOE1DOE2" + named[56:])
    with Image.open(rewritten(tmp_path / name)[1]) as result:
        profile = result.info["icc_profile"]
    assert (owner in profile, b"DOE" in profile) == (False, False)
    source, plain = Image.fromarray(SMALL), ImageCms.createProfile("sRGB")
    before, after = (
        np.asarray(ImageCms.profileToProfile(source, io.BytesIO(each), plain)) for each in (named, profile)
    )
    assert np.array_equal(before, after)
    assert not np.array_equal(before, SMALL)


@given(st.integers(0, len(PROFILE)), st.binary(max_size=8))
def test_a_damaged_profile_is_cleaned_or_dropped(at, junk):
    cleaned = without_text(PROFILE[:at] + junk + PROFILE[at + len(junk) :])
    assert cleaned is None or (b"c\0o\0p\0y" not in cleaned and without_text(cleaned) == cleaned)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp"])
def test_gamma_and_dots_per_inch_survive(tmp_path, name):
    tags = PngImagePlugin.PngInfo()
    tags.add(b"gAMA", struct.pack(">I", 100_000))
    save(tmp_path / name, SMALL, dpi=(300, 300), pnginfo=tags)
    with Image.open(rewritten(tmp_path / name)[1]) as result:
        assert result.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert result.info.get("gamma") == (1 if name == "a.png" else None)


def test_a_heic_keeps_its_depth_and_its_transfer_curve(tmp_path):
    ramp = np.tile(np.linspace(0, 65535, 1024).astype(np.uint16)[:, None], (16, 1, 3))
    colours = {"color_primaries": 9, "transfer_characteristics": 16, "matrix_coefficients": 9}
    pillow_heif.from_bytes("RGB;16", (1024, 16), ramp.tobytes()).save(tmp_path / "a.heic", quality=95, **colours)
    result = pillow_heif.open_heif(rewritten(tmp_path / "a.heic")[1], convert_hdr_to_8bit=False)
    assert colours.items() <= result.info["nclx_profile"].items()
    assert result.info["bit_depth"] == 10
    assert len(np.unique(np.asarray(result)[..., 1])) > 600


@pytest.mark.parametrize("name", ["a.dng", "dng.tif", "a.CR3", "a.psd", "a.r3d"])
def test_media_that_cannot_be_done_fails_by_name_and_is_not_skipped(job, name):
    job.add(name, SMALL, format="TIFF", tiffinfo={50706: b"\1\4\0\0"})
    (job.input / "BMI.csv").write_text("BMI,weight\n")
    assert (job.run("--no-face", "copy"), job.written()) == (1, [])
    assert {file["file"]: file["status"] for file in job.manifest()["files"]} == {name: "failed", "BMI.csv": "skipped"}
    assert "Export it" in job.text


def test_a_picture_that_lost_its_extension_is_done(job):
    assert job.add("IMG_0001", collins(), format="JPEG").run("--method", "cover") == 0
    assert job.written() == ["IMG_0001"]


def test_a_long_animation_is_refused_before_it_is_decoded(tmp_path, monkeypatch):
    save(tmp_path / "a.gif", SMALL, save_all=True, append_images=[Image.fromarray(255 - SMALL)])
    monkeypatch.setattr("webui_anon.media.image._MAX_PIXELS_IN_ALL", 2 * 32 * 48 - 1)
    monkeypatch.setattr("webui_anon.media.image.Page", None)
    with pytest.raises(MediaError, match="its 2 frames or pages pass the limit"):
        open_clip(tmp_path / "a.gif")


@pytest.mark.parametrize("place", [0.3, 0.5, 0.65])
@pytest.mark.parametrize("colour", [(0, 220, 90), (10, 5, 5)])
def test_a_stud_or_a_gap_leaves_no_trace_in_the_mouth(models, place, colour):
    image = cv2.resize(collins(), (768, 768))
    mesh = meshed(models, image)[0].landmarks
    ring = mesh[Part.LIPS_INNER][:, :2]
    plain = np.where(fill_polygon(hull_of(mesh[Part.LIPS_OUTER]), image.shape)[..., None], np.uint8(220), image)
    x1, y1, x2, y2 = bounds(ring)
    left = round(x1 + (place - 0.08) * (x2 - x1))
    marked = cv2.rectangle(plain.copy(), (left, int(y1)), (round(left + 0.16 * (x2 - x1)), int(y2)), colour, -1)
    faces = np.zeros((2, *image.shape), np.float32)
    for face, source in zip(faces, (plain, marked), strict=True):
        draw_mouth(face, ring, source, mesh)
    assert np.abs(faces[0] - faces[1]).max() < 1 < 150 < faces[0].max()


@pytest.mark.parametrize("colour", [(145, 190, 220), (240, 240, 240), (90, 160, 140)])
def test_a_surgical_mask_stays_a_mask_and_has_no_mouth_measure(job, models, colour):
    mesh = meshed(models, collins())[0].landmarks
    over = fill_polygon(hull_of(mesh[Part.LOWER_FACE]), (256, 256))[..., None] > 0
    job.add("a.png", np.where(over, np.uint8(colour), collins())).run("--seed", 1, "--no-face", "copy")
    record, result = job.faces()[0], job.output("a.png")
    assert (record["method"], record["expression"]["mouth_openness"]) == ("surrogate", None)
    lips = result[fill_polygon(mesh[Part.LIPS_OUTER], (256, 256)) > 0].astype(int)
    assert np.abs(lips - colour).max() < 20
    red, _, blue = result[tuple(mesh.at(Part.NOSE_BRIDGE)[1::-1].astype(int))].astype(int)
    assert red > blue + 15


def test_a_bare_mouth_is_measured(job):
    job.add("a.png", hopper()).run("--seed", 1)
    assert job.faces()[0]["expression"]["mouth_openness"] < 0.1
