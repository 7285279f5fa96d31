"""A clip of two people, and a run with edits."""

import json

import numpy as np

from tests import clips
from tests.clips import placed, stage
from tests.pictures import collins, hopper

GREY = 64


def add_clip(job, count=10):
    frames = [placed(placed(stage(), collins(), 20 + at), hopper(), 220 - at) for at in range(count)]
    clips.write(job.input / "a.mp4", frames)
    return np.array(clips.shown(job.input / "a.mp4"), float)


def apply(job, *flags, **edits):
    (job.root / "edits.json").write_text(json.dumps(edits))
    return job.run("--edits", "edits.json", *flags)
