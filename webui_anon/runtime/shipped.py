"""The statistics that ship in ``webui_anon/data``. ``python -m webui_anon.fitting`` writes them."""

from pathlib import Path

import numpy as np

from webui_anon.core.arrays import Array

DATA_FOLDER = Path(__file__).resolve().parents[1] / "data"


def load_arrays(name: str) -> dict[str, Array]:
    with np.load(DATA_FOLDER / f"{name}.npz") as stored:
        return dict(stored)
