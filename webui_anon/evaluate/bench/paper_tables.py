"""The paper's Yale B tables again, as Markdown beside the published values; and its XM2VTS experiments on ORL."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from webui_anon.core.errors import ConfigError
from webui_anon.evaluate.bench.classifiers import Evaluation, Split
from webui_anon.runtime.threads import ordered_map
from webui_anon.settings.model import Settings

_XM2VTS_PIXELS = 321 * 401
_RECOMMENDED: dict[str, dict[str, Any]] = {
    "svd-did": {},
    "svd-sdid": {},
    "pdid-o": {"radius": 10},
    "pdid-m": {"radius": 2},
}


@dataclass(frozen=True)
class _Table:
    title: str
    fixed: dict[str, Any]
    axes: dict[str, list[Any]]
    published: str = ""
    """KNN error %, naive Bayes error % and mMSE of each row in turn. The last axis changes fastest."""

    def points(self) -> list[dict[str, Any]]:
        return [dict(zip(self.axes, values, strict=True)) for values in product(*self.axes.values())]


_LUMINOSITIES = {"luminosity": [0, 100, 150]}
_TABLES = (
    _Table(
        "II. Zeroed coefficients (CZ alone)",
        {"method": "svd-did", "svd_steps": "cz"},
        {"zeroed": [1, 2, 4, 8], **_LUMINOSITIES},
        """92.53 96.43 11.373e-4  79.25 92.53 5.5735e-4  90.12 97.51 13.426e-4
           93.61 97.34 11.910e-4  97.26 96.51 6.0820e-4  93.94 97.51 13.921e-4
           95.60 97.34 12.187e-4  97.34 96.51 6.3574e-4  95.93 97.51 14.195e-4
           96.93 97.34 12.312e-4  97.34 97.51 6.4748e-4  97.26 97.51 14.309e-4""",
    ),
    _Table(
        "IV. Circular averaging (CA alone, alpha 0.8)",
        {"method": "svd-did", "svd_steps": "ca", "alpha": 0.8},
        {"filter_radius": [5, 10, 20], **_LUMINOSITIES},
        """94.85 96.18 1.1050e-4  90.54 97.51 1.4683e-4  97.01 97.51 4.0146e-4
           94.61 96.43 1.2097e-4  89.88 97.51 1.4204e-4  96.93 97.51 3.8905e-4
           94.77 96.43 1.2632e-4  89.88 97.51 1.3986e-4  96.85 97.51 3.8310e-4""",
    ),
    _Table(
        "VII. Modified Sobel filter (MSF on the output of CA, alpha 0.8)",
        {"method": "svd-did", "svd_steps": "ca,msf", "alpha": 0.8},
        {"sobel": [0.2, 0.5, 1.0], **_LUMINOSITIES},
        """94.11 96.35 1.3880e-4  89.38 97.51 1.4197e-4  96.85 97.51 3.8252e-4
           95.19 96.10 1.6637e-4  90.04 97.34 1.7403e-4  96.93 97.51 4.1433e-4
           95.52 95.44 4.4246e-4  90.04 97.01 4.4916e-4  96.93 97.51 6.8898e-4""",
    ),
    _Table(
        "X. SVD-DID",
        {"method": "svd-did"},
        {"zeroed": [1, 2, 4], "luminosity": [0, 100], "alpha": [0.5, 0.8]},
        """93.53 97.34 2.5675e-4  94.85 97.34 2.6036e-4  97.01 97.18 1.2868e-4  97.34 97.51 1.3220e-4
           95.85 97.34 2.6490e-4  95.93 97.34 2.6653e-4  97.34 97.51 1.3655e-4  97.34 97.51 1.3814e-4
           96.68 97.34 2.6912e-4  96.76 97.34 2.6972e-4  97.34 97.51 1.4075e-4  97.34 97.51 1.4131e-4""",
    ),
    _Table(
        "XII. SVD-DID against SVD-SDID",
        {},
        {"zeroed": [0, 1, 2, 4], "method": ["svd-did", "svd-sdid"]},
        """89.21 97.51 1.5260e-4  90.37 97.51 6.4498e-4  97.01 97.18 1.2868e-4  97.34 97.51 6.3664e-4
           97.34 97.51 1.3655e-4  97.34 97.51 6.6453e-4  97.34 97.51 1.4075e-4  97.34 97.51 6.7919e-4""",
    ),
    _Table(
        "XV. PDID-O",
        {"method": "pdid-o"},
        {"radius": [5, 10, 15, 17.4241, 20]},
        "94.94 92.94 .04760  89.96 72.61 .02878  60.83 82.57 .02038  48.30 86.14 .02005  38.67 89.38 .02239",
    ),
    _Table(
        "XVII. PDID-M",
        {"method": "pdid-m"},
        {"radius": [1, 2, 3, 4, 5]},
        "96.76 88.13 .04384  95.02 83.32 .03307  88.71 83.15 .02396  76.51 81.74 .01652  66.14 81.41 .01075",
    ),
)
_HIGHEST = {"svd-did": (97.34, 97.51), "svd-sdid": (97.34, 97.51), "pdid-o": (94.94, 92.94), "pdid-m": (96.76, 88.13)}
_AT_RECOMMENDED = _HIGHEST | {"pdid-o": (89.96, 72.61), "pdid-m": (95.02, 93.32)}
_XM2VTS_RADII: dict[str, list[float]] = {
    "pdid-o": [10, 30, 50, 60, 67.4034, 70, 80, 100, 120],
    "pdid-m": [4, 6, 8, 10, 12, 14],
}


def _markdown(title: str, header: list[str], rows: list[list[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return f"## {title}\n\n" + "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) + "\n"


def _errors(result: dict[str, float]) -> list[str]:
    return [f"{100 * result[key]:.2f}" for key in ("knn_error", "naive_bayes_error")]


def _measured(table: _Table, evaluation: Evaluation) -> list[tuple[Settings, dict[str, float]]]:
    points = [Settings(**table.fixed, **point) for point in table.points()]
    return list(zip(points, ordered_map(evaluation.as_in_paper, points), strict=True))


def _yale(evaluation: Evaluation) -> Iterator[str]:
    every = []
    for table in _TABLES:
        measured, published = _measured(table, evaluation), table.published.split()
        rows = []
        for index, (point, (_, result)) in enumerate(zip(table.points(), measured, strict=True)):
            (knn, bayes), theirs = _errors(result), published[3 * index : 3 * index + 3]
            rows.append(
                [*point.values(), knn, theirs[0], bayes, theirs[1], f"{result['mmse']:.5f}", f"{float(theirs[2]):.5f}"]
            )
        yield _markdown(
            f"Table {table.title}", [*table.axes, "KNN %", "paper", "Naive Bayes %", "paper", "mMSE", "paper"], rows
        )
        every += measured

    def beside(results: dict[str, dict[str, float]], published: dict[str, tuple[float, float]]) -> list[list[Any]]:
        pairs = {method: zip(_errors(result), published[method], strict=True) for method, result in results.items()}
        return [[method, *(cell for pair in own for cell in pair)] for method, own in pairs.items()]

    highest = {
        method: {key: max(r[key] for s, r in every if s.method == method) for key in ("knn_error", "naive_bayes_error")}
        for method in _HIGHEST
    }
    recommended = {
        name: evaluation.as_in_paper(Settings.model_validate({"method": name} | own))
        for name, own in _RECOMMENDED.items()
    }
    header = ["method", "KNN %", "paper", "Naive Bayes %", "paper"]
    yield _markdown("Table XIX. Highest errors", header, beside(highest, _HIGHEST))
    yield _markdown("Table XXI. Errors at the recommended values", header, beside(recommended, _AT_RECOMMENDED))
    yield f"SVDD radius: {evaluation.mean_face.svdd_radius:.2f} (paper: 17.42).\n"


def _orl(evaluation: Evaluation) -> Iterator[str]:
    scale = math.sqrt(evaluation.split.test[0].size / _XM2VTS_PIXELS)
    yield "# ORL, in place of XM2VTS\n"
    yield f"Other people and pictures, so no published value applies. Radii are XM2VTS's times {scale:.3f}.\n"
    tables = [table for table in _TABLES if "radius" not in table.axes]
    tables += [
        _Table(f". {name.upper()}", {"method": name}, {"radius": [round(r * scale, 2) for r in radii]})
        for name, radii in _XM2VTS_RADII.items()
    ]
    for table in tables:
        results = (result for _, result in _measured(table, evaluation))
        rows = [
            [*point.values(), *_errors(r), f"{r['mmse']:.5f}"] for point, r in zip(table.points(), results, strict=True)
        ]
        yield _markdown(f"ORL: {table.title.partition('. ')[2]}", [*table.axes, "KNN %", "Naive Bayes %", "mMSE"], rows)


def paper_tables(data: Path, seed: int = 0) -> Iterator[str]:
    """``data`` holds ``yaleb`` and perhaps ``orl``, or is the Yale B folder itself."""
    yale = data / "yaleb" if (data / "yaleb").is_dir() else data
    if not yale.is_dir():
        raise ConfigError(f"{data} must hold yaleb/, a folder per person of 30x40 crops, and may hold orl/.")
    yield "# Extended Yale B\n"
    yield from _yale(Evaluation(Split.of(yale, seed)))
    if (orl := yale.resolve().parent / "orl").is_dir():
        yield from _orl(Evaluation(Split.of(orl, seed)))
