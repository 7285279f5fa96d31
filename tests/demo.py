"""Anonymize the public-domain samples with the real command, and put before and after side by side.

python -m tests.demo FOLDER
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from tests import assets
from tests.pictures import picture, read, save

HEIGHT = 360


def row(paths):
    pictures = [Image.fromarray(read(path)) for path in paths]
    return np.hstack([each.resize((each.width * HEIGHT // each.height, HEIGHT), Image.LANCZOS) for each in pictures])


def main(folder):
    folder = Path(folder)
    source, output = folder / "input", folder / "output"
    save(source / "astronaut.png", picture("astronaut")[:300, 80:380])
    shutil.copy(assets.PICTURES / "grace_hopper.jpg", source)
    save(source / "lying_down.png", np.rot90(picture("grace_hopper")[:440, 40:480]))
    save(source / "profile.png", picture("camera")[40:280, 110:350])
    subprocess.run([sys.executable, "-m", "webui_anon", "run", source, "-o", output, "--seed", "1"], check=True)
    names = sorted(path.name for path in output.iterdir())
    sheet = folder / "before-after.png"
    save(sheet, np.vstack([row(each / name for name in names) for each in (source, output)]))
    print(f"Before and after: {sheet}")


if __name__ == "__main__":
    main(*sys.argv[1:])
