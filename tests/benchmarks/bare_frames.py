"""Confident sightings of an exhaustive search that no mask hides, on each clip upright and turned.

python -m tests.benchmarks.bare_frames DATA [CLIP...]

The exhaustive search runs both detectors on every whole frame at all four turns. It is slow, so it is cached.
"""

import json
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tests import assets
from webui_anon.analysis.analyze import analyze
from webui_anon.analysis.models import load_models
from webui_anon.core.geometry import centre, extent, region_around
from webui_anon.detect.networks import CenterFace, YuNet, nms
from webui_anon.detect.tiling import mosaics_of
from webui_anon.mask.shapes import mask_of
from webui_anon.media.video import VideoClip
from webui_anon.runtime import weights
from webui_anon.runtime.atomic import write_text
from webui_anon.runtime.threads import ordered_map

CONFIDENT = {"yunet": 0.8, "centerface": 0.6}
MIDDLE, HIDDEN = 0.6, 0.9  # bare: the masks hide under 90% of the middle 60% of the box


def exhaustive(path, store):
    cache = assets.CACHE / "sightings" / f"{path.name}.json"
    if not cache.exists():
        networks = {"yunet": YuNet(store.read(weights.YUNET)), "centerface": CenterFace(store.read(weights.CENTERFACE))}

        def search(frame):
            sheets = mosaics_of(frame.pixels)
            return {
                name: nms(np.vstack([s.scan(net, t, 0.4) for s in sheets for t in range(4)]))[:, :5].tolist()
                for name, net in networks.items()
            }

        write_text(cache, json.dumps(list(ordered_map(search, VideoClip(path).frames()))))
    return json.loads(cache.read_text())


@dataclass
class Turned:
    clip: VideoClip
    turn: int

    def frames(self, start=0):
        for frame in self.clip.frames(start):
            yield replace(frame, planes=[np.ascontiguousarray(np.rot90(each, self.turn)) for each in frame.planes])


def bare(path, turn, sightings, models):
    analysis = analyze(Turned(VideoClip(path), turn), models)
    shape, left, count = analysis.size[::-1], [], 0
    for index, (faces, found) in enumerate(zip(analysis.frames, sightings, strict=True)):
        hidden = np.zeros(shape, bool)
        for mask in (mask_of(face, "hull", shape) for face in faces):
            if not mask.is_empty:
                hidden[mask.region] |= mask.solid > 0
        hidden = np.rot90(hidden, -turn)
        confident = [(key, np.array(row)) for key in found for row in found[key] if row[4] >= CONFIDENT[key]]
        for name, row in confident:
            half = extent(row) * MIDDLE / 2
            middle = hidden[region_around(np.concatenate([centre(row) - half, centre(row) + half]), 0, hidden.shape)]
            count += 1
            if middle.size and middle.mean() < HIDDEN:
                left.append((index, name, row.round(2).tolist(), round(float(middle.mean()), 2)))
    return count, left, len({face.person for face in analysis.faces})


def main(data, *names):
    store = weights.ModelStore(assets.MODELS)
    models = load_models(store)
    folder = Path(data) / "video"
    for path in [folder / name for name in names] or sorted(folder.glob("*.m??")):
        sightings = exhaustive(path, store)
        for turn in range(3):
            start = time.perf_counter()
            count, left, people = bare(path, turn, sightings, models)
            took = time.perf_counter() - start
            print(f"{path.name} {90 * turn}: {len(left)} of {count} bare; {people} people; {took:.0f} s", flush=True)
            for sighting in left:
                print("  ", *sighting)


if __name__ == "__main__":
    main(*sys.argv[1:])
