"""The seconds and the memory of a whole command."""

import compileall
import os
import subprocess
import sys
from pathlib import Path

import webui_anon
from tests import assets

OURS = [sys.executable, "-m", "webui_anon"]
# A child's peak memory starts at its parent's, so each command gets a small parent of its own.
TIMER = """import contextlib, os, subprocess, sys, threading, time, psutil
together = [0]
def watch():
    while True:
        time.sleep(0.2)
        with contextlib.suppress(psutil.Error):
            together.append(sum(each.memory_info().rss for each in psutil.Process().children(recursive=True)))
threading.Thread(target=watch, daemon=True).start()
start = time.perf_counter()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - start, max(usage.ru_maxrss, max(together) / 1024))"""
ENVIRONMENT = os.environ | {"WEBUI_ANON_MODELS": str(assets.MODELS), "ORT_DISABLE_TELEMETRY": "1"}

compileall.compile_dir(Path(webui_anon.__file__).parent, quiet=1)  # as pip does on installing


def timed(*command):
    """Seconds, and the peak megabytes of the command and its workers together."""
    output = subprocess.check_output([sys.executable, "-c", TIMER, *map(str, command)], env=ENVIRONMENT)
    status, seconds, kilobytes = map(float, output.split())
    assert status in ((0, 1) if "verify" in command else (0, 3)), command  # findings and fallbacks are results too
    return seconds, kilobytes / 1024
