"""The same command again continues, and no stop leaves a partial, bare or outdated file under a final name."""

import errno
import os
import random

import pytest

from tests import clips
from tests.benchmarks.kills import killed_runs
from tests.clips import placed, stage
from tests.pictures import collins, hopper, picture
from webui_anon.pipeline import clip as pipeline
from webui_anon.store.workfolder import WorkFolder


@pytest.fixture
def analyzed(monkeypatch):
    """Grows by one for each file that is searched."""
    calls, real = [], pipeline.gather_evidence
    monkeypatch.setattr(pipeline, "gather_evidence", lambda *given: calls.append(1) or real(*given))
    return calls


def add_clip(job, head=collins):
    clips.write(job.input / "a.mp4", [placed(stage(), head(), 90 + index, px=200) for index in range(8)])


def test_only_what_changed_is_redone(job, analyzed):
    job.add("a.png", collins()).add("b.png", hopper()).add("none.png", picture("brick")[:200, :200])
    assert job.run() == 0
    first, faces = job.contents(), job.faces()
    assert (job.run(), len(analyzed), job.contents(), job.faces()) == (0, 3, first, faces)
    assert "Held back: none.png" in job.text
    job.add("a.png", hopper()).run()
    assert len(analyzed) == 4
    (job.out / "b.png").unlink()
    job.run()
    assert (len(analyzed), job.contents()["b.png"]) == (5, first["b.png"])
    job.run("--no-face", "copy")
    assert (len(analyzed), job.written()) == (6, ["a.png", "b.png", "none.png"])
    job.run("--method", "cover")
    assert ({face["method"] for face in job.faces()}, job.written()) == ({"cover"}, ["a.png", "b.png"])


def test_a_fallback_is_retried_and_a_dead_server_outdates_nothing(job, webui, dead_url):
    server = webui()
    assert job.add("a.png", collins()).run("--url", server.url, "--size", 256) == 0
    assert job.add("b.png", hopper()).run("--url", dead_url, "--size", 256) == 3
    assert [face["status"] for face in job.faces()] == ["ok", "fallback"]
    assert job.run("--url", server.url, "--size", 256) == 0
    assert ([face["status"] for face in job.faces()], len(server.requests)) == (["ok", "ok"], 2)


def test_an_edited_payload_file_is_a_changed_setting(job, webui):
    server = webui()
    for steps in (10, 10, 11):
        (job.root / "p.json").write_text(f'{{"steps": {steps}, "width": 256, "height": 256}}')
        assert job.add("a.png", collins()).run("--url", server.url, "--payload", "p.json") == 0
    assert [request["steps"] for request in server.requests] == [10, 11]


def test_a_video_keeps_its_analysis_and_keyframes(job, webui, analyzed):
    server = webui()
    flags = "--url", server.url, "--size", 256
    add_clip(job)
    assert job.run(*flags) == 0
    first, faces = job.contents(), job.faces()
    (job.out / "a.mp4").unlink()
    assert (job.run(*flags), job.contents(), job.faces()) == (0, first, faces)
    assert (len(analyzed), len(server.requests), job.manifest()["files"][0]["requests"]) == (1, 1, 0)
    job.run(*flags, "--steps", 9)
    assert (len(analyzed), len(server.requests)) == (1, 2)
    (cache,) = job.work.glob("cache/*/analysis.jsonl")
    cache.write_bytes(b"".join(cache.read_bytes().splitlines(keepends=True)[:-1]))
    assert (job.run(*flags), len(analyzed), job.contents()) == (0, 2, first)
    add_clip(job, hopper)
    assert (job.run(*flags), len(analyzed)) == (0, 3)


def test_a_failed_redo_takes_the_old_output_away(job):
    job.add("a.png", collins()).run()
    (job.input / "a.png").write_bytes((job.input / "a.png").read_bytes()[:999])
    assert (job.run(), job.written(), job.faces()) == (1, [], [])


def test_an_output_that_someone_edited_is_not_replaced(job):
    job.add("a.png", collins()).run()
    (job.out / "a.png").write_bytes(b"retouched")
    assert (job.run(), job.contents()) == (1, {"a.png": b"retouched"})


def test_a_second_run_on_one_folder_is_refused(job):
    with WorkFolder(job.work).locked():
        assert job.add("a.png", collins()).run() == 2
    assert "Another run" in job.text
    assert job.run() == 0
    assert job.work.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("seed", range(4))
def test_a_disk_that_fills_at_any_write_loses_nothing(job, monkeypatch, seed):
    job.add("a.png", collins()).add("b.png", hopper()).run("--seed", 1, "--method", "cover")
    old, room, sync = job.contents(), iter(range(random.Random(seed).randrange(8))), os.fsync

    def filling(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        assert job.run("--seed", 1) in (1, 2)
    assert "No space left" in job.text
    left = job.contents()
    assert (job.run("--seed", 1), job.written()) == (0, ["a.png", "b.png"])
    assert all(content in (old[name], job.contents()[name]) for name, content in left.items())
    assert {face["method"] for face in job.faces()} == {"surrogate"}


def test_kills_at_seeded_moments(tmp_path):
    assert killed_runs(tmp_path, 2) == 2
