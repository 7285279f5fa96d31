"""The accuracy of the shipped age and gender classifiers on pictures that they were not fitted on.

python -m tests.benchmarks.attributes DATA
"""

import sys
from pathlib import Path

import numpy as np

from tests import assets
from webui_anon.analysis.models import load_models
from webui_anon.fitting.donors import read_donors
from webui_anon.recognize.attributes import shipped_attributes
from webui_anon.runtime.weights import ModelStore


def main(data):
    people = read_donors(Path(data) / "fairface_eval", load_models(ModelStore(assets.MODELS)))
    for name, groups in {
        "all": None,
        "infants": ["infant"],
        "children": ["child"],
        "adults": ["adult", "senior"],
    }.items():
        own = [each for each in people if not groups or each.age_group in groups]
        right = [np.equal(shipped_attributes()(each.embedding), (each.age_group, each.gender)) for each in own]
        print("{}: {} faces; age group {:.0%}, gender {:.0%}".format(name, len(own), *np.mean(right, 0)))


if __name__ == "__main__":
    main(*sys.argv[1:])
