"""A video is read as a player shows it, and its time and colour survive, whatever kind of file it is."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import clips
from tests.edits import GREY, apply
from tests.media.rewriting import rewritten, with_clap
from tests.pictures import collins
from webui_anon import MediaError
from webui_anon.media.boxes import Crop
from webui_anon.media.canvas import Canvas, Shape
from webui_anon.media.files import open_clip
from webui_anon.media.orientation import Orientation


def discs(size=(96, 64), count=6):
    """A white disc, which shows any distortion."""
    return [cv2.circle(clips.stage(size), (size[0] // 2 + at, size[1] // 2), 12, (255,) * 3, -1) for at in range(count)]


def roundness(frame):
    _, _, width, height = cv2.boundingRect((frame.pixels.min(2) > 215).astype(np.uint8))
    return width / height


def aspect(ratio):
    return lambda _, stream: setattr(stream.codec_context, "sample_aspect_ratio", ratio)


def joined(path, *parts):
    content = b""
    for frames, options in parts:
        clips.write(path, frames, **options)
        content += path.read_bytes()
    path.write_bytes(content)
    return path


def test_a_squeezed_face_is_replaced_and_records_and_covers_count_in_the_files_pixels(job):
    frames = [cv2.resize(clips.placed(clips.stage(), collins(), 99, px=200), (384, 80), None, 0, 0, cv2.INTER_AREA)] * 4
    clips.write(job.input / "a.mp4", frames, setup=aspect(Fraction(5, 14)))
    assert apply(job, "--seed", 1, cover=[{"file": "a.mp4", "box": [10, 50, 60, 70]}]) == 0
    face = job.faces()[0]
    assert (face["method"], job.manifest()["files"][0]["size"]) == ("surrogate", [384, 80])
    (x1, y1, x2, y2), after = np.round(face["box"]).astype(int), clips.shown(job.out / "a.mp4")[0]
    assert cv2.absdiff(after, frames[0])[y1:y2, x1:x2].mean() > 6
    assert np.abs(after[52:68, 14:56].astype(int) - GREY).mean() < 3
    assert clips.facts(job.out / "a.mp4") == clips.facts(job.input / "a.mp4")
    assert [job.cli(*command, job.out) for command in (["verify"], ["bench", job.input])] == [0, 0]


@pytest.mark.parametrize(
    ("sizes", "canvas"), [(((96, 64), (64, 96)), (96, 96)), (((48, 32), (144, 96), (96, 64)), (144, 96))]
)
def test_frames_of_every_size_are_shown_undistorted_at_the_largest(tmp_path, sizes, canvas):
    clip, result = rewritten(joined(tmp_path / "a.ts", *((discs(size), {}) for size in sizes)))
    for frames in (list(clip.frames()), list(open_clip(result).frames())):
        assert {frame.pixels.shape[1::-1] for frame in frames} == {canvas}
        assert list(map(roundness, frames)) == pytest.approx([1] * 6 * len(sizes), abs=0.1)
    assert "change size" in str(clip.notes)


sides = st.integers(8, 200)
orientations = st.builds(Orientation, st.booleans(), st.sampled_from([1, -1]), st.sampled_from([1, -1]))


@given(
    st.lists(st.builds(Shape, sides, sides, orientations), min_size=1, max_size=3), st.tuples(*[st.integers(0, 3)] * 4)
)
def test_any_frame_fits_whole_and_loses_no_detail(shapes, crop):
    canvas = Canvas(dict.fromkeys(shapes, Fraction(1)), Crop(*crop), square=False)
    for shape in shapes:
        plane = np.full((shape.height, shape.width), 9, np.uint8)
        plane[crop[1] : shape.height - crop[3], crop[0] : shape.width - crop[2]] = 200
        (fitted,) = canvas.fitted([plane], shape.orientation, 0, (0,))
        shows = cv2.boundingRect(shape.orientation((plane == 200).astype(np.uint8)))[2:]
        assert (fitted.shape[::-1], 9 in fitted) == (canvas.size, False)
        assert (np.array(cv2.boundingRect(fitted)[2:]) >= np.array(shows) - 2).all()


@pytest.mark.parametrize("turn", [0, 90])
def test_what_a_crop_hides_is_not_written(tmp_path, turn):
    clips.write(tmp_path / "a.mov", discs(), setup=lambda _, stream: stream.set_display_rotation(turn))
    with_clap(tmp_path / "a.mov", 60, 40, -12, 8)
    clip, result = rewritten(tmp_path / "a.mov")
    assert cv2.absdiff(clips.shown(result)[0], np.rot90(discs()[0][20:60, 6:66], turn // 90).copy()).mean() < 3
    ((across, down, x, y),) = clip.framing.placements
    assert (across, down, x, y) == ((1, 1, -20, -30) if turn else (1, 1, -6, -20))


def test_a_matroska_crop_counts_too(tmp_path):
    clips.write(tmp_path / "a.mkv", discs(), muxer_options={"write_crc32": "0"})
    content = (tmp_path / "a.mkv").read_bytes()
    assert content.count(b"\x54\xb2\x81\x04") == 1  # the unit of its display size, which becomes a crop on the left
    (tmp_path / "a.mkv").write_bytes(content.replace(b"\x54\xb2\x81\x04", b"\x54\xcc\x81\x20"))
    assert cv2.absdiff(clips.shown(rewritten(tmp_path / "a.mkv")[1])[0], discs()[0][:, 32:]).mean() < 3


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"), [("a.mov", "qtrle", "argb"), ("a.webm", "libvpx-vp9", "yuva420p")]
)
def test_what_is_transparent_in_a_video_turns_black(tmp_path, name, codec, pix_fmt):
    alpha = np.repeat(np.uint8([0, 255]), 48)[None].repeat(64, 0)
    clips.write(tmp_path / name, [np.dstack([frame, alpha]) for frame in discs()], codec, pix_fmt)
    clip, result = rewritten(tmp_path / name)
    assert clips.shown(result)[0][:, :40].max() < 8 < 40 < clips.shown(result)[0][:, 56:].min()
    assert "what was transparent is black" in clip.notes


@pytest.mark.parametrize("start_ms", [0, 3_600_000])
def test_a_clock_that_starts_again_runs_on_with_its_sound(tmp_path, start_ms):
    parts = [(discs(count=12), {"times_ms": [start + 40 * at for at in range(12)]}) for start in (0, start_ms)]
    parts = [(frames, options | ({} if start_ms else {"audio": "ac3"})) for frames, options in parts]
    clip, result = rewritten(joined(tmp_path / "a.mts", *parts), keep_audio=True)
    assert np.diff(clips.facts(result)["times"]) == pytest.approx([0.04] * 23)
    assert clip.notes[-1] == "its clock broke off and started again, and now runs on"
    if not start_ms:
        with av.open(str(result)) as container:
            clicks = [frame.time for frame in container.decode(audio=0) if np.abs(frame.to_ndarray()).max() > 0.3]
        assert clicks[-1] - clicks[0] == pytest.approx(0.48, abs=0.001)


@pytest.mark.parametrize(("start_s", "written_s"), [(50_000, 50_000), (1_700_000_000, 0)])
def test_a_clock_may_start_at_the_time_of_day_but_tells_no_date(tmp_path, start_s, written_s):
    clips.write(tmp_path / "a.mkv", discs(), times_ms=[1000 * start_s + 40 * at for at in range(6)])
    assert clips.facts(rewritten(tmp_path / "a.mkv")[1])["times"] == [round(written_s + at / 25, 5) for at in range(6)]


ARCHIVES = {
    "a.wmv": {"codec": "wmv2"},
    "a.mpg": {"codec": "mpeg2video", "audio": "mp2", "flags": "+ildct+ilme", "field_order": "bff"},
    "a.flv": {"codec": "flv"},
    "a.mxf": {"codec": "mpeg2video", "audio": "pcm_s16le"},
    "a.dv": {"codec": "dvvideo", "size": (720, 576), "field_order": "bff", "setup": aspect(Fraction(16, 15))},
    "dv.avi": {"codec": "dvvideo", "size": (720, 576), "field_order": "bff", "setup": aspect(Fraction(16, 15))},
    "ac3.avi": {"codec": "mpeg4", "audio": "ac3"},
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_archives_keep_their_container_times_fields_and_sound(tmp_path, name):
    options = dict(ARCHIVES[name])
    clips.write(tmp_path / name, discs(options.pop("size", (96, 64)), 8), qmax="3", **options)
    _, result = rewritten(tmp_path / name, keep_audio=True)
    before, after = clips.facts(tmp_path / name), clips.facts(result)
    assert result.name == f"out-{name}" + ".mkv" * (name == "a.dv")
    assert [after[key] for key in ("times", "size", "aspect")] == [before[key] for key in ("times", "size", "aspect")]
    assert open_clip(result).layout.field_order == options.get("field_order")
    assert cv2.absdiff(clips.shown(result)[-1], clips.shown(tmp_path / name)[-1]).mean() < 3
    if "audio" in options:
        assert clips.click_time(result) == pytest.approx(clips.click_time(tmp_path / name), abs=0.002)


def test_hdr10_light_levels_survive(tmp_path):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)"
    params = {"x265-params": f"log-level=none:master-display={display}:max-cll=1000,400"}
    clips.write(tmp_path / "a.mp4", discs(), "libx265", "yuv420p10le", **params)
    assert open_clip(rewritten(tmp_path / "a.mp4")[1]).layout.hdr10 == (display, "1000,400")


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_few_bits_in_sixteen_are_searched_at_full_contrast_and_keep_their_levels(tmp_path, bits):
    grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in discs()]
    clips.write(tmp_path / "a.mkv", [each.astype(np.uint16) << bits - 8 for each in grey], "ffv1", "gray16le")
    clip, result = rewritten(tmp_path / "a.mkv")
    assert np.array_equal(next(clip.frames()).pixels[..., 1], grey[0])
    with av.open(str(result)) as container:
        assert np.array_equal(next(container.decode(video=0)).to_ndarray() >> bits - 8, grey[0])


def test_a_second_camera_is_noted(tmp_path):
    def second(container, _):
        stream = container.add_stream("mjpeg", 25)
        stream.width, stream.height, stream.pix_fmt = 96, 64, "yuvj420p"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(discs()[0], "rgb24")))

    clips.write(tmp_path / "a.mkv", discs(), setup=second)
    assert open_clip(tmp_path / "a.mkv").notes == ["only the first of 2 video tracks is written"]


def noisy(path, **options):
    noise = np.random.default_rng(0).integers(0, 40, (25, 64, 96, 3), np.uint8)
    clips.write(path, list(noise + clips.stage((96, 64))), **options)
    return path.read_bytes()


def test_damage_that_loses_no_frame_is_a_note(tmp_path):
    content = noisy(path := tmp_path / "a.ts")
    video = [at for at in range(0, len(content), 188) if content[at + 1 : at + 3] == b"\x01\x00"]  # none starts a frame
    path.write_bytes(content[: video[len(video) // 2]] + content[video[len(video) // 2] + 188 :])
    clip, result = rewritten(path)
    assert (len(clips.shown(result)), clip.notes) == (25, ["damaged, but no frame is lost; some may show smears"])


@pytest.mark.parametrize("flags", ["+faststart", "+frag_keyframe+empty_moov"])
def test_lost_frames_are_counted_and_a_flag_accepts_the_rest(tmp_path, flags):
    content = noisy(path := tmp_path / "a.mp4", muxer_options={"movflags": flags})
    path.write_bytes(content[: len(content) * 7 // 10])
    clip, result = rewritten(path, accept_damaged=True)
    lost = f"at least {25 - len(clips.shown(result))} frames are lost"
    assert lost in clip.notes[0]
    with pytest.raises(MediaError, match=f"{lost}.*--accept-damaged"):
        open_clip(path)
