"""The commands. Each imports what it needs when it runs, so that ``--help`` is quick."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from webui_anon.cli import review
from webui_anon.cli.options import Debug, with_settings
from webui_anon.cli.study import study
from webui_anon.settings.model import BACK_ENDS, PAPER, PAYLOAD, PaperMethod, Settings, group_of, names_in

app = typer.Typer(
    help="Replace faces in photos and video, keeping pose, gaze and expression. Risk is reduced, not removed.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(study, name="study")
_SELF_TEST = "self-test.png"
ALL_SETTINGS = [name for name in Settings.model_fields if group_of(name)]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any setting or payload key. May be repeated.")
]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"webui-anon {version('webui-anon')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    pass


@app.command()
@with_settings(ALL_SETTINGS)
def run(
    inputs: Annotated[
        list[Path] | None, typer.Argument(help="Files or folders. Default: ./input.", show_default=False)
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The output folder.")] = Path("output"),
    assignments: Assignments = None,
    debug: Debug = False,
    **flags: Any,
) -> None:
    """Replace every face in photos and video.

    Exit 0: done as asked. 1: some files failed. 2: bad usage or set-up, nothing done. 3: some faces took the fallback.
    """
    from webui_anon.cli.console import DownloadBar, progress_display, session
    from webui_anon.settings.load import load_settings

    with session(debug):
        settings = load_settings(flags, assignments or ())
        from webui_anon.batch.anonymizer import Anonymizer
        from webui_anon.cli.summary import print_summary

        with progress_display() as show:
            result = Anonymizer(settings, download_bar=DownloadBar).run(inputs or ["input"], output, show)
        print_summary(result, settings)
    raise typer.Exit(result.exit_code)


@app.command()
@with_settings(
    [
        *"models payload url auth ca_bundle allow_plain_http model_family timeout".split(),
        *names_in(PAYLOAD),
        *names_in(BACK_ENDS),
    ]
)
def doctor(
    self_test: Annotated[
        bool, typer.Option("--self-test", help="Have the WebUI paint a synthetic face, with and without ControlNet.")
    ] = False,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.png", help="The self-test's picture, or a folder for it.")
    ] = Path(_SELF_TEST),
    assignments: Assignments = None,
    debug: Debug = False,
    **flags: Any,
) -> None:
    """Check the models and the WebUI, and say how to fix what is wrong. Exits 2 on a problem."""
    from webui_anon.cli.console import session
    from webui_anon.cli.doctor import check_engines, check_models, check_server
    from webui_anon.settings.load import load_settings

    with session(debug):
        about_server = self_test or assignments or any(flags[name] is not None for name in names_in(PAYLOAD))
        settings = load_settings(flags | {"method": "inpaint" if about_server else None}, assignments or ())
        picture = (output if output.suffix.lower() == ".png" else output / _SELF_TEST) if self_test else None
        good = [check_models(settings, fetch=self_test) and check_engines(settings), check_server(settings, picture)]
    raise typer.Exit(0 if all(good) else 2)


@app.command()
@with_settings(["models"])
def models(
    fetch: Annotated[bool, typer.Option(help="Download what is missing from its maker.")] = True, **flags: Any
) -> None:
    """List the model files, and fetch any that are missing. Exits 2 unless all are there."""
    from webui_anon.cli.console import session
    from webui_anon.cli.doctor import check_models
    from webui_anon.settings.load import load_settings

    with session():
        good = check_models(load_settings(flags), fetch=fetch)
    raise typer.Exit(0 if good else 2)


for command in (review.verify, review.review, review.report, review.export, review.forget):
    app.command()(command)

Judge = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE.onnx", help="Judge identity with dlib (default), arcface (deepface) or an ONNX file."
    ),
]
Attributes = Annotated[
    Literal["default", "deepface"] | None,
    typer.Option(help="deepface adds race and emotion, and gives age and gender."),
]
Pal = Annotated[
    Path | None, typer.Option(metavar="FILE", help="PAL4Inpaint's TorchScript file, for the artifact ratio.")
]


def _judges(profile: str | None, recognizer: str | None, attributes: str | None, pal: Path | None) -> dict[str, Any]:
    """The arguments of a Benchmark. The thesis judges by deepface."""
    thesis = profile == "thesis"
    return {
        "recognizer": recognizer or ("arcface" if thesis else None),
        "deepface_attributes": attributes == "deepface" or (thesis and attributes is None),
        "pal": pal,
    }


@app.command()
@with_settings(["models", *names_in(BACK_ENDS)])
def bench(
    original: Annotated[Path, typer.Argument(help="A file or folder of photos or video.")],
    anonymized: Annotated[list[Path], typer.Argument(help="What any tool made of it. Several are shown side by side.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the results go.")] = Path(
        "bench"
    ),
    recognizer: Judge = None,
    attributes: Attributes = None,
    pal: Pal = None,
    pictures: Annotated[
        bool, typer.Option("--pictures", help="Also draw comparisons, which hold ORIGINAL faces.")
    ] = False,
    debug: Debug = False,
    **flags: Any,
) -> None:
    """Measure privacy and what is kept: writes summary.json, faces.csv and report.html.

    Exit 0: measured, whatever was found. 1: some files could not be compared. 2: bad usage.
    """
    from webui_anon.cli.console import DownloadBar, session
    from webui_anon.settings.load import load_settings

    with session(debug):
        from webui_anon.batch.anonymizer import Anonymizer
        from webui_anon.cli.bench import run_benchmark
        from webui_anon.evaluate.bench.run import Benchmark

        anonymizer = Anonymizer(load_settings(flags | {"method": "surrogate"}), download_bar=DownloadBar)
        benchmark = Benchmark(original, anonymizer=anonymizer, **_judges(flags["profile"], recognizer, attributes, pal))
        code = run_benchmark(benchmark, anonymized, output, pictures=pictures)
    raise typer.Exit(code)


@app.command()
@with_settings(name for name in ALL_SETTINGS if name not in ("fallback", "dry_run", "rename", "edits", "clear_edits"))
def sweep(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A file or folder of photos or video.")],
    vary: Annotated[list[str], typer.Option(metavar="KEY=V1,V2", help="Any setting or payload key. May be repeated.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where the results go.")] = Path(
        "sweep"
    ),
    grid: Annotated[bool, typer.Option("--grid", help="Every combination, not one key at a time.")] = False,
    base: Annotated[bool, typer.Option("--base", help="Also run the base, with nothing varied.")] = False,
    recognizer: Judge = None,
    attributes: Attributes = None,
    pal: Pal = None,
    assignments: Assignments = None,
    debug: Debug = False,
    **flags: Any,
) -> None:
    """Run and measure one input at many settings: writes results.csv and report.html. The same command resumes.

    Exit 0: every point was measured. 1: some failed. 2: bad usage or set-up, nothing done.
    """
    from webui_anon.cli.console import session

    with session(debug):
        from webui_anon.cli.sweep import run_sweep
        from webui_anon.evaluate.sweep.points import points_for

        points = points_for(flags, assignments or (), vary, grid=grid, base=base)
        code = run_sweep(source, output, points, _judges(flags["profile"], recognizer, attributes, pal))
    raise typer.Exit(code)


@app.command()
@with_settings(["seed", *(name for name in names_in(PAPER) if name not in ("aligned_size", "whole_image"))])
def bench_classifiers(
    dataset: Annotated[Path, typer.Argument(help="A folder per person of cropped faces, all of one size.")],
    method: Annotated[PaperMethod, typer.Option(help="The method to evaluate.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with errors as fractions.")] = False,
    assignments: Assignments = None,
    debug: Debug = False,
    **flags: Any,
) -> None:
    """Evaluate an SVD or projection method as its paper does, and under a parrot attack."""
    from webui_anon.cli.console import session
    from webui_anon.settings.load import load_settings

    with session(debug):
        settings = load_settings(flags | {"method": method}, assignments or ())
        from webui_anon.cli.classifiers import print_errors
        from webui_anon.evaluate.bench.classifiers import Evaluation, Split

        print_errors(
            Evaluation(Split.of(dataset, settings.seed or 0), settings.svdd_c).in_full(settings), as_json=as_json
        )


@app.command()
def paper_tables(data: Annotated[Path, typer.Argument(help="A folder that holds yaleb/ and orl/.")]) -> None:
    """Print the SVD paper's tables, measured again, beside the published values."""
    from webui_anon.cli.console import session

    with session():
        from webui_anon.evaluate.bench.paper_tables import paper_tables as tables

        for text in tables(data):
            typer.echo(text)
