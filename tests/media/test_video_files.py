"""Video files come out frame for frame, and with nothing else in them."""

import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from tests import clips
from tests.pictures import collins, hopper
from webui_anon.core.clip import RenderedFrame
from webui_anon.media.video import VideoClip

UNEVEN_MS = [0, 33, 70, 100, 190, 200, 260, 500]
SECRET = "48.8577+002.2950"


def walking(count=8, size=(256, 160)):
    return [clips.placed(clips.stage(size), collins(), 30 + 3 * index) for index in range(count)]


def tagged(matrix, primaries, transfer):
    def setup(_, stream):
        codec = stream.codec_context
        codec.colorspace, codec.color_primaries, codec.color_trc, codec.color_range = matrix, primaries, transfer, 1

    return setup


def anamorphic(_, stream):
    stream.codec_context.sample_aspect_ratio = Fraction(4, 3)


CASES = {
    "plain.mp4": {"setup": tagged(1, 1, 1)},
    "uneven.mp4": {"times_ms": UNEVEN_MS},
    "late.mp4": {"times_ms": [time + 700 for time in UNEVEN_MS]},
    "uneven.mkv": {"times_ms": UNEVEN_MS, "setup": anamorphic},
    "hevc.mov": {"codec": "libx265"},
    "hdr.mov": {"codec": "libx265", "pix_fmt": "yuv420p10le", "setup": tagged(9, 9, 18)},
    "deep.mkv": {"pix_fmt": "yuv422p10le"},
    "camera.avi": {"codec": "mjpeg", "pix_fmt": "yuvj422p"},
    "h264.avi": {},
    "xvid.avi": {"codec": "mpeg4", "qmax": "3"},
    "web.webm": {"codec": "libvpx-vp9", "times_ms": UNEVEN_MS},
    "odd.webm": {"codec": "libvpx-vp9", "size": (255, 161)},
    "odd.mp4": {"pix_fmt": "yuv444p", "size": (255, 161)},
    "odd.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p", "size": (255, 161)},
    "top.MTS": {"flags": "+ildct+ilme", "field_order": "tff", "setup": anamorphic},
    "bottom.mov": {"flags": "+ildct+ilme", "field_order": "bff"},
    **{f"{turn}.mp4": {"setup": lambda _, s, turn=turn: s.set_display_rotation(turn)} for turn in (90, 180, 270)},
}


@pytest.mark.parametrize("name", CASES)
def test_frames_times_size_and_colour_survive_and_the_face_does_not(job, name):
    options = dict(CASES[name])
    source, result = job.input / name, job.out / name
    clips.write(source, walking(size=options.pop("size", (256, 160))), **options)
    assert job.run("--method", "cover") == 0, job.text
    assert clips.facts(result) == clips.facts(source)
    boxes = {face["frame"]: np.round(face["box"]).astype(int) for face in job.faces()}
    for index, (before, after) in enumerate(zip(clips.shown(source), clips.shown(result), strict=True)):
        x1, y1, x2, y2 = boxes[index]
        middle = np.s_[y1 + 10 : y2 - 10, x1 + 10 : x2 - 10]
        assert after[middle].std((0, 1)).max() < 3 < 20 < before[middle].std()
        difference = cv2.absdiff(before, after)
        difference[max(y1 - 20, 0) : y2 + 20, max(x1 - 20, 0) : x2 + 20] = 0
        assert difference.mean() < 2


