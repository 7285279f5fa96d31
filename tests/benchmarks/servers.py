"""How busy a run keeps test doubles that take a second for each request.

python -m tests.benchmarks.servers DATA
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.timing import OURS, timed
from tests.fakes.webui import FakeWebUI

JOB_S = 1


class Clocked(FakeWebUI):
    """Its painting is part of the second."""

    def __init__(self):
        super().__init__()
        self.spans = []

    def _img2img(self, body, fault):
        start = time.perf_counter()
        reply = super()._img2img(body, fault)
        time.sleep(max(start + JOB_S - time.perf_counter(), 0))
        self.spans.append((start, time.perf_counter()))
        return reply


def measured(source, count, *flags):
    servers = [Clocked() for _ in range(count)]
    with tempfile.TemporaryDirectory() as scratch:
        urls = (f"--url={server.url}" for server in servers)
        seconds, megabytes = timed(*OURS, "run", source, "-o", Path(scratch) / "out", "--seed", 1, *urls, *flags)
    starts, ends = zip(*(span for server in servers for span in server.spans), strict=True)
    for server in servers:
        server.close()
    work = (sum(ends) - sum(starts)) / count
    return len(starts), seconds, work / (max(ends) - min(starts)), work / seconds, megabytes


def main(data):
    print("| Job | Servers | Requests | Seconds | Busy, first to last request | Busy, whole command | Peak (MB) |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as photos:
        for each in sorted((Path(data) / "lfw").rglob("*.jpg"))[::12]:
            shutil.copy(each, photos)
        clip = Path(data) / "video" / "speech_edit_list.mp4"
        jobs = {"LFW portraits": [photos], "720p, every frame": [clip, "--video-mode", "every-frame"]}
        for name, (source, *flags) in jobs.items():
            for count in (1, 4):
                row = "| {} | {} | {} | {:.1f} | {:.1%} | {:.1%} | {:.0f} |"
                print(row.format(name, count, *measured(source, count, *flags)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
