"""A work folder of format 1 opens, and its edits hold in the new analysis without baring more than they did.

``work-folder-1`` is what 0.1.0 stored for ``clip()``, without the secret and the cache, after a second run with
``EDITS``. Its track 0 is Collins and its track 1 Hopper.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests import clips
from tests.clips import placed, stage
from tests.edits import GREY, apply
from tests.media.rewriting import with_clap
from tests.pictures import collins, hopper
from webui_anon.store.edits import EditStore
from webui_anon.store.fingerprints import edits_digest
from webui_anon.store.provenance import sha256_of
from webui_anon.store.workfolder import WorkFolder

STORED = Path(__file__).parent / "work-folder-1"
EDITS = {
    "keep": [{"file": "a.mp4", "track": 1}],
    "cover": [{"file": "a.mp4", "frames": [2, 3], "box": [100, 190, 200, 220]}],
    "redraw": [{"file": "a.mp4", "track": 0}],
}


def clip():
    return [placed(placed(stage(), collins(), 20 + at), hopper(), 220 - at) for at in range(6)]


def restore(job, change=lambda lines: lines):
    """Encoders differ by a byte here and there, so the input's hash is put in afresh."""
    clips.write(job.input / "a.mp4", clip())
    shutil.copytree(STORED, job.work)
    old, new = job.manifest()["files"][0]["input_sha256"], sha256_of(job.input / "a.mp4")
    for path in job.work.rglob("*.json*"):
        path.write_text(path.read_text().replace(old, new).replace(old[:12], new[:12]))
    (record,) = (job.work / "records").iterdir()
    head, *lines = map(json.loads, record.read_text().splitlines())
    record.write_text("".join(json.dumps(each) + "\n" for each in (head, *change(lines))))


def kept(job):
    return [(face["frame"], face["box"][0] > 192) for face in job.faces() if face["status"] == "kept"]


def test_it_opens_as_it_is(job):
    work = WorkFolder(STORED)
    assert work.results()[0].edits == edits_digest(EditStore(work).in_force())
    restore(job)
    assert [job.cli(*command, job.out) for command in (["report"], ["export"], ["review", "--no-open"])] == [0, 0, 0]
    assert len((job.work / "export" / "frames.csv").read_text().splitlines()) == 13


@pytest.mark.parametrize("again", [False, True])
def test_its_edits_hold_run_after_run(job, again):
    restore(job)
    for flags in (("--seed", 1), ("--seed", 1, "--crf", 16)):
        assert (apply(job, *flags, **EDITS) if again else job.run(*flags)) == 0, job.text
        assert "already done" not in job.text
        assert kept(job) == [(frame, True) for frame in range(6)]
        result = np.array(clips.shown(job.out / "a.mp4"), float)
        assert np.flatnonzero(np.abs(result[:, 193:217, 103:197] - GREY).mean((1, 2, 3)) < 3).tolist() == [2, 3]
    assert (job.manifest()["format_version"], job.manifest()["files"][0]["notes"]) == (2, [])
    redrawn = result[:, 90:130, 70:100]
    job.run("--seed", 1, "--crf", 16, "--clear-edits")
    assert np.abs(np.array(clips.shown(job.out / "a.mp4"))[:, 90:130, 70:100] - redrawn).mean() > 3


def test_a_keep_follows_the_place_and_not_the_number(job):
    restore(job, lambda lines: [line | {"track": {0: 1, 1: 0}.get(line["track"], -1)} for line in lines])
    assert job.run() == 0
    assert kept(job) == [(frame, False) for frame in range(6)]


def test_where_another_track_had_the_face_it_is_replaced_and_the_user_is_told(job):
    restore(
        job, lambda lines: [line | {"track": 7} if line["track"] == 1 and line["frame"] > 3 else line for line in lines]
    )
    assert job.run() == 0
    assert kept(job) == [(frame, True) for frame in range(4)]
    assert "In a.mp4: the keep edit of what was track 1 holds in 4 frames" in " ".join(job.text.split())


def test_a_face_that_a_second_track_hid_stays_hidden(job):
    restore(job, lambda lines: lines + [line | {"track": 7} for line in lines if line["track"] == 1])
    assert (job.run(), kept(job)) == (0, [])
    assert "no longer applies" in " ".join(job.text.split())


def test_without_the_old_tracks_only_the_cover_holds(job):
    restore(job)
    shutil.rmtree(job.work / "records")
    assert (job.run(), kept(job)) == (0, [])
    assert [face["frame"] for face in job.faces() if face["sighting"] == "drawn"] == [2, 3]
    assert len(job.manifest()["files"][0]["notes"]) == 2
    assert apply(job, **EDITS) == 0


def test_a_same_edit_typed_for_the_old_tracks_joins_the_new_ones(job):
    restore(job)
    assert apply(job, "--clear-edits", same=[{"file": "a.mp4", "tracks": [0, 1]}]) == 0
    assert {face["person"] for face in job.faces()} == {0}


def test_a_cover_holds_in_a_clip_that_is_now_cropped(job):
    """Format 1 counted in the whole stored frame. The second cover hid only what the crop hides."""
    clips.write(job.input / "a.mov", clip())
    with_clap(job.input / "a.mov", 300, 224, 42, 0)
    then = {"file": "a.mov", "analysis": f"{sha256_of(job.input / 'a.mov')[:12]}-0123456789ab"}
    covers = [then | {"box": box} for box in ([320, 190, 380, 220], [0, 0, 60, 20])]
    assert apply(job, "--method", "cover", cover=covers) == 0
    assert {tuple(face["box"]) for face in job.faces() if face["track"] < 0} == {(236, 190, 296, 220)}
