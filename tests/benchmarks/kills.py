"""Stop runs with SIGKILL and Ctrl-C at seeded moments, and check what they leave and that they then finish.

python -m tests.benchmarks.kills DATA [COUNT]
"""

import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests import assets, clips
from tests.pictures import collins, hopper, save
from webui_anon.runtime.atomic import PARTIAL_PREFIX

MASKS = ("hull", "box")  # two settings in turn, so that each stop falls into a redo


def start(root, output, mask):
    command = [sys.executable, "-m", "webui_anon", "run", root / "in", "-o", root / output, "--seed", "1"]
    return subprocess.Popen(
        [*command, "--mask", mask, "--models", assets.MODELS],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509 (a background job ignores it)
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*")}


def wait_for_work(process, work):
    """Until the run has stored its settings: a stop while Python is loading shows nothing."""
    began = time.time()
    while process.poll() is None and not any(path.stat().st_mtime > began for path in work.glob("runs/*.json")):
        time.sleep(0.005)


def killed_runs(root, count):
    save(root / "in" / "b.png", collins())
    save(root / "in" / "c.jpg", hopper())
    clips.write(root / "in" / "a.mp4", [clips.placed(clips.stage(), collins(), 90 + at, px=200) for at in range(12)])
    for mask in MASKS:
        process = start(root, mask, mask)
        wait_for_work(process, root / f"{mask}.work")
        began = time.monotonic()
        assert process.wait() == 0
        busy_s = time.monotonic() - began
    whole = [contents(root / mask) for mask in MASKS]
    chance, kills, runs = random.Random(0), 0, 0
    while kills < count:
        runs += 1
        process = start(root, "out", MASKS[runs % 2])
        wait_for_work(process, root / "out.work")
        time.sleep(chance.uniform(0, busy_s))
        stop = signal.SIGKILL if runs % 5 else signal.SIGINT
        process.send_signal(stop)
        kills += process.wait() == -signal.SIGKILL
        for name, content in contents(root / "out").items():
            assert name.startswith(PARTIAL_PREFIX) or content in [each[name] for each in whole], (runs, name)
    assert start(root, "out", MASKS[0]).wait() == 0
    assert contents(root / "out") == whole[0]
    assert (root / "out.work/faces.jsonl").read_bytes() == (root / f"{MASKS[0]}.work/faces.jsonl").read_bytes()
    files = json.loads((root / "out.work/manifest.json").read_bytes())["files"]
    assert [file["status"] for file in files] == ["written"] * 3
    return kills


def main(_data, count="100"):
    with tempfile.TemporaryDirectory() as folder:
        kills = killed_runs(Path(folder), int(count))
    print(f"{kills} kills: every file under a final name was whole, and the last run equals an undisturbed one")


if __name__ == "__main__":
    main(*sys.argv[1:])
