"""Folders as labs really have them, neutral names, limits, and consent for plain HTTP."""

import csv
import json

import numpy as np
import PIL.Image
import pytest

from tests import clips
from tests.pictures import collins, hopper
from webui_anon import ConfigError, Settings
from webui_anon.analysis import evidence
from webui_anon.media.icc import without_text
from webui_anon.methods.inpaint.client import clients_for


def test_litter_loops_and_any_script(job):
    names = ["Zoë 2 měs/第一.PNG", "[red]=a.png"]
    for name in names:
        job.add(name, collins(), format="PNG")
    for litter in (".DS_Store", "._a.png", "notes.txt"):
        (job.input / litter).write_text("Emma")
    (job.input / "Zoë 2 měs" / "loop").symlink_to(job.input)
    assert (job.run(), job.written()) == (0, names)
    assert [file["status"] for file in job.manifest()["files"]].count("skipped") == 3


def test_other_runs_outputs_and_work_folders_are_no_input(job):
    assert job.add("a.png", collins()).cli("run", job.input, "-o", job.input / "earlier") == 0
    assert (job.run(), job.written()) == (0, ["a.png"])
    assert "Skipped: earlier.work" in job.text


def test_rename_leaves_no_name_and_keeps_the_key(job):
    job.add("Emma/=visit 1.PNG", collins(), format="PNG").add("Emma/Emma.jpg", hopper()).add("Noah/Emma.jpg", hopper())
    job.run("--seed", 1)
    assert "--rename" in job.text
    assert job.run("--seed", 1, "--rename") == 0
    assert not any(word in str(list(job.out.rglob("*"))) for word in ("Emma", "Noah", "visit"))
    with (job.work / "names.csv").open(encoding="utf-8") as file:
        key = {row["file"]: row["output"] for row in csv.DictReader(file)}
    assert sorted(key.values()) == job.written()
    first, second, third = (name.split("/") for name in key.values())
    assert (first[0] == second[0] != third[0], second[1] != third[1], first[1][-4:]) == (True, True, ".png")
    assert job.cli("bench", job.input, job.out) == 0
    assert json.loads((job.root / "bench" / "summary.json").read_text())["faces"]["paired"] == 3
    job.cli("run", job.input, "-o", "other", "--seed", 1, "--rename")
    assert not (job.root / "other" / first[0]).exists()


def test_every_sample_format_keeps_its_look_and_loses_what_it_hid(job, shared):
    folder = shared / "data" / "formats"
    assert job.cli("run", folder / "derived", "-o", job.out, "--no-face", "copy", "--method", "cover") == 0, job.text
    for source in (folder / "derived").iterdir():
        content = (job.out / source.name).read_bytes()
        with PIL.Image.open(source) as before, PIL.Image.open(job.out / source.name) as after:
            assert (after.format, sorted(after.size)) == (before.format.replace("MPO", "JPEG"), sorted(before.size))
            assert after.info.get("icc_profile") == without_text(before.info.get("icc_profile") or b"")
            assert not after.getexif().get_ifd(0x8825)
            if after.format == "JPEG":
                assert (content.count(b"\xff\xd8\xff"), content[-2:]) == (1, b"\xff\xd9")
                assert not any(mark in content for mark in (b"Exif", b"ftyp", b"xmpmeta", b"MPF\0"))


def test_past_a_limit_the_file_fails_and_the_batch_goes_on(job, monkeypatch):
    monkeypatch.setattr(evidence, "MAX_FACES", 1)
    job.add("one.png", collins()).add("two.png", np.hstack([collins(), hopper()]))
    clips.write(job.input / "long.mkv", [collins()] * 2, times_ms=[0, 25 * 3600 * 1000])
    assert (job.run(), job.written()) == (1, ["one.png"])
    assert "longer than the limit" in job.text
    assert "more faces" in job.text


@pytest.mark.parametrize("exposed", [{"auth": "me:secret"}, {"init": "original"}])
def test_plain_http_to_another_host_needs_consent(exposed):
    """Only builds clients: nothing is looked up or contacted."""
    for url in ("http://gpu.invalid:7860", "localhost.invalid", "http://192.0.2.1"):
        with pytest.raises(ConfigError, match="--allow-plain-http"):
            clients_for(Settings(url=url, **exposed))
        assert clients_for(Settings(url=url, allow_plain_http=True, **exposed))[0].url.startswith("http://")
        assert clients_for(Settings(url=url))[0].url.startswith("http://")
    for url in ("https://gpu.invalid", "http://localhost:1", "http://127.0.0.1:1", "http://[::1]:1"):
        assert clients_for(Settings(url=url, **exposed))[0].url == url
