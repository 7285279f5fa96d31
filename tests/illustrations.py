"""The manual's pictures. A public-domain portrait is turned and moved, and only results are shown.

python -m tests.illustrations docs
"""

import io
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tests import assets, clips
from tests.browser import page_at
from tests.pictures import collins, hopper, picture
from webui_anon import Anonymizer, Settings, anonymize, anonymize_image, verify, write_review

SIZE, FRAMES = (288, 216), 40


def moved(portrait, phase):
    swing = (1 - np.cos(2 * np.pi * phase)) / 2
    matrix = cv2.getRotationMatrix2D((224, 125), 90 * swing, 1.1 - 0.2 * swing)
    matrix[:, 2] += [-80 - 40 * swing, -20]
    return cv2.warpAffine(portrait, matrix, SIZE, borderMode=cv2.BORDER_REPLICATE)


def anonymized(source, seed):
    return anonymize(source, source.parent / str(seed) / "out", Settings(seed=seed, models=assets.MODELS)).output


def before_and_after(path):
    """The "before" is itself a result, so that no real face is shown."""
    portraits = picture("astronaut")[:280, 86:366], hopper(), np.rot90(collins())
    large = [cv2.resize(each, (384, 384), interpolation=cv2.INTER_CUBIC) for each in portraits]
    before = [anonymize_image(each, Settings(seed=seed, models=assets.MODELS)).image for seed, each in enumerate(large)]
    after = [
        anonymize_image(each, Settings(seed=seed, models=assets.MODELS)).image for seed, each in enumerate(before, 7)
    ]
    Image.fromarray(np.vstack([np.hstack(before), np.hstack(after)])).resize((900, 600), Image.LANCZOS).save(path)


def main(folder):
    before_and_after(Path(folder) / "before-after.webp")
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / "visit-1.mp4"
        clips.write(source, [moved(picture("astronaut"), index / FRAMES) for index in range(FRAMES)])
        frames = clips.shown(anonymized(source, 3) / source.name)
        first, *rest = map(Image.fromarray, frames)
        first.save(Path(folder) / "video.webp", save_all=True, append_images=rest, duration=80, loop=0)

        # The page shows its originals, so those are results too. A card passes in front of one face.
        others = clips.shown(anonymized(source, 4) / source.name)
        frames = [np.hstack([one, other[:, ::-1]]) for one, other in zip(frames[:6] * 8, others[:6] * 8, strict=True)]
        for frame in frames[20:27]:
            frame[45:160, 90:200] = 200, 190, 160
        clips.write(source, frames)
        verify(output := anonymized(source, 5), Anonymizer(Settings(models=assets.MODELS)))
        with page_at(write_review(output), viewport={"width": 1100, "height": 560}) as page:
            Image.open(io.BytesIO(page.screenshot(full_page=True))).save(Path(folder) / "review.webp")


if __name__ == "__main__":
    main(*sys.argv[1:])
