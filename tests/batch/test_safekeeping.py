"""A finished output is never lost, a folder that was safe stays safe, and fixes reach old folders."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests import clips
from tests.edits import apply
from tests.pictures import collins, hopper, save
from webui_anon import AnonError, Anonymizer, Settings
from webui_anon.store import provenance

QUICK = "--method", "cover"


def run_with(job, stage, act):
    """Acts once, when a run reaches that stage."""
    todo = [act]

    def on_progress(progress):
        if progress.stage == stage and todo:
            todo.pop()()

    return Anonymizer(Settings(method="cover")).run(job.input, job.out, on_progress)


def add_clip(path, x):
    clips.write(path, [clips.placed(clips.stage(), collins(), x + at) for at in range(4)])


@pytest.mark.parametrize("first_is_gone", [False, True])
def test_another_file_of_the_same_name_fails_and_replaces_nothing(job, first_is_gone):
    job.add("a.png", collins()).run(*QUICK)
    before = job.contents(), job.faces(), job.manifest()["files"]
    if first_is_gone:
        shutil.rmtree(job.input)
    save(job.root / "day2" / "a.png", hopper())
    assert job.cli("run", "day2", "-o", job.out, *QUICK) == 1
    assert "Failed: a.png: the output of this name was made from another file" in job.text
    assert (job.contents(), job.faces(), job.manifest()["files"]) == before
    assert [file["file"] for file in job.manifest()["refused"]] == ["a.png"]
    assert (job.cli("forget", job.out, "a.png"), job.cli("run", "day2", "-o", job.out, *QUICK)) == (0, 0)


def test_a_moved_input_is_redone_and_then_an_edited_one(job):
    job.add("a.png", collins()).run(*QUICK)
    job.input = job.input.rename(job.root / "moved")
    assert (job.run("--method", "blur"), job.faces()[0]["method"]) == (0, "blur")
    first = job.contents()
    assert job.add("a.png", hopper()).run("--method", "blur") == 0
    assert job.contents() != first


@pytest.mark.parametrize("link", ["a.png", "visit"])
def test_the_output_of_an_input_that_is_out_of_reach_stays(job, link):
    save(job.root / "share" / "visit" / "a.png", collins())
    (job.input / link).symlink_to(next((job.root / "share").rglob(link)))
    job.run(*QUICK)
    before = job.contents(), job.faces()
    (job.root / "share").rename(job.root / "away")
    assert (job.run("--method", "blur"), job.contents(), job.faces()) == (1, *before)
    assert f"Failed: {link}: it is out of reach" in job.text
    (job.root / "away").rename(job.root / "share")
    assert (job.run(*QUICK), job.contents(), len(job.manifest()["files"])) == (0, before[0], 1)


@pytest.mark.parametrize("stage", ["finding faces", "replacing faces"])
def test_an_input_that_is_swapped_fails_and_leaves_nothing_for_a_later_run(job, stage):
    add_clip(path := job.input / "a.mp4", 20)
    add_clip(job.root / "b.mp4", 220)
    first = path.read_bytes()
    (file,) = run_with(job, stage, lambda: (job.root / "b.mp4").replace(path)).files
    assert (file.status, "changed while" in file.reason, job.written()) == ("failed", True, [])
    path.write_bytes(first)
    assert job.run(*QUICK) == 0
    assert max(face["box"][2] for face in job.faces()) < 200


def test_an_input_that_vanishes_is_not_called_damaged(job):
    add_clip(job.input / "a.mp4", 20)
    (file,) = run_with(job, "finding faces", (job.input / "a.mp4").unlink).files
    assert file.reason == "it vanished while it was being read"


def test_a_work_folder_that_is_moved_ends_the_run_and_is_not_made_again(job):
    add_clip(job.input / "a.mp4", 20)
    with pytest.raises(AnonError, match="was moved or deleted during the run"):
        run_with(job, "finding faces", lambda: job.work.rename(job.root / "elsewhere"))
    assert (job.work.exists(), job.written()) == (False, [])


def test_a_full_disk_is_named_with_its_place(job, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert job.add("a.png", collins()).run() == 2
    assert (f"Cannot write to {job.work}" in job.text, "No space left" in job.text) == (True, True)


@pytest.mark.parametrize("library", ["typer", "onnxruntime"])
def test_ctrl_c_while_libraries_load_prints_no_traceback(job, library):
    script = f"""import signal, sys
class Interrupting:
    def find_spec(self, name, *_):
        if name == {library!r}:
            try:
                signal.raise_signal({int(signal.SIGINT)})
            except KeyboardInterrupt as error:
                raise ImportError("initialization failed") from error
