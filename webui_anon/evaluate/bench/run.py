"""The benchmark from paths to its three files."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from webui_anon.batch.anonymizer import Anonymizer, PathLike
from webui_anon.batch.output_folder import refuse_inside_an_output
from webui_anon.core.clip import Framing
from webui_anon.core.errors import ConfigError, reason_of
from webui_anon.core.progress import Report, counted
from webui_anon.core.recognizer import Recognizer
from webui_anon.evaluate.bench.collateral import collateral
from webui_anon.evaluate.bench.compare import FileComparison, Row, compare_files
from webui_anon.evaluate.bench.files import ignored_boxes, main_person, media_in, pair_files, subjects
from webui_anon.evaluate.bench.metrics import METRICS, VIDEO_METRICS
from webui_anon.evaluate.bench.pal import Pal4Inpaint
from webui_anon.evaluate.bench.pictures import PictureWriter
from webui_anon.evaluate.bench.readings import FileReading, Reader
from webui_anon.evaluate.bench.summary import summarize
from webui_anon.recognize.arcface import OnnxArcFace
from webui_anon.recognize.deepface import DeepFaceAttributes, DeepFaceRecognizer
from webui_anon.recognize.impostors import shipped_impostors
from webui_anon.report.pages import write_page
from webui_anon.runtime.atomic import make_folder, mark_not_for_release, write_text
from webui_anon.runtime.tables import write_csv
from webui_anon.runtime.threads import ordered_map
from webui_anon.settings.model import Settings
from webui_anon.store.manifest import manifest_of
from webui_anon.store.workfolder import work_folder_of

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_MOST_PICTURES_IN_REPORT = 12
FACE_COLUMNS = (
    *("file", "frame", "person", "x1", "y1", "x2", "y2", "age_group", "gender", "correctly_mapped", "state"),
    *("unchanged", "distance", "threshold", "matches", *(metric.key for metric in METRICS)),
)


@dataclass(frozen=True)
class BenchResult:
    summary: dict[str, Any]
    """As in ``summary.json``."""
    faces: list[dict[str, Any]]
    """As in ``faces.csv``."""


class Benchmark:
    """Compares any number of outputs with one original file or folder, which is analyzed only once."""

    def __init__(
        self,
        original: PathLike,
        recognizer: PathLike | Recognizer | None = None,
        anonymizer: Anonymizer | None = None,
        *,
        deepface_attributes: bool = False,
        pal: PathLike | None = None,
    ) -> None:
        """``recognizer`` judges identity: "arcface", an ONNX file or an object. ``anonymizer`` supplies the models
        that find and read faces. ``pal`` is PAL4Inpaint's TorchScript file.
        """
        self.original = Path(original)
        self._anonymizer = anonymizer or Anonymizer(Settings())
        self._recognizer, self._deepface_attributes, self._pal = recognizer, deepface_attributes, pal
        self._readings: dict[Path, FileReading] = {}

    @cached_property
    def reader(self) -> Reader:
        """Loads every model, and raises ConfigError for any that is missing."""
        models, judge, device = self._anonymizer.models, self._recognizer, self._anonymizer.settings.device
        if judge == "arcface":
            judge = DeepFaceRecognizer("ArcFace", device)
        elif isinstance(judge, str | os.PathLike):
            judge = None if judge == "dlib" else OnnxArcFace(Path(judge))
        attributes = DeepFaceAttributes(device) if self._deepface_attributes else None
        return Reader(
            models, judge or models.exact_embed, attributes, Pal4Inpaint(Path(self._pal), device) if self._pal else None
        )

    def pairs(
        self, anonymized: Path, leave_out: Sequence[Path] = ()
    ) -> tuple[dict[str, Path], dict[str, Path], dict[str, str]]:
        """The originals, the outputs, and which goes with which. Raises ConfigError if none do."""
        inner = [*leave_out, anonymized, work_folder_of(anonymized.resolve())]
        originals = media_in(self.original, inner)
        outputs = media_in(anonymized, [*leave_out, self.original], outputs=True)
        return (
            originals,
            outputs,
            pair_files(originals, outputs, single=self.original.is_file() and anonymized.is_file()),
        )

    def compare(
        self,
        anonymized: PathLike,
        output: PathLike | None = None,
        *,
        pictures: bool = False,
        on_progress: Report = lambda _: None,
    ) -> BenchResult:
        """With ``output``, also write summary.json, faces.csv and report.html there, and ``pictures`` if asked."""
        anonymized, folder = Path(anonymized), None if output is None else Path(output)
        if pictures and not folder:
            raise ConfigError("Comparison pictures need an output folder.")
        if folder and anonymized.is_dir() and folder.resolve().is_relative_to(anonymized.resolve()):
            raise ConfigError(
                f"The results name files and leaks, so they must not go into {anonymized}, which is shared."
            )
        if folder:
            refuse_inside_an_output(folder, "names and leaks")
        originals, outputs, pairs = self.pairs(anonymized, [folder, folder / "pictures"] if folder else [])
        reader, writer = self.reader, PictureWriter(folder / "pictures") if folder and pictures else None
        if folder:
            make_folder(folder)
        if folder and pictures:
            mark_not_for_release(folder, "The pictures and the report in this folder show the original faces.")

        ignored = ignored_boxes(anonymized)

        def compared(name: str) -> FileComparison | dict[str, str]:
            try:
                if originals[name] not in self._readings:
                    self._readings[originals[name]] = reader.original(originals[name])
                original, path = self._readings[originals[name]], outputs[pairs[name]]
                return compare_files(name, original, path, reader, writer, ignored.get(path.resolve(), {}))
            except Exception as error:
                log.debug(f"{name} failed", exc_info=True)
                return {"file": name, "reason": reason_of(error)}

        done, failed = [], []
        for result in counted(ordered_map(compared, pairs, 64), len(pairs), on_progress):
            failed += [result] if isinstance(result, dict) else []
            done += [] if isinstance(result, dict) else [result]

        readings = [self._readings[originals[each.name]] for each in done]
        rows, framings = _with_units(done, readings), {a.name: b.framing for a, b in zip(done, readings, strict=True)}
        judge, (_, manifest) = reader.judge, manifest_of(anonymized)
        summary = {"format_version": FORMAT_VERSION, "original": self.original.name, "anonymized": anonymized.name}
        impostors = shipped_impostors() if judge is reader.models.exact_embed else None
        figures = summarize(rows, collateral({each.name: each.collateral for each in done}), judge, impostors)
        figures["identity"] |= {
            "recognizer": judge.name,
            "judge_selected_results": bool(manifest and manifest.selected_by == judge.name),
        }
        figures["mapping"] |= {
            "detected_in_output": sum(each.detected_in_output for each in done),
            "mean_resolution": np.mean([each.sizes[0] for each in readings], 0).tolist() if readings else None,
        }
        figures["files"] = {
            "compared": len(done),
            "failed": failed,
            "without_output": sorted(originals.keys() - pairs.keys()),
            "without_original": sorted(outputs.keys() - pairs.values()),
            "without_face": [each.name for each in done if not each.rows],
            "notes": [{"file": each.name, "note": note} for each in done for note in each.notes],
        }
        outcome = BenchResult(
            json.loads(json.dumps(summary | figures, allow_nan=False)), [_line(row, framings[row.file]) for row in rows]
        )
        if folder:
            _write(outcome, folder, writer)
        return outcome


def _with_units(files: list[FileComparison], readings: list[FileReading]) -> list[Row]:
    """Give each row its unit, the person that intervals resample. A folder's subject is one unit across its files;
    anyone else is one per file."""
    people = subjects([each.name for each in files])
    for each, reading in zip(files, readings, strict=True):
        main = main_person(reading) if each.name in people else None
        for row in each.rows:
            row.is_subject = row.original.face.person == main
            row.unit = people[each.name] if row.is_subject else f"{each.name}/{row.original.face.person}"
    return [row for each in files for row in each.rows]


def _line(row: Row, framing: Framing) -> dict[str, Any]:
    face = row.original.face
    values = (
        *(row.file, face.frame, face.person, *(round(float(value), 1) for value in framing.stored(face.box))),
        *(row.original.age_group, row.original.gender, row.anonymized is not None, row.state),
        *(row.unchanged, row.distance, row.threshold, row.matches, *(row.values.get(m.key) for m in METRICS)),
    )
    return dict(zip(FACE_COLUMNS, values, strict=True))


def _write(result: BenchResult, folder: Path, writer: PictureWriter | None) -> None:
    write_text(folder / "summary.json", json.dumps(result.summary, indent=1))
    write_csv(folder / "faces.csv", FACE_COLUMNS, result.faces)
    shown = []
    if writer:
        worst_first = dict.fromkeys((each["file"], each["frame"]) for each in (*result.summary["leaks"], *result.faces))
        shown = [
            (name, frame, writer.path(name, frame)) for name, frame in worst_first if writer.path(name, frame).exists()
        ]
    metrics = [asdict(metric) for metric in (*METRICS, *VIDEO_METRICS)]
    write_page(
        folder / "report.html",
        "bench.html",
        s=result.summary,
        metrics=metrics,
        pictures=shown[:_MOST_PICTURES_IN_REPORT],
    )


def benchmark(original: PathLike, anonymized: PathLike, output: PathLike | None = None) -> BenchResult:
    """Measure one output against its original. For several, or another recognizer, use ``Benchmark``."""
    return Benchmark(original).compare(anonymized, output)
