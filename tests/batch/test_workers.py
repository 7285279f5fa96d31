"""Runs and sweeps in other processes, and on a real Dask scheduler with two workers on loopback."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import distributed
import psutil
import pytest

from tests import assets, clips
from tests.pictures import collins, hopper, no_face
from webui_anon import ConfigError
from webui_anon.batch import run as batch_run
from webui_anon.batch.lease import RunLease
from webui_anon.runtime import executors
from webui_anon.runtime.executors import Job, executor_for


def until(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """The workers start in another folder than the runs, as on a cluster. A killed one is replaced."""
    folder = tmp_path_factory.mktemp("dask")
    file, root = folder / "scheduler.json", str(Path(__file__).parents[2])
    environment = os.environ | {"WEBUI_ANON_MODELS": str(assets.MODELS), "PYTHONPATH": root}
    common = ["--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = ["scheduler", "--port", "0"], ["worker", "--nworkers", "2", "--nthreads", "1"]
    started = [
        subprocess.Popen([sys.executable, "-m", "dask", *command, *common], cwd=folder, env=environment)
        for command in commands
    ]
    with distributed.Client(scheduler_file=file, timeout=90, set_as_default=False) as client:
        client.wait_for_workers(2, 90)
    yield json.loads(file.read_text())["address"]
    for process in reversed(started):
        process.terminate()
        process.wait()


@pytest.fixture(params=["workers", "scheduler"])
def spread(request):
    """The flag and its value."""
    return f"--{request.param}", 2 if request.param == "workers" else request.getfixturevalue("scheduler")


def walking(count):
    return [clips.placed(clips.stage(), collins(), 40 + index % 100) for index in range(count)]


def mixed(job):
    job.add("ann/a.png", collins()).add("ann/b.jpg", collins()[8:]).add("c.png", hopper()).add("empty.png", no_face())
    clips.write(job.input / "ann" / "clip.mp4", walking(10))
    (job.input / "broken.jpg").write_text("not a picture")
    return job


def everything(out):
    work = out.with_name(out.name + ".work")
    files = {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}
    return files, (work / "faces.jsonl").read_text(), json.loads((work / "manifest.json").read_text())


@pytest.mark.parametrize("flags", [("--identity", "per-folder"), ("--method", "pdid-m")])
def test_results_are_the_same_however_the_work_is_spread(job, spread, flags):
    assert mixed(job).cli("run", "in", "-o", "here", "--seed", 1, *flags) == 1
    assert job.cli("run", "in", "-o", "out", "--seed", 1, *flags, *spread) == 1
    assert len(job.written()) == 4
    assert everything(job.out) == everything(job.root / "here")
    assert not list(job.work.glob("running-*"))


def test_a_sweep_is_the_same_however_it_is_spread(job, spread, webui):
    server = webui()
    job.add("a.png", collins()).add("b.png", hopper())
    (job.root / "own.json").write_text('{"prompt": "a face", "width": 256, "height": 256}')
    sweep = "sweep", "in", "--url", server.url, "--payload", "own.json", "--vary", "denoise=0.5,0.6,0.7"
    assert job.cli(*sweep, "-o", "here") == 0, job.text
    assert job.cli(*sweep, "-o", "there", *spread) == 0, job.text
    assert (job.root / "there/results.csv").read_text() == (job.root / "here/results.csv").read_text()
    assert (len(server.requests), server.most_waiting) == (12, 1)


SLOW_TO_WRITE = "--seed", 1, "--method", "svd-did", "--whole-image"  # and with no search to wait for


def command(job, *flags):
    arguments = [sys.executable, "-m", "webui_anon", "run", job.input, "-o", job.out, *SLOW_TO_WRITE, *flags]
    return subprocess.Popen(list(map(str, arguments)))


def writer(folder):
    """The process that is writing an output."""
    for process in psutil.Process().children(recursive=True):
        try:
            if any(file.path.startswith(f"{folder}{os.sep}") for file in process.open_files()):
                return process
        except psutil.Error:
            continue
    return None


def test_a_killed_workers_file_is_redone(job, spread):
    clips.write(job.add("a.png", hopper()).input / "clip.mp4", walking(30))
    with command(job, *spread) as run:
        until(lambda: writer(job.out)).kill()
    assert run.returncode == 0
    assert job.written() == ["a.png", "clip.mp4"]
    job.cli("run", "in", "-o", "here", *SLOW_TO_WRITE)
    assert everything(job.out) == everything(job.root / "here")


def test_no_worker_writes_on_after_ctrl_c(job, spread):
    clips.write(job.input / "a.mp4", walking(250))
    shutil.copy(job.input / "a.mp4", job.input / "b.mp4")
    with command(job, *spread) as run:
        until(lambda: writer(job.out))
        run.send_signal(signal.SIGINT)
    assert run.returncode == 130
    until(lambda: not writer(job.out))
    assert job.written() == []


def test_workers_end_with_a_killed_run(job):
    clips.write(job.input / "a.mp4", walking(250))
    with command(job, "--workers", 2) as run:
        worker = until(lambda: writer(job.out))
        run.kill()
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert not (job.out / "a.mp4").exists()


@pytest.mark.parametrize(("files", "daemon", "started"), [(4, False, [2]), (3, False, []), (4, True, [])])
def test_many_files_get_workers_unasked_where_a_process_may_start_them(job, monkeypatch, files, daemon, started):
    counts = []
    monkeypatch.setattr(batch_run, "CORES", 8)
    monkeypatch.setattr(batch_run, "_FILES_PER_WORKER", 2)
    monkeypatch.setattr(executors, "Processes", lambda count: counts.append(count) or executors.Threads())
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", daemon)
    for index in range(files):
        job.add(f"{index}.png", no_face())
    assert job.run() == 0
    assert counts == started


def deadly(item):
    if item == 3:
        os._exit(9)
    return item


def test_an_item_that_kills_every_worker_fails_alone():
    job = Job(deadly, partial(partial, deadly), lambda item, reason: f"{item}: {reason}", 1)
    with executor_for(2, None) as executor, closing(executor.map(job, range(6))) as results:
        *sound, lost = sorted(results, key=lambda result: (isinstance(result, str), result))
    assert sound == [0, 1, 2, 4, 5]
    assert lost.startswith("3: every worker")


def test_a_file_that_no_worker_survives_is_recorded_as_failed(job, monkeypatch):
    def all_lost(self, given, items):
        yield from (given.lost(item, "every worker died") for item in items)

    assert job.add("a.png", collins()).run() == 0
    monkeypatch.setattr(executors.Processes, "map", all_lost)
    assert job.run("--workers", 2, "--method", "cover") == 1
    assert job.written() == []
    assert [(file["status"], file["reason"]) for file in job.manifest()["files"]] == [("failed", "every worker died")]


def test_a_worker_without_the_folders_or_with_other_versions_is_refused(tmp_path):
    with RunLease.taken(tmp_path) as lease:
        lease.check_worker()
        lease.made_with.versions["numpy"] = "0.1"
        with pytest.raises(ConfigError, match=r"has numpy [\d.]+, not 0\.1"):
            lease.check_worker()
    with pytest.raises(ConfigError, match="does not see"):
        lease.check_worker()


def test_a_scheduler_that_is_not_there_is_exit_2(job, dead_url, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_S", 0.3)
    address = dead_url.replace("http", "tcp")
    assert job.add("a.png", collins()).run("--scheduler", address) == 2
    assert f"No Dask scheduler answers at {address}" in job.text
    assert not job.work.exists()
    assert job.run("--scheduler", dead_url) == 2
    assert "unknown address scheme" in job.text
    assert job.run("--scheduler", address, "--workers", 2) == 2
    assert "not both" in job.text