sys.meta_path.insert(0, Interrupting())
from webui_anon.__main__ import main
main()"""
    done = subprocess.run([sys.executable, "-c", script, "run"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (
        130,
        "Stopped. Finished files are kept, and the same command continues.\n",
    )


def test_a_misplaced_key_in_an_edit_is_not_offered_back(job):
    job.add("a.png", collins())
    assert apply(job, keep=[{"file": "a.png", "track": 0, "frames": [0, 1]}]) == 2
    assert ("keep takes only file, analysis, track." in job.text, "Did you mean" in job.text) == (True, False)


def test_nothing_private_gets_into_a_folder_that_is_shared(job):
    job.add("a.png", collins()).run(*QUICK)
    (job.root / "link").symlink_to(job.out)
    commands = ["run", job.input], ["sweep", job.input, "--vary", "mask=box"], ["bench", job.input, job.input]
    assert {job.cli(*command, "-o", place) for command in commands for place in ("out/a/b", "link/day2")} == {2}
    assert [path.name for path in job.out.rglob("*")] == ["a.png"]
    assert [job.cli("run", job.input, "-o", place, *QUICK) for place in ("all/day1", "all")] == [0, 2]
    assert "day1.work, which is private" in job.text


def test_real_names_come_back_only_when_asked_outright(job):
    save(job.root / "day1" / "Noah" / "Noah.png", hopper())
    job.cli("run", "day1", "-o", job.out, *QUICK)
    assert job.add("Emma.png", collins()).run(*QUICK, "--rename") == 0
    neutral = job.contents()
    assert (len(neutral), "Noah" in str(list(job.out.rglob("*")))) == (2, False)
    assert len({path.stat().st_mtime_ns for path in job.out.rglob("*")}) == 1
    assert (job.run(*QUICK), job.contents(), "--no-rename" in job.text) == (2, neutral, True)
    assert job.run(*QUICK, "--no-rename") == 0
    assert "Emma.png" in job.written()


def test_forget_leaves_no_trace_of_one_file_and_all_of_the_others(job, webui):
    add_clip(job.add("Emma/b.png", collins()).add("Noah/a.png", hopper()).input / "Emma" / "a.mp4", 20)
    flags = "--identity", "per-folder", "--url", webui().url, "--size", 256
    assert apply(job, *flags, cover=[{"file": "Emma/a.mp4", "box": [0, 0, 9, 9]}]) == 0
    for command in (["verify"], ["review", "--no-open"], ["export"], ["report"]):
        job.cli(*command, job.out)
    shutil.rmtree(job.input / "Emma")
    assert (job.run(*flags), "this output remains: Emma/a.mp4" in job.text) == (0, True)
    assert (job.cli("forget", job.out, "Noah/a.png", "Ema"), len(job.written())) == (2, 3)
    assert job.cli("forget", job.out, "Emma/a.mp4", job.out / "Emma") == 0
    assert [path.name for path in job.out.rglob("*")] == ["Noah", "a.png"]
    stored = [path for path in job.work.rglob("*") if path.is_file()]
    assert [path for path in stored if b"Emma" in path.read_bytes() or {"cache", "review"} & {*path.parts}] == []
    assert (job.run(*flags), "already done" in job.text, "remains" in job.text) == (0, True, False)


def test_a_seed_says_what_it_gives_away_and_a_sweep_that_it_is_not_for_release(job):
    job.add("a.png", collins()).run(*QUICK, "--seed", 1)
    assert "--seed gives away" in job.text
    assert job.cli("sweep", job.input, "--vary", "method=blur") == 0
    for folder in (job.root / "sweep", *job.root.glob("sweep/points/*/out")):
        assert (folder / "NOT_FOR_RELEASE.txt").read_text().startswith("NOT FOR RELEASE")


def test_what_other_code_made_is_redone_or_named(job, monkeypatch):
    job.add("a.png", collins()).add("b.png", hopper()).run(*QUICK)
    monkeypatch.setattr(provenance, "code_revision", lambda: "fixed")
    assert job.cli("run", job.input / "a.png", "-o", job.out, *QUICK) == 0
    assert ("already done" in job.text, "so run its input again: b.png" in job.text) == (False, True)
    assert json.loads((job.work / "manifest.json").read_text())["revision"] == "fixed"


def test_any_change_of_the_code_is_a_new_revision(tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "DATA_FOLDER", tmp_path / "data")
    revisions = set()
    for text in ("margin = 1", "margin = 2"):
        (tmp_path / "mask.py").write_text(text)
        revisions.add(provenance.code_revision.__wrapped__())
    assert len(revisions) == 2
