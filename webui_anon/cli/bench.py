"""The benchmark in the terminal."""

from pathlib import Path
from typing import Any

from rich.table import Column, Table

from webui_anon.cli.console import out, plain, progress_display
from webui_anon.evaluate.bench.collateral import MUCH
from webui_anon.evaluate.bench.files import distinct_names
from webui_anon.evaluate.bench.metrics import METRICS, VIDEO_METRICS
from webui_anon.evaluate.bench.run import Benchmark
from webui_anon.report.formats import figure, frames, number, percent, span

_MOST_LEAKS_SHOWN, _MOST_FRAMES_SHOWN = 5, 3
_RATES = {
    "match_rate": "Match at 1% false accepts",
    "match_rate_at_0_1_percent": "Match at 0.1% false accepts",
    "fixed_threshold_match_rate": "Match at the fixed threshold",
    "rank1": "Rank-1 identification",
    "parrot_rank1": "Parrot attack",
}


def run_benchmark(benchmark: Benchmark, outputs: list[Path], folder: Path, *, pictures: bool) -> int:
    """One output's results go into ``folder``; several get a subfolder each. Returns the exit code."""
    for each in outputs:
        benchmark.pairs(each)  # a mistyped last path must not show only after the first is measured
    summaries = {}
    for name, each in zip(distinct_names(outputs), outputs, strict=True):
        target = folder if len(outputs) == 1 else folder / name
        with progress_display() as show:
            summaries[name] = benchmark.compare(each, target, pictures=pictures, on_progress=show).summary
        _print_findings(name, summaries[name])
        out.print(plain(f"Report: {target / 'report.html'}"))
    out.print(_table(summaries))
    return 1 if any(summary["files"]["failed"] for summary in summaries.values()) else 0


def _print_findings(name: str, summary: dict[str, Any]) -> None:
    faces, files = summary["faces"], summary["files"]
    style = "red" if faces["leaking"] else ""
    out.print(
        plain(
            f"{name}: {faces['leaking']} of {faces['detected']} faces leak; {faces['unchanged']} are unchanged.", style
        )
    )
    for leak in summary["leaks"][:_MOST_LEAKS_SHOWN]:
        out.print(
            plain(
                f"  {leak['kind']}: {leak['file']}, frame {frames(leak['frames'])}, distance {number(leak['distance'])}"
            )
        )
    for each in summary["collateral"]["worst_frames"][:_MOST_FRAMES_SHOWN]:
        if each["changed_share"] > MUCH:
            where = f"{each['file']}, frame {each['frame']}"
            out.print(plain(f"  {percent(each['changed_share'])} changed outside heads: {where}", "yellow"))
    for failure in files["failed"]:
        out.print(plain(f"Not compared: {failure['file']}: {failure['reason']}", "red"))
    for key, text in (("without_output", "originals have no output"), ("without_original", "outputs have no original")):
        if files[key]:
            out.print(plain(f"{len(files[key])} {text}, such as {files[key][0]}.", "yellow"))
    if summary["identity"]["judge_selected_results"]:
        out.print(
            "The judging recognizer also selected these results, which flatters them. See --recognizer.", style="yellow"
        )


def _table(summaries: dict[str, dict[str, Any]]) -> Table:
    table = Table(
        "",
        *(Column(plain(name)) for name in summaries),
        caption="In brackets: 95% intervals. Means are of paired faces only.",
    )

    def add(label: str, cells: list[str]) -> None:
        table.add_row(label, *cells)

    def with_span(text: str, ends: list[float] | None, is_share: bool) -> str:
        return f"{text} ({span(ends, is_share)})" if ends else text

    every = list(summaries.values())
    for key, label in _RATES.items():
        add(label, [with_span(percent(s["identity"][key]), s["identity"].get(f"{key}_ci"), True) for s in every])
    add(
        "Strangers accepted at the fixed threshold",
        [percent(s["identity"]["fixed_threshold_chance_rate"]) for s in every],
    )
    table.add_section()
    add("Faces paired / covered / unpaired", ["{paired} / {covered} / {unpaired}".format(**s["faces"]) for s in every])
    add("Picture changed outside heads", [percent(s["collateral"]["changed_share"], 2) for s in every])
    for metric in (*METRICS, *VIDEO_METRICS):
        own = [s[metric.section][metric.key] for s in every]
        add(
            metric.label,
            [with_span(figure(each["mean"], metric.is_share), each.get("ci"), metric.is_share) for each in own],
        )
    table.add_section()
    for name in every[0]["scores"]:
        add(f"Score: {name}", [number(s["scores"][name]) for s in every])
    return table
