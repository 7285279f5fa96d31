"""``webui-anon study``."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

study = typer.Typer(help="Build the thesis's questionnaire, and score its responses.", no_args_is_help=True)


@study.command()
def make(
    original: Annotated[Path, typer.Argument(help="A folder of at least ten photos.")],
    anonymized: Annotated[list[Path], typer.Argument(help="One output folder per method.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The study's folder.")] = Path("study"),
    seed: Annotated[int | None, typer.Option(help="Repeats the choice and order of pictures.")] = None,
) -> None:
    """Write one static page per method, with five untouched and five anonymized pictures."""
    from webui_anon.cli.console import out, plain, session

    with session():
        from webui_anon.evaluate.study.make import make_study

        for method, page in make_study(original, anonymized, output, seed).items():
            out.print(plain(f"{method}: {page}"))
        out.print("Each page shows five ORIGINAL photos, so use only photos that participants may see.", style="yellow")
        out.print(plain(f"Give each participant one page. Keep {output / 'key.json'}, which holds the answers."))


@study.command()
def score(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")],
    responses: Annotated[
        list[Path] | None, typer.Argument(help="Saved files, or folders of them. Default: DIR.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Turn saved responses into the thesis's Table 5.30."""
    from rich.table import Column, Table

    from webui_anon.cli.console import out, plain, session

    def cell(value: Any) -> str:
        if isinstance(value, dict):
            return f"{value['mean']:.2f} ± {value['std']:.2f}"
        return "no responses" if value is None else f"{value:.2%}" if isinstance(value, float) else str(value)

    with session():
        from webui_anon.evaluate.study.score import ROWS, score_study

        methods = score_study(folder, responses or [folder])
        if as_json:
            typer.echo(json.dumps(methods, indent=1))
            return
        table = Table("", *(Column(plain(method)) for method in methods))
        for key, label in ROWS.items():
            table.add_row(label, *(cell(column[key]) for column in methods.values()))
        out.print(table)
