"""The paper's evaluation in the terminal."""

import json
from typing import Any

import typer
from rich.table import Table

from webui_anon.cli.console import out
from webui_anon.cli.summary import PAPER_WARNING
from webui_anon.report.formats import percent

_NAMES = {
    "knn": "1-NN",
    "knn3": "3-NN",
    "knn5": "5-NN",
    "naive_bayes": "Naive Bayes",
    "nearest_centroid": "Nearest centroid",
}


def print_errors(result: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(result, indent=1))
        return
    table = Table("Error of", "Clean pictures", result["method"], "Parrot attack")
    for lda, suffix in (("", ""), ("lda_", " with LDA")):
        for key, name in _NAMES.items():
            table.add_row(
                name + suffix, *(percent(result[f"{side}{lda}{key}_error"]) for side in ("clean_", "", "parrot_"))
            )
    out.print(table)
    radius = "" if result["radius"] is None else f"; radius {result['radius']:.4g}"
    out.print(f"mMSE {result['mmse']:.5f}{radius}. Guessing errs {result['chance_error']:.1%}.")
    out.print(f"{result['method']} is weak: {PAPER_WARNING}")