@pytest.mark.parametrize(("flip", "turn"), [("hflip", 0), ("vflip", 0), ("hflip", 90)])
def test_a_mirrored_clip_is_read_as_a_player_shows_it(tmp_path, flip, turn):
    frames = walking(2)
    clips.write(tmp_path / "a.mp4", frames, setup=lambda _, s: s.set_display_rotation(turn, **{flip: True}))
    expected = np.flip(np.rot90(frames[0], turn // 90), 1 if flip == "hflip" else 0)
    assert cv2.absdiff(next(VideoClip(tmp_path / "a.mp4").frames()).pixels, expected).mean() < 3


def test_crf_0_leaves_all_else_bit_for_bit(job):
    clips.write(job.input / "a.mp4", walking())
    assert job.run("--crf", 0) == 0
    for before, after in zip(clips.shown(job.input / "a.mp4"), clips.shown(job.out / "a.mp4"), strict=True):
        assert np.array_equal(before[:, 190:], after[:, 190:])


def test_nothing_rides_along(job):
    def extras(container, stream):
        container.metadata["location"] = stream.metadata["title"] = SECRET
        container.add_attachment("notes.txt", "text/plain", SECRET.encode())
        second = container.add_stream("mjpeg", 25)
        second.width, second.height, second.pix_fmt = 256, 256, "yuvj420p"
        container.mux(second.encode(av.VideoFrame.from_ndarray(hopper(), "rgb24")))

    clips.write(job.input / "a.mkv", walking(), audio="aac", setup=extras)
    assert clips.streams(job.input / "a.mkv") == ["attachment", "audio", "video", "video"]
    assert job.run() == 0
    assert clips.streams(job.out / "a.mkv") == ["video"]
    assert SECRET.encode() not in (job.out / "a.mkv").read_bytes()
    assert "audio dropped" in job.text


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "aac"), ("a.mts", "ac3"), ("a.avi", "pcm_s16le")]
)
def test_kept_audio_stays_in_sync(job, name, codec):
    source, result = job.input / name, job.out / name
    clips.write(source, walking(), audio=codec)
    assert job.run("--audio", "keep", "--method", "cover") == 0, job.text
    assert clips.facts(result)["times"] == clips.facts(source)["times"]
    assert clips.click_time(result) == pytest.approx(clips.click_time(source), abs=0.002)
    assert "voices identify" in job.text


def test_frames_that_an_edit_list_hides_are_not_written(job):
    hidden = [clips.placed(clips.stage((256, 160)), hopper(), 60)] * 4
    clips.write(job.input / "a.mp4", hidden + walking(), times_ms=list(range(-160, 320, 40)))
    assert len(clips.shown(job.input / "a.mp4")) == 8
    assert job.run("--method", "cover") == 0
    with av.open(str(job.out / "a.mp4"), container_options={"ignore_editlist": "1"}) as container:
        assert len(list(container.decode(video=0))) == 8
    assert {face["frame"] for face in job.faces()} == set(range(8))


@pytest.mark.parametrize("name", ["a.mp4", "faststart.mp4", "a.mkv", "a.webm", "a.avi", "a.mts", "a.wmv", "a.flv"])
@pytest.mark.parametrize("share", [0.6, 0.9])
def test_a_truncated_video_fails_with_its_cause(job, name, share):
    path, noise = job.input / name, np.random.default_rng(0).integers(0, 40, (25, 96, 128, 3), np.uint8)
    options = {"muxer_options": {"movflags": "+faststart"}} if name.startswith("fast") else {}
    codec = {"a.webm": "libvpx-vp9", "a.wmv": "wmv2"}.get(name, "libx264")
    clips.write(path, list(noise + clips.stage((128, 96))), codec, **options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    assert job.run("--no-face", "copy") == 1
    assert "cut short" in job.manifest()["files"][0]["reason"]
    assert job.written() == []


def test_a_playlist_named_like_a_video_opens_nothing_else(job):
    clips.write(job.input / "other.bin.mp4", walking())
    (job.input / "other.bin.mp4").rename(job.input / "other.bin")
    (job.input / "a.mp4").write_text("ffconcat version 1.0\nfile other.bin\n")
    assert job.cli("run", job.input / "a.mp4", "-o", job.out) == 1
    assert job.written() == []


@pytest.mark.parametrize("name", ["speech_edit_list.mp4", "phone_rotated_vfr.mp4", "carphone_qcif.mp4"])
def test_real_files_are_rewritten_frame_for_frame(shared, tmp_path, name):
    source = shutil.copy(shared / "data" / "video" / name, tmp_path / f"in-{name}")
    clip = VideoClip(source, crf=30)
    clip.write(tmp_path / name, map(RenderedFrame, clip.frames()))
    assert clips.facts(tmp_path / name) == clips.facts(source)
    assert clips.streams(tmp_path / name) == ["video"]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "mts", "avi"])
def test_reading_from_any_frame_gives_what_reading_from_the_start_gave(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("webui_anon.media.video._MOST_HELD_BYTES", 0)
    frames = [np.roll(clips.stage((96, 64)), 3 * at, 1) for at in range(60)]
    clips.write(tmp_path / f"a.{suffix}", frames, g="12", bf="3", x264opts="open-gop=1")
    clip = VideoClip(tmp_path / f"a.{suffix}")
    whole = [(frame.index, frame.time_s, frame.grey.tobytes()) for frame in clip.frames()]
    for start in (1, 11, 12, 23, 47, 59, 60):
        assert [(frame.index, frame.time_s, frame.grey.tobytes()) for frame in clip.frames(start)] == whole[start:]
