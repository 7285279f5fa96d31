"""Pair each original file with its output, and say whose face a file is about."""

import os.path
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

import numpy as np

from webui_anon.batch.inputs import list_inputs
from webui_anon.core.arrays import Array
from webui_anon.core.clip import FALLBACK_SUFFIX
from webui_anon.core.errors import ConfigError
from webui_anon.core.faces import prominence
from webui_anon.evaluate.bench.readings import FileReading, every
from webui_anon.store.manifest import manifest_of, original_names
from webui_anon.store.workfolder import WorkFolder, work_folder_of

_ADDED_ENDING = "_anonymized"  # deface's


def media_in(source: Path, leave_out: list[Path], *, outputs: bool = False) -> dict[str, Path]:
    """By name. What ``--rename`` wrote goes by its input's name, if its work folder is beside it."""
    found, names = (
        list_inputs([source], [path.resolve() for path in leave_out], outputs=outputs),
        original_names(source),
    )
    return {names.get(each.name, each.name): each.path for each in found if not each.skipped_because}


def pair_files(originals: dict[str, Path], outputs: dict[str, Path], *, single: bool) -> dict[str, str]:
    """Original's name -> output's name: the same path or, if that is unambiguous, the same but for its ending."""
    if single:
        return dict(zip(originals, outputs, strict=False))

    def stem(name: str) -> str:
        return os.path.splitext(name)[0].removesuffix(_ADDED_ENDING)

    pairs = {name: name for name in originals if name in outputs}
    unpaired = outputs.keys() - originals
    pairs |= {name: name + FALLBACK_SUFFIX for name in originals.keys() - pairs if name + FALLBACK_SUFFIX in unpaired}
    left: dict[str, list[str]] = defaultdict(list)
    spare: dict[str, list[str]] = defaultdict(list)
    for names, by_stem in ((originals, left), (outputs, spare)):
        for name in names.keys() - pairs.keys() - {*pairs.values()}:
            by_stem[stem(name)].append(name)
    pairs |= {names[0]: spare[key][0] for key, names in left.items() if len(names) == len(spare.get(key, ())) == 1}
    if not pairs:
        raise ConfigError(
            f"No output has the name of an original (such as {next(iter(outputs))} and {next(iter(originals))}). "
            "Give two files, or two folders with the same tree."
        )
    return dict(sorted(pairs.items()))


def ignored_boxes(output: Path) -> dict[Path, dict[int, Array]]:
    """By file and frame, what edits call no face, if the output's records are at hand."""
    folder, manifest = manifest_of(output)
    boxes: dict[Path, dict[int, Array]] = {}
    for file in (file for file in (manifest.files if manifest else ()) if file.output and file.faces.get("ignored")):
        own = boxes[folder / str(file.output)] = {}
        for line in WorkFolder(work_folder_of(folder)).faces_of(file.file):
            if line.status == "ignored":
                own[line.frame] = np.vstack([*own.get(line.frame, ()), line.box])
    return boxes


def subjects(names: list[str]) -> dict[str, str]:
    """File -> person, by the first folder level in which the files differ. Empty unless there are two such folders."""
    folders = [PurePosixPath(name).parts[:-1] for name in names]
    level = sum(1 for _ in takewhile(lambda parts: len(set(parts)) == 1, zip(*folders, strict=False)))
    people = {name: folder[level] for name, folder in zip(names, folders, strict=True) if len(folder) > level}
    return people if len(set(people.values())) > 1 else {}


def main_person(reading: FileReading) -> int | None:
    """Who is seen most, counting a face by its size and by how central it is."""
    weights: dict[int, float] = defaultdict(float)
    for each in every(reading):
        if each.embedding is not None:
            weights[each.face.person] += prominence(each.face, reading.sizes[each.face.frame])
    return max(weights, key=weights.__getitem__, default=None)


def distinct_names(outputs: Sequence[Path]) -> list[str]:
    """What to call each output: its own name, numbered where two share one."""
    names = [each.resolve().name for each in outputs]
    return [name if names.count(name) == 1 else f"{index}-{name}" for index, name in enumerate(names, 1)]
