"""Image files keep their format, depth and untouched pixels, and lose everything else."""

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from tests.pictures import SAME_PERSON, collins, hopper, nearest

FACE, FAR = np.s_[85:160, 98:158], np.s_[215:]
SECRET = "Jane-Roe-12-Elm-Street"


def opened(path):
    with Image.open(path) as picture:
        picture.load()
        return picture


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *[("a.png", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P")],
        *[("a.tif", mode, {"compression": "tiff_lzw"}) for mode in ("RGB", "CMYK", "LAB")],
        ("a.bmp", "RGB", {}),
        ("a.gif", "P", {}),
        ("a.webp", "RGB", {"lossless": True}),
    ],
)
def test_lossless_formats_keep_their_mode_and_every_pixel_outside_the_mask(job, name, mode, options):
    Image.fromarray(collins()).convert(mode, palette=Image.Palette.ADAPTIVE).save(job.input / name, **options)
    assert job.run() == 0
    before, after = opened(job.input / name), opened(job.out / name)
    assert (after.format, after.mode) == (before.format, before.mode)
    before, after = (np.atleast_3d(each.convert("RGB") if mode == "P" else each) for each in (before, after))
    assert np.array_equal(before[FAR], after[FAR])
    assert (before != after).any(2)[FACE].mean() > 0.8


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize(("channels", "bits"), [(1, 16), (3, 16), (4, 16), (1, 12)])
def test_deep_pictures_keep_their_depth_and_lose_the_faces_low_bits(job, name, channels, bits):
    code = {1: cv2.COLOR_RGB2GRAY, 3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_RGB2BGRA}[channels]
    before = cv2.cvtColor(collins(), code).astype(np.uint16) << (bits - 8) | 5
    cv2.imwrite(str(job.input / name), before)
    assert job.run("--method", "cover") == 0
    after = cv2.imread(str(job.out / name), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(before[FAR], after[FAR])
    assert np.ptp(after[FACE], axis=(0, 1)).max() == 0
    assert np.abs(after[FACE].mean() / before[FACE].mean() - 1) < 0.2


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("orientation", [2, 3, 5, 6, 8])
def test_outputs_are_upright(job, name, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    job.add(name, collins()[:220], exif=exif)
    assert job.run("--method", "cover") == 0
    with Image.open(job.input / name) as source:
        shown = np.asarray(ImageOps.exif_transpose(source))
    assert ExifTags.Base.Orientation not in opened(job.out / name).getexif()
    assert np.median(cv2.absdiff(shown, job.output(name))) < 4


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.heic", "a.avif", "a.gif"])
def test_no_metadata_survives_but_the_colour_profile(job, name):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[ExifTags.Base.ImageDescription] = SECRET
    text.add_text("Author", SECRET)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    tags = {"exif": exif.tobytes(), "xmp": SECRET.encode(), "comment": SECRET, "pnginfo": text, "icc_profile": profile}
    path = job.add(name, collins(), **tags).input / name
    assert SECRET.encode() in path.read_bytes()
    if name.endswith(("jpg", "png")):
        path.write_bytes(path.read_bytes() + SECRET.encode())
    assert job.run() == 0
    assert SECRET.encode() not in (job.out / name).read_bytes()
    assert opened(job.out / name).format == opened(path).format
    assert bool(opened(job.out / name).info.get("icc_profile")) == (name != "a.gif")


def test_jpeg_keeps_its_quality(job):
    assert job.add("a.jpg", collins(), quality=61).run() == 0
    assert opened(job.out / "a.jpg").quantization == opened(job.input / "a.jpg").quantization


def test_a_face_under_transparent_pixels_is_replaced(job, models):
    job.add("a.png", np.dstack([collins(), np.zeros((256, 256), np.uint8)])).run("--seed", 1)
    assert nearest(models, job.output("a.png"), collins()) > SAME_PERSON
    assert not np.asarray(opened(job.out / "a.png"))[..., 3].any()


@pytest.mark.parametrize("name", ["a.gif", "a.tif", "a.webp", "a.png"])
def test_every_frame_or_page_is_anonymized(job, models, name):
    job.add(name, collins(), save_all=True, append_images=[Image.fromarray(hopper())], duration=[80, 120])
    assert job.run("--seed", 1) == 0
    with Image.open(job.out / name) as result:
        assert result.n_frames == 2
        for index, original in enumerate((collins(), hopper())):
            result.seek(index)
            assert nearest(models, np.asarray(result.convert("RGB")), original) > SAME_PERSON
        assert result.info.get("duration", 120) == 120


def test_a_second_view_is_dropped(job):
    job.add("a.mpo", collins(), save_all=True, append_images=[Image.fromarray(hopper())]).run()
    assert (job.out / "a.mpo").read_bytes().count(b"\xff\xd8\xff") == 1


def test_a_picture_past_the_limit_is_refused_unread(job):
    Image.new("1", (17000, 17000)).save(job.input / "a.png")
    assert job.run() == 1
    assert "250 megapixels" in job.text
