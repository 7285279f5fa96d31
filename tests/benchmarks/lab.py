"""Both sides on real parent-and-child recordings, upright and turned: faces left bare, and picture lost.

python -m tests.benchmarks.lab DATA [DEGREES...]

The judge is DATA/lab/labels, which holds the boxes of faces and of other parts of heads in each clip's first frames.
They are model-labelled: an earlier detector's boxes, sorted from contact sheets.
"""

import json
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import av
import cv2
import numpy as np

from tests import assets
from tests.benchmarks.footage import cached
from webui_anon import Settings, anonymize
from webui_anon.core.geometry import longer_side, scaled
from webui_anon.evaluate.bench.collateral import MUCH, changed_outside

MIDDLE, HIDDEN = 0.4, 0.8  # bare: the masks' boxes hold under 80% of the middle 40% of a label, or it is unchanged
LARGE_PX = 40


@dataclass
class Score:
    outside: list = field(default_factory=list)
    bare: list = field(default_factory=list)
    faces: int = 0
    synthetic: list = field(default_factory=list)


def _frames(path):
    with av.open(str(path)) as container:
        yield from (frame.to_ndarray(format="rgb24") for frame in container.decode(video=0))


def _inside(box, factor=1):
    x1, y1, x2, y2 = scaled(np.array(box, float), factor).clip(0).round().astype(int)
    return np.s_[y1:y2, x1:x2]


def scored(original, output, labels, lines):
    score, by_frame = Score(), defaultdict(list)
    for line in lines:
        by_frame[line["frame"]] += [line] if line["mask"] else []
    frames = zip(labels["faces"], labels["other_heads"], _frames(original), _frames(output), strict=False)
    for index, (faces, others, before, after) in enumerate(frames):
        score.outside.append(changed_outside(before, after, np.array(faces + others, float)))
        masked, drawn = np.zeros((2, *before.shape[:2]), bool)
        for line in by_frame[index]:
            masked[_inside(line["mask"])] = True
            drawn[_inside(line["mask"])] |= line["method"] != "cover"
        change = cv2.absdiff(cv2.blur(before, (5, 5)), cv2.blur(after, (5, 5))).max(2)
        for box in (box for box in faces if masked[_inside(box, MIDDLE)].size):
            score.faces += 1
            score.bare += [index] * int(
                masked[_inside(box, MIDDLE)].mean() < HIDDEN or change[_inside(box, 0.7)].mean() < 2
            )
            score.synthetic += [drawn[_inside(box, MIDDLE)].mean() >= HIDDEN] * (longer_side(np.array(box)) >= LARGE_PX)
    return score


def turned_clip(path, name, turns):
    def write(target):
        with av.open(str(path)) as source, av.open(str(target), "w", "mp4") as container:
            given = source.streams.video[0]
            stream = container.add_stream("libx264", 25, {"crf": "16", "preset": "veryfast"})
            stream.width, stream.height = (given.height, given.width) if turns % 2 else (given.width, given.height)
            stream.codec_context.time_base = given.time_base
            for frame in source.decode(given):
                pixels = np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), turns))
                turned = av.VideoFrame.from_ndarray(pixels, "rgb24")
                turned.pts, turned.time_base = frame.pts, given.time_base
                container.mux(stream.encode(turned))
            container.mux(stream.encode(None))

    return cached(f"lab-{turns}/{name}", write)


def turned_box(box, size, turns):
    for _ in range(turns):
        box, size = [box[1], size[0] - box[2], box[3], size[0] - box[0]], size[::-1]
    return box


def measure(lab, turns):
    names = [path.relative_to(lab / "clips").as_posix() for path in sorted((lab / "clips").rglob("*.mp4"))]
    clips = {name: turned_clip(lab / "clips" / name, name, turns) if turns else lab / "clips" / name for name in names}
    with tempfile.TemporaryDirectory() as scratch:
        run = anonymize(clips[names[0]].parents[1], Path(scratch) / "out", Settings(seed=1, models=assets.MODELS))
        lines, scores = defaultdict(list), {}
        for line in map(json.loads, (run.work / "faces.jsonl").read_text().splitlines()):
            lines[line["file"]].append(line)
        for file in run.with_status("written"):
            if (path := (lab / "labels" / file.file).with_suffix(".json")).exists():
                size = file.size[:: -1 if turns % 2 else 1]
                labels = {
                    key: [[turned_box(box, size, turns) for box in boxes] for boxes in frames]
                    for key, frames in json.loads(path.read_text()).items()
                }
                scores[file.file] = scored(clips[file.file], run.output / file.file, labels, lines[file.file])
    every = list(scores.values())
    family = [line for name in names if name.startswith("family") for line in lines[name]]
    people, tracks = (len({(line["file"], line[key]) for line in family}) for key in ("person", "track"))
    print(
        f"{90 * turns} degrees: outside heads {np.mean([np.mean(each.outside) for each in every]):.2%}, "
        f"frames over 5% {np.mean(np.concatenate([each.outside for each in every]) > MUCH):.2%}, "
        f"bare {sum(len(each.bare) for each in every)} of {sum(each.faces for each in every)}, "
        f"synthetic {np.mean(np.concatenate([each.synthetic for each in every])):.1%}, "
        f"in the family clips {people} people and {tracks} tracks"
    )
    print("  bare:", {name: each.bare for name, each in scores.items() if each.bare})
    print("  held back:", *(file.file for file in run.with_status("held_back")), flush=True)


def main(data, *degrees):
    for each in degrees or (0, 90, 270):
        measure(Path(data) / "lab", int(each) // 90)


if __name__ == "__main__":
    main(*sys.argv[1:])
