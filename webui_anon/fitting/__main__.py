"""python -m webui_anon.fitting FAIRFACE_FOLDER [--models DIR] [-o DIR]"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from webui_anon.analysis.models import load_models
from webui_anon.fitting.attributes import fit_attributes
from webui_anon.fitting.donors import read_donors
from webui_anon.fitting.impostors import fit_impostors
from webui_anon.fitting.mean_faces import fit_mean_faces
from webui_anon.fitting.ranges import fit_ranges
from webui_anon.fitting.shape import fit_shapes, fit_template
from webui_anon.fitting.texture import fit_textures
from webui_anon.runtime.shipped import DATA_FOLDER
from webui_anon.runtime.weights import ModelStore


def fit(
    folder: Annotated[Path, typer.Argument(help="224 px FairFace crops, with a labels.json of age and gender.")],
    models: Annotated[Path | None, typer.Option(envvar="WEBUI_ANON_MODELS")] = None,
    output: Annotated[Path, typer.Option("--output", "-o")] = DATA_FOLDER,
) -> None:
    """Fit the shipped statistics. Nothing in the fit is random."""
    donors = read_donors(folder, load_models(ModelStore(models)))
    print(f"{len(donors)} pictures take a mesh")
    template, attributes = fit_template(donors), fit_attributes(donors)
    fits = {
        "template": asdict(template),
        "appearance": fit_shapes(donors, template) | fit_textures(donors, template),
        "attributes": asdict(attributes),
        "strangers": asdict(fit_impostors(donors, attributes)),
        **fit_ranges(donors, ModelStore(models)),
    }
    output.mkdir(parents=True, exist_ok=True)
    for name, arrays in fits.items():
        np.savez_compressed(output / f"{name}.npz", allow_pickle=False, **arrays)
    for name, mean_face in fit_mean_faces(donors).items():
        mean_face.save(output / f"{name}.npz")


if __name__ == "__main__":
    typer.run(fit)
