"""The commands that work on a finished output folder."""

import webbrowser
from pathlib import Path
from typing import Annotated, Any

import typer

from webui_anon.cli.options import Debug, with_settings

Output = Annotated[Path, typer.Argument(metavar="OUT", help="The output folder of a run.")]


@with_settings(["models"])
def verify(output: Output, debug: Debug = False, **flags: Any) -> None:
    """Decode what was written and search it afresh for bare or matching faces, and metadata. Exits 1 on a finding."""
    from webui_anon.cli.console import DownloadBar, out, plain, progress_display, session
    from webui_anon.settings.load import load_settings

    with session(debug):
        from webui_anon.batch.anonymizer import Anonymizer
        from webui_anon.review import verify as checks

        with progress_display() as show:
            findings = checks.verify(output, Anonymizer(load_settings(flags), download_bar=DownloadBar), show)
        for each in findings:
            where = f", frames {each.frames[0]} to {each.frames[1]}, box {each.box}" if each.frames else ""
            out.print(plain(f"{each.file}{where}: {each.detail}", "red"))
        if findings:
            out.print(f"Findings: {len(findings)}. `webui-anon review` shows them, and can cover a region.")
        else:
            out.print("No finding. A face that the detectors cannot see is not excluded.")
    raise typer.Exit(bool(findings))


def review(
    output: Output,
    show: Annotated[bool, typer.Option("--open/--no-open", help="Open the page in a browser.")] = True,
    debug: Debug = False,
) -> None:
    """Write OUT.work/review.html: people, doubtful moments and edits. It holds REAL faces."""
    from webui_anon.cli.console import out, plain, progress_display, session

    with session(debug):
        from webui_anon.review import page

        with progress_display() as progress:
            path = page.write_review(output, progress)
        out.print(plain(f"{path} holds real faces. Do not share it."))
        if show:
            webbrowser.open(path.as_uri())


def report(
    output: Output,
    page: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: OUT.work/report.html.")
    ] = None,
    debug: Debug = False,
) -> None:
    """Write an audit page for an ethics board. It holds no face."""
    from webui_anon.cli.console import out, plain, session

    with session(debug):
        from webui_anon.review import audit

        out.print(plain(audit.write_report(output, page)))


def forget(
    output: Output,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Inputs or outputs, or folders of them.")],
    debug: Debug = False,
) -> None:
    """Remove outputs and all that OUT.work holds of them, as after withdrawn consent. No input is touched."""
    from webui_anon.cli.console import out, plain, session

    with session(debug):
        from webui_anon.review import forget as removal

        for file in removal.forget(output, files):
            out.print(plain(f"Forgotten: {file.file}"))
            if file.source and Path(file.source).exists():
                out.print(plain(f"Its input is still at {file.source}, and a run that has it will make it again."))
        out.print("The review page, the audit page and the exports were removed too; their commands write them again.")


def export(
    output: Output,
    folder: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Default: OUT.work/export.")
    ] = None,
    debug: Debug = False,
) -> None:
    """Write frames.csv (pose, gaze and openness per frame) and spans.csv (frames that coders should not trust)."""
    from webui_anon.cli.console import out, plain, session

    with session(debug):
        from webui_anon.review import export as tables

        out.print(plain(tables.export(output, folder)))
