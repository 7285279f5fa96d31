"""A sweep in the terminal."""

from pathlib import Path
from typing import Any

from rich.table import Table

from webui_anon.cli.console import DownloadBar, out, plain, progress_display
from webui_anon.evaluate.sweep.points import Point
from webui_anon.evaluate.sweep.run import Sweep
from webui_anon.report.formats import number, percent


def run_sweep(source: Path, folder: Path, points: list[Point], judges: dict[str, Any]) -> int:
    """Returns the exit code."""
    with progress_display() as show:
        results = Sweep(source, folder, points, judges, show, DownloadBar).run()
    table = Table("Point", "Match at 1%", "Privacy", "Expression", "Artifacts")
    for each in results:
        cells = ["failed"]
        if summary := each["summary"]:
            cells = [percent(summary["identity"]["match_rate"])]
            cells += [number(summary["scores"][name]) for name in ("privacy", "expression", "artifacts")]
        table.add_row(plain(each["label"][:60]), *cells)
    out.print(table)
    out.print(plain(f"Report: {folder / 'report.html'}. These outputs are not for release."))
    return 0 if all(each["summary"] for each in results) else 1
