"""The default method's privacy and utility, judged by FaceNet, beside DeepPrivacy2's; and by age group and race.

python -m tests.benchmarks.surrogates DATA [lfw] [peer] [groups] [donors]
"""

import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from tests import assets
from tests.benchmarks.facenet import FaceNet
from tests.pictures import read, save
from webui_anon import Anonymizer, Benchmark, Settings
from webui_anon.core.recognizer import distances
from webui_anon.fitting.donors import read_donors
from webui_anon.runtime.threads import ordered_map

SETTINGS = Settings(seed=1, models=assets.MODELS)
ERRORS = ("pose_error_deg", "eye_openness_error", "mouth_openness_error", "gaze_error")


def show(name, summary):
    identity, faces = summary["identity"], summary["faces"]
    rates = {key: identity[key] for key in ("match_rate", "rank1", "parrot_rank1")}
    rates |= {key: summary["attributes"][key]["mean"] for key in ("same_gender", "same_age_group")}
    rates["still_a_face"] = 1 - faces["destroyed_share"]
    print(f"{name}: {faces['detected']} faces;", ", ".join(f"{key} {rate:.1%}" for key, rate in rates.items()))
    print("   ", ", ".join(f"{key} {summary['expression'][key]['mean']:.3f}" for key in ERRORS), flush=True)


def anonymized(source, scratch):
    start = time.perf_counter()
    result = Anonymizer(SETTINGS).run(source, scratch / source.name)
    faces = [json.loads(line) for line in (result.work / "faces.jsonl").read_text().splitlines()]
    tested = [face for face in faces if face["attempts"]]
    print(
        f"{source.name}: {len(result.files) / (time.perf_counter() - start):.1f} files/s,",
        f"{np.mean([face['attempts'] for face in tested]):.2f} draws per face,",
        dict(Counter(face["reason"] for face in faces)),
    )
    return result.output


def lfw(data, scratch, benchmark):
    """Rank-1 has two readings: with one other photo of each person known, and with all of them."""
    output = anonymized(data / "lfw", scratch)
    bench = benchmark(data / "lfw")
    result = bench.compare(output)
    show("LFW, every face, all other photos known", result.summary)
    central = [row for row in result.faces if row["x1"] < 125 < row["x2"] and row["y1"] < 125 < row["y2"]]
    matches = np.mean([row["matches"] for row in central if row["matches"] is not None])
    kept = np.mean([row["state"] == "paired" for row in central if row["state"] != "unmeasurable"])
    print(f"    the {len(central)} named faces alone: match_rate {matches:.1%}, still_a_face {kept:.1%}")
    for folder in output.iterdir():
        for path in sorted(folder.iterdir())[2:]:
            path.unlink()
    show("LFW, one other photo known", bench.compare(output).summary)


def peer(data, scratch, benchmark):
    pairs = data / "deepprivacy2_lfw"
    bench = benchmark(pairs / "original")
    show("DeepPrivacy2", bench.compare(pairs / "anonymized").summary)
    show("ours, same pictures", bench.compare(anonymized(pairs / "original", scratch)).summary)


def padded(data, scratch):
    """FairFace's crops are tight, and detectors want something around a face."""
    labels = json.loads((data / "fairface_eval" / "labels.json").read_text())
    for name in labels:
        image = cv2.copyMakeBorder(read(data / "fairface_eval" / name), 56, 56, 56, 56, cv2.BORDER_REPLICATE)
        save(scratch / "in" / "fairface" / name, image, quality=95)
    return scratch / "in" / "fairface", labels


def groups(data, scratch, benchmark):
    source, labels = padded(data, scratch)
    rows = benchmark(source).compare(anonymized(source, scratch)).faces
    main = {row["file"]: row for row in sorted(rows, key=lambda row: row["x2"] - row["x1"])}
    ages = {"0-2": "aged 0-2", "3-9": "aged 3-9"}
    for key in (lambda label: ages.get(label["age"], "adults"), lambda label: label["race"]):
        for group in sorted({key(label) for label in labels.values()}):
            own = [row for name, row in main.items() if key(labels[name]) == group and row["state"] != "unmeasurable"]

            def mean(column, own=own):
                return np.mean([row[column] for row in own if row[column] is not None])

            print(
                f"| {group} | {len(own)} | {mean('matches'):.1%} |",
                f"{np.mean([row['state'] == 'paired' for row in own]):.1%} |",
                " | ".join(f"{mean(column):.3g}" for column in ERRORS),
                f"| {mean('same_gender'):.0%} | {mean('same_age_group'):.0%} |",
            )


def donors(data, scratch, benchmark):
    """Does a surrogate match any of the people that the model was fitted on more often than a stranger does?"""
    source, _ = padded(data, scratch)
    output, judge, models = anonymized(source, scratch), FaceNet(), Anonymizer(SETTINGS).models

    def embedded(path):
        image = read(path)
        faces = [
            models.fit_landmarks(image, face) for face in models.detector.find(image) if face.box[2] - face.box[0] > 100
        ]
        return [judge(image, face.landmarks) for face in faces if face.landmarks][:1]

    fitted = read_donors(data / "fairface_fit", models)
    gallery = np.array(list(ordered_map(lambda donor: judge(donor.image, donor.landmarks), fitted)))
    apart = {}
    for name, folder in (("strangers", source), ("surrogates", output)):
        probes = np.array([each for own in ordered_map(embedded, sorted(folder.iterdir())) for each in own])
        apart[name] = distances(probes, gallery, by_cosine=True)
    for name, own in apart.items():
        accepted = [f"{(own < np.quantile(apart['strangers'], share)).mean():.3%}" for share in (0.01, 0.001, 0.0001)]
        print(f"{name} against {len(gallery)} donors: accepted {accepted}; nearest donor {np.median(own.min(1)):.3f}")


def main(data, *parts):
    judge, anonymizer = FaceNet(), Anonymizer(SETTINGS)
    for part in (lfw, peer, groups, donors):
        if not parts or part.__name__ in parts:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(data), Path(scratch), lambda original: Benchmark(original, judge, anonymizer))


if __name__ == "__main__":
    main(*sys.argv[1:])
