"""Every CPU method on two LFW photos of each person, judged by FaceNet; and the time each takes to paint a face.

python -m tests.benchmarks.methods DATA
"""

import shutil
import sys
import tempfile
import timeit
from pathlib import Path
from typing import get_args

from tests import assets
from tests.benchmarks.facenet import FaceNet
from tests.pictures import collins, meshed
from webui_anon import Anonymizer, Benchmark, Settings
from webui_anon.batch.mean_faces import mean_face_for
from webui_anon.identity.spec import FaceShape, SurrogateSpec
from webui_anon.mask.shapes import mask_of
from webui_anon.methods.cpu import cpu_methods
from webui_anon.methods.job import FaceJob
from webui_anon.report.formats import number, percent
from webui_anon.settings.model import CpuMethod


def paint_ms(settings, models):
    face = meshed(models, collins())[0]
    surrogate = SurrogateSpec(1, "adult", "female", 5).drawn_on(FaceShape.of([face]))
    job = FaceJob(collins(), collins(), face, mask_of(face, "hull", collins().shape), surrogate)
    method = cpu_methods(settings, mean_face_for([], models, settings))[settings.method]
    return 1000 * min(timeit.repeat(lambda: method(job), number=10, repeat=5)) / 10


def main(data):
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / "lfw"
        for folder in sorted((Path(data) / "lfw").iterdir()):
            (source / folder.name).mkdir(parents=True)
            for path in sorted(folder.iterdir())[:2]:
                shutil.copyfile(path, source / folder.name / path.name)
        bench = Benchmark(source, FaceNet(), Anonymizer(Settings(models=assets.MODELS)))
        print("| Method | Match | Rank-1 | Parrot | Still a face | Pose error | Gaze error | ms a face |")
        for method in get_args(CpuMethod):
            anonymizer = Anonymizer(Settings(method=method, seed=1, models=assets.MODELS))
            summary = bench.compare(anonymizer.run(source, Path(scratch) / method).output).summary
            cells = [percent(summary["identity"][key]) for key in ("match_rate", "rank1", "parrot_rank1")]
            cells += [percent(1 - summary["faces"]["destroyed_share"])]
            cells += [number(summary["expression"][key]["mean"]) for key in ("pose_error_deg", "gaze_error")]
            speed = paint_ms(anonymizer.settings, anonymizer.models)
            print(f"| `{method}` | {' | '.join(cells)} | {speed:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
