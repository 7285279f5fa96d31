"""verify, the review page in Chromium, the audit page and the exports."""

import csv
import json
import shutil

import numpy as np
import PIL.Image
import pytest

from tests import clips
from tests.browser import page_at
from tests.clips import placed, stage
from tests.edits import GREY, add_clip, apply
from tests.pictures import changed, collins, hopper, pair, picture
from webui_anon import verify
from webui_anon.detect.search import Found
from webui_anon.media.leftovers import leftovers

HOSTILE = "=<img src=x onerror=alert(1)>#%?.png"


def kinds(job):
    return sorted((each.file, each.kind) for each in verify(job.out))


def add_clip_with_a_gap(job):
    """Frames 8 to 11 hide the face; from 20 on it is gone."""
    frames = [placed(stage(), collins(), 60) if at < 20 else stage() for at in range(40)]
    for frame in frames[8:12]:
        frame[60:160, 80:170] = 120
    clips.write(job.input / "gap.mp4", frames)


def test_a_clean_run_has_no_finding_and_kept_faces_are_none(job):
    add_clip(job)
    job.add("a.png", pair()).add("b.jpg", hopper()).run("--seed", 1)
    apply(job, "--seed", 1, keep=[{"file": "a.png", "track": 0}])
    assert job.cli("verify", job.out) == 0, job.text


def test_verify_finds_a_face_that_the_run_missed(job, models, monkeypatch):
    search = models.detector.search
    with monkeypatch.context() as patch:
        patch.setattr(models.detector, "search", lambda *given: Found(search(*given).faces[:1], []))
        job.add("a.png", pair()).run("--seed", 1)
    (finding,) = verify(job.out)
    assert (finding.kind, finding.box[0] > 256, job.cli("verify", job.out)) == ("untouched", True, 1)
    apply(job, "--seed", 1, cover=[{"file": "a.png", "box": finding.box}])
    assert kinds(job) == []


def test_verify_looks_where_a_face_was_just_lost(job):
    """The records are cut short of the last frame, in which half of the face is hidden."""
    frames = [placed(stage(), collins(), 60) for _ in range(12)]
    frames[11][:, :118] = stage()[:, :118]
    clips.write(job.input / "a.mp4", frames)
    job.run("--method", "cover")
    assert kinds(job) == []
    (record,) = (job.work / "records").iterdir()
    record.write_text("".join(record.read_text().splitlines(keepends=True)[:-1]))
    (finding,) = verify(job.out)
    assert (finding.kind, finding.frames, "just before or after" in finding.detail) == ("untouched", (11, 11), True)


def test_verify_takes_no_single_close_frame_for_a_match(job, monkeypatch):
    add_clip(job, 21)
    job.run("--seed", 1)
    for close, expected in (({10}, 0), ({5, 10, 15}, 2)):
        monkeypatch.setattr(
            "webui_anon.review.verify._matches", lambda _, frame, *__, close=close: frame.index in close
        )
        assert kinds(job) == [("a.mp4", "matches")] * expected


def test_verify_finds_matches_metadata_strays_and_what_it_cannot_check(job):
    add_clip(job)
    job.add("b.jpg", hopper()).add("c.png", collins()).run("--seed", 1)
    shutil.copy(job.input / "a.mp4", job.out)
    with (job.out / "b.jpg").open("ab") as file:
        file.write(b"more\xff\xd9")
    (job.out / "notes.txt").touch()
    (job.input / "c.png").unlink()
    assert kinds(job) == [
        *[("a.mp4", "changed"), ("a.mp4", "matches"), ("a.mp4", "matches")],
        *[("b.jpg", "changed"), ("b.jpg", "metadata"), ("c.png", "unchecked"), ("notes.txt", "foreign")],
    ]


def test_verify_sees_through_a_weak_method_and_follows_moved_inputs(job):
    flags = "--method", "pdid-o"
    job.add("a.png", collins()).run(*flags)
    job.input = job.input.rename(job.root / "moved")
    assert (job.run(*flags), kinds(job)) == (0, [("a.png", "matches")])


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic", "avif"])
def test_leftovers_are_seen_in_an_input_and_not_in_its_output(job, suffix):
    exif = PIL.Image.Exif()
    exif[315] = "Emma"
    job.add(f"a.{suffix}", collins(), exif=exif.tobytes()).run("--method", "cover")
    assert [bool(leftovers(folder / f"a.{suffix}", audio_kept=False)) for folder in (job.input, job.out)] == [
        True,
        False,
    ]


