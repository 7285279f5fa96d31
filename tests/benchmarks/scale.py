"""Time and peak memory as jobs grow, and refusals past the limits under a memory cap.

python -m tests.benchmarks.scale DATA [PICTURES]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tests import clips
from tests.benchmarks.timing import ENVIRONMENT, OURS, timed
from tests.pictures import collins, hopper, save

CAP_BYTES = 3 << 30  # of address space, most of which libraries reserve and never use


def measured(root, name, *flags):
    seconds, megabytes = timed(*OURS, "run", root / name, "-o", root / f"{name}-out", *flags)
    print(f"| {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


def main(_data, pictures="2000"):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        Image.new("1", (20_000, 20_000)).save(root / "400-megapixels.png")
        start = time.perf_counter()
        refusal = subprocess.run(
            [*OURS, "run", root / "400-megapixels.png", "-o", root / "refused"],
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
            check=False,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES)),
        )
        assert (refusal.returncode, "larger than the limit" in refusal.stdout) == (1, True), refusal
        print(f"400 megapixels refused in {time.perf_counter() - start:.1f} s\n| Job | Seconds | Peak (MB) |")

        room, head = clips.stage((1920, 1080)), collins()
        for count in (60, 600):
            frames = [clips.placed(room, head, 700 + 200 * np.sin(at * np.pi / 30), px=400) for at in range(60)]
            clips.write(root / f"1080p-{count}-frames.mp4", frames * (count // 60), preset="ultrafast")
            measured(root, f"1080p-{count}-frames.mp4")
        for across in (10, 32):
            save(root / f"{across**2}-faces.jpg", np.tile(cv2.resize(hopper(), (96, 96)), (across, across, 1)))
            measured(root, f"{across**2}-faces.jpg")
        small = cv2.resize(head, (48, 48), interpolation=cv2.INTER_AREA)
        for count in (int(pictures) // 10, int(pictures)):
            for index in range(count):
                save(root / f"{count}-thumbnails" / f"{index}.png", small)
            measured(root, f"{count}-thumbnails", "--method", "cover")


if __name__ == "__main__":
    main(*sys.argv[1:])
