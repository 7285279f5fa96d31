"""How often the check of WebUI results rejects good ones, and how often it catches bad ones.

python -m tests.benchmarks.result_checks DATA

No diffusion model is run. Good results are the real face, another surrogate and a softened, tinted upload, which all
have the right pose and expression. Bad ones are noise, textures, and surrogates that are drawn on an altered mesh.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from tests import assets
from tests.fakes import results
from tests.pictures import read
from webui_anon import Settings
from webui_anon.analysis.models import load_models
from webui_anon.core.expression import Expression
from webui_anon.identity.assignment import Assignment
from webui_anon.identity.spec import FaceShape, SurrogateSpec
from webui_anon.media.files import open_clip
from webui_anon.methods.inpaint.payload import load_recipe
from webui_anon.methods.masked_frame import MaskedFrame, Methods
from webui_anon.refine.repaint import upload_of
from webui_anon.refine.result_check import ResultCheck
from webui_anon.runtime.threads import ordered_map
from webui_anon.runtime.weights import ModelStore

SETTINGS = Settings(payload="fast.json")


def pictures(data):
    for path in sorted((data / "landmarks" / "wflw").rglob("*.jpg"))[::2]:
        yield "WFLW", read(path)
    for path in sorted((data / "fairface_eval").glob("*.jpg"))[::4]:
        yield "FairFace", cv2.copyMakeBorder(read(path), 56, 56, 56, 56, cv2.BORDER_REPLICATE)
    for path in sorted((data / "lab" / "clips").glob("family*/*.mp4")):
        yield from (("lab", frame.pixels) for frame in islice(open_clip(path).frames(), 0, 200, 20))


def cases(models, image):
    """For each of up to three faces: the face, its upload, and the results by name."""
    faces = [models.fit_landmarks(image, face) for face in models.detector.find(image) if (face.confidence or 0) > 0.4][
        :3
    ]
    methods, recipe = Methods.of(SETTINGS, None), load_recipe(SETTINGS)
    for face in (face for face in faces if face.landmarks):

        def upload(seed, mesh=face.landmarks, real=False, face=face):
            spec = SurrogateSpec.like([face], models.embed(image, face.landmarks), seed, None)
            assignment, shown = Assignment(spec, spec.drawn_on(FaceShape.of([face]))), replace(face, landmarks=mesh)
            masked = MaskedFrame(methods, image, {shown: MaskedFrame.of(image, [face], methods).masks[face]})
            canvas = masked.painted_alone(shown, "surrogate", assignment.surrogate_in)
            return upload_of(MaskedFrame.of(image, [face], methods), canvas, face, assignment, recipe, real=real)

        sent, expression = upload(1), Expression.of(face.landmarks)
        made = {
            "good: the real face": upload(1, real=True).image,
            "good: another surrogate": upload(2).image,
            "good: softened and tinted": cv2.add(cv2.GaussianBlur(sent.image, (0, 0), 3), (-12, 0, 28, 0)),
            **{f"no face: {name}": paint(sent.image, 1) for name, paint in results.NO_FACE.items()},
            "head turned 35 degrees": upload(2, results.turned(face.landmarks, 35)).image,
        }
        if expression.eyes.min() > 0.28:
            made["eyes shut"] = upload(2, results.with_eyes_shut(face.landmarks)).image
        if expression.mouth < 0.05:
            made["mouth opened"] = upload(2, results.with_mouth_open(face.landmarks)).image
        inside = sent.repaint[..., None] > 0
        yield face, sent, {name: np.where(inside, result, sent.image) for name, result in made.items()}


def main(data):
    models, rejected = load_models(ModelStore(assets.MODELS)), defaultdict(list)

    def judged(entry):
        return [
            (name, entry[0], ResultCheck(models, face, sent).fault(result) is not None)
            for face, sent, made in cases(models, entry[1])
            for name, result in made.items()
        ]

    for rows in ordered_map(judged, pictures(Path(data))):
        for name, source, fault in rows:
            rejected[name, source].append(fault)
    for (name, source), faults in sorted(rejected.items()):
        print(f"{name}, {source}: {sum(faults)} of {len(faults)} rejected")


if __name__ == "__main__":
    main(*sys.argv[1:])