def test_the_round_trip_in_chromium(job):
    add_clip_with_a_gap(job)
    job.add(HOSTILE, pair(), format="PNG").add("none.png", picture("brick")[:200, :200]).run("--seed", 1)
    assert job.cli("review", job.out, "--no-open") == 0, job.text
    with page_at(job.work / "review.html", viewport={"width": 1300, "height": 900}) as page:
        assert page.get_by_text("holds real faces").is_visible()
        assert "No face was found in this file" in page.inner_text("#why")
        page.get_by_role("button", name="Release this file").click()
        seen = []
        for _ in range(2):
            page.keyboard.press("j")
            seen.append(page.inner_text("#why"))
        assert ("ended in the frame before" in seen[0], "unseen for 4 frames" in seen[1]) == (True, True)
        photo = page.locator("#people .card", has_text=f"Person 0 {HOSTILE}")
        photo.get_by_label("Keep track 0").check()
        photo.get_by_title("See its frame").click()
        assert [each.evaluate("image => image.naturalWidth") for each in photo.locator("img").all()] == [128, 128]
        area = page.locator("#after image").bounding_box()
        scale = area["width"] / 512
        page.mouse.move(area["x"] + 300 * scale, area["y"] + 215 * scale)
        page.mouse.down()
        page.mouse.move(area["x"] + 400 * scale, area["y"] + 245 * scale)
        page.mouse.up()
        with page.expect_download() as download:
            page.get_by_role("button", name="Save edits").click()
        download.value.save_as(job.root / "saved.json")
        assert "--clear-edits" not in page.inner_text("#saved")
    assert job.run("--seed", 1, "--edits", "saved.json") == 0, job.text
    result = job.output(HOSTILE)
    assert (len(job.written()), changed(pair(), result)[:, :256].any()) == (3, False)
    assert changed(pair(), result)[90:150, 350:410].mean() > 0.9
    rows, columns = np.nonzero((result[200:, 256:] == GREY).all(2))
    assert (columns.min() + 256, rows.min() + 200, len(rows)) == pytest.approx((300, 215, 3131), rel=0.05)

    job.cli("review", job.out, "--no-open")
    with page_at(job.work / "review.html") as page:
        assert page.inner_text("#count") == "3 edits"
        page.locator("#people :checked").click()
        page.get_by_role("button", name="Save edits").click()
        assert "--clear-edits --edits" in page.inner_text("#saved")


def test_an_hour_of_video_makes_a_small_document(job):
    """The records are those of 108,000 frames, in which a face comes and goes 360 times and is often hidden."""
    add_clip_with_a_gap(job)
    job.run()
    (record,) = (job.work / "records").iterdir()
    head, line = map(json.loads, record.read_text().splitlines()[:2])
    hour = (
        line | {"frame": at, "track": at // 300, "person": at // 300 % 40, "sighting": sighting}
        for at in range(108_000)
        if at % 300 < 280 and (sighting := "bridged" if at % 100 in (50, 51) else "detected")
    )
    record.write_text("".join(json.dumps(each) + "\n" for each in (head | {"frames": 108_000}, *hour)))
    job.cli("review", job.out, "--no-open")
    page_path = job.work / "review.html"  # the clip is too short to give its pictures
    page_path.write_text(page_path.read_text().replace("`review/${file.number}-${side}-${name}.jpg`", '"data:,"'))
    with page_at(page_path) as page:
        for _ in range(20):
            page.keyboard.press("ArrowRight")
        assert page.inner_text("#where").startswith("21 of 1799")
        assert page.locator("*").count() < 2000


def test_the_audit_page_tells_all_and_shows_no_face_name_or_secret(job, webui):
    server = webui(auth="me:hunter2")
    flags = "--url", server.url, "--auth", "me:hunter2", "--size", 256, "--rename", "--seed", 987654
    job.add("Emma.png", pair()).run(*flags)
    apply(job, *flags, keep=[{"file": "Emma.png", "track": 0}])
    assert (job.cli("verify", job.out), job.cli("report", job.out)) == (0, 0)
    source = (job.work / "report.html").read_text()
    assert not [word for word in ("Emma", "hunter2", "987654", "<img", str(job.root), "anonymous") if word in source]
    with page_at(job.work / "report.html") as page:
        text = page.inner_text("body")
        assert page.locator("tr", has_text="a crop around").locator("td").last.inner_text() == str(len(server.requests))
    (file,) = job.manifest()["files"]
    assert all(each in text for each in (file["input_sha256"], file["output_sha256"], server.url, "Kept by an edit"))
    assert "with no finding" in text
    assert job.cli("report", job.out, "-o", job.out / "report.html") == 2


def test_exports(job):
    add_clip_with_a_gap(job)
    job.add(HOSTILE, collins(), format="PNG").run()
    assert job.cli("export", job.out, "-o", "tables") == 0
    frames, spans = (
        list(csv.DictReader((job.root / "tables" / name).read_text().splitlines()))
        for name in ("frames.csv", "spans.csv")
    )
    assert frames[0]["file"] == "'" + HOSTILE
    times = [face.get("time_s") for face in job.faces()][1:]
    assert [float(row["time_s"]) for row in frames[1:]] == times
    assert (0.15 < float(frames[1]["left_eye_openness"]) < 0.5, abs(float(frames[1]["yaw"])) < 15) == (True, True)
    assert frames[10]["yaw"] == frames[10]["gaze_x"] == ""
    gap = [spans[0][key] for key in ("kind", "first_frame", "last_frame", "onset_ms", "offset_ms")]
    assert gap == ["covered", "8", "11", str(round(1000 * times[8])), str(round(1000 * times[12]))]


@pytest.mark.parametrize("command", ["verify", "review", "report", "export"])
def test_a_folder_that_no_run_made_is_exit_2(job, command):
    assert job.cli(command, job.input) == 2
