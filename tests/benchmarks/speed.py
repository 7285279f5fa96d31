"""Whole processes, timed in turn beside deface and beside plain transcoding.

python -m tests.benchmarks.speed DATA DEFACE [ROUNDS]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from tests import assets

CLIPS = ("speech_edit_list", "talking_head_audio", "phone_rotated_vfr", "hand_occlusion", "crowd_crossing_1080p")
OURS = [sys.executable, "-m", "webui_anon"]
TRANSCODE = """import sys, pathlib
from webui_anon.core.clip import Edit
from webui_anon.media.files import open_clip
clip = open_clip(pathlib.Path(sys.argv[1]))
clip.write(pathlib.Path(sys.argv[2]), map(Edit, clip.frames()))"""
# A child's peak memory starts at its parent's, so each command gets a small parent of its own.
TIMER = """import os, subprocess, sys, time
start = time.perf_counter()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
print(status, time.perf_counter() - start, usage.ru_maxrss)"""
ENVIRONMENT = os.environ | {"WEBUI_ANON_MODELS": str(assets.MODELS), "ORT_DISABLE_TELEMETRY": "1"}


def timed(*command):
    """Seconds, and peak megabytes."""
    output = subprocess.check_output([sys.executable, "-c", TIMER, *command], env=ENVIRONMENT)
    status, seconds, kilobytes = map(float, output.split())
    assert status == 0 or "verify" in command, command
    return seconds, kilobytes / 1024


def one_round(files, deface):
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch) / "in", Path(scratch) / "out"
        source.mkdir()
        copies = [shutil.copy(each, source) for each in files]
        is_video = files[0].suffix == ".mp4"
        seconds, megabytes = timed(*OURS, "run", source, "-o", output)
        plain = timed(sys.executable, "-c", TRANSCODE, copies[0], Path(scratch) / "plain.mp4")[0] if is_video else 0
        return seconds, megabytes, timed(deface, *copies)[0], plain


def main(data, deface, rounds="1"):
    data = Path(data)
    portraits, crowds = sorted((data / "lfw").rglob("*.jpg"))[:200], sorted((data / "wider").rglob("*.jpg"))[::6]
    jobs = {"One portrait": portraits[:1], f"{len(portraits)} LFW portraits": portraits}
    jobs |= {f"{len(crowds)} WIDER photos": crowds} | {name: [data / "video" / f"{name}.mp4"] for name in CLIPS}
    print("| Job | webui-anon (s) | Peak (MB) | deface (s) | Times as fast | Transcoding alone (s) |")
    for name, files in jobs.items():
        ours, peak, peer, plain = map(median, zip(*(one_round(files, deface) for _ in range(int(rounds))), strict=True))
        alone = f"{plain:.1f}" if plain else ""
        print(f"| {name} | {ours:.1f} | {peak:.0f} | {peer:.1f} | {peer / ours:.1f} | {alone} |", flush=True)

    print("| On the portraits | Seconds | Peak (MB) |")
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch) / "in", Path(scratch) / "out"
        for each in portraits:
            (source / each.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(each, source / each.parent.name)
        timed(*OURS, "run", source, "-o", output)
        commands = {
            "run, resumed": ["run", source, "-o", output],
            "bench": ["bench", source, output, "-o", Path(scratch) / "bench"],
            "verify": ["verify", output],
            "review": ["review", output, "--no-open"],
        }
        for name, arguments in commands.items():
            print("| {} | {:.1f} | {:.0f} |".format(name, *timed(*OURS, *arguments)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
