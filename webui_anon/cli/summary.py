"""What a run did, for the person who ran it."""

from collections import defaultdict

from rich.table import Table

from webui_anon.cli.console import out, plain
from webui_anon.core.results import FaceStatus, FileStatus, RunResult
from webui_anon.settings.model import PAPER_METHODS, Settings

_MOST_SKIPPED_SHOWN = _MOST_PATCHED_SHOWN = 10
_MOST_NAMED = 3
_MUCH_PATCHED, _MUCH_IN_ONE_FRAME = 0.1, 0.3
PAPER_WARNING = (
    "it is made to fool simple classifiers while people still recognize the face, "
    "and a parrot attack (a classifier trained on such pictures) undoes it."
)


def _print_patched(result: RunResult) -> None:
    shares = ((file.patched_share or 0, file.worst_patched_share or 0, file) for file in result.files)
    much = [each for each in shares if each[0] >= _MUCH_PATCHED or each[1] >= _MUCH_IN_ONE_FRAME]
    for share, worst, file in sorted(much, key=lambda each: -each[0])[:_MOST_PATCHED_SHOWN]:
        at_worst = f", and {worst:.0%} at worst" if file.frames > 1 else ""
        out.print(plain(f"Under patches: {share:.0%} of {file.file}{at_worst}", "yellow"))
    if more := len(much[_MOST_PATCHED_SHOWN:]):
        out.print(f"Under patches: much of {more} more, listed in manifest.json", style="yellow")


def _print_other_runs(result: RunResult) -> None:
    for file in result.without_input:
        out.print(plain(f"Its input is gone, but this output remains: {file.output} (from {file.source})", "yellow"))
    if result.without_input:
        out.print(plain(f"To remove one and all records of it: webui-anon forget {result.output} FILE"))
    for file in result.outdated[:_MOST_SKIPPED_SHOWN]:
        out.print(plain(f"Made without today's fixes, so run its input again: {file.output}", "yellow"))
    if more := len(result.outdated[_MOST_SKIPPED_SHOWN:]):
        out.print(f"Made without today's fixes: {more} more", style="yellow")


def print_summary(result: RunResult, settings: Settings) -> None:
    files: dict[FileStatus, str] = {
        "written": "Files written",
        "dry_run": "Files tried",
        "held_back": "Files held back: no clear face found",
        "failed": "Files failed",
        "skipped": "Files skipped",
    }
    faces: dict[FaceStatus, str] = {
        "ok": f"Faces replaced ({settings.method})",
        "covered": "Faces patched: doubtful, no mesh or surrogate, or by an edit",
        "kept": "Faces KEPT as they are, by an edit",
        "ignored": "Patches removed by an edit, as no face",
        "fallback": f"Faces that took the fallback ({settings.fallback})",
    }
    counts = {label: len(result.with_status(status)) for status, label in files.items()}
    counts["Of all files, already done by an earlier run"] = sum(file.resumed for file in result.files)
    counts |= {label: result.face_count(status) for status, label in faces.items()}
    counts["Faces that still resemble the real one"] = sum(file.resembling for file in result.files)
    counts["Requests written" if settings.dry_run else "Requests to the WebUI"] = sum(f.requests for f in result.files)
    table = Table("", "", show_header=False)
    table.columns[1].justify = "right"
    for label, count in counts.items():
        if count:
            table.add_row(label, f"{count:,}")
    out.print(table)
    if any(file.frames > 1 for file in result.files):
        out.print("In video, a face counts once per frame.")

    skipped = result.with_status("skipped")
    for file in skipped[:_MOST_SKIPPED_SHOWN]:
        out.print(plain(f"Skipped: {file.file}", "dim"))
    if skipped[_MOST_SKIPPED_SHOWN:]:
        out.print(f"Skipped: {len(skipped) - _MOST_SKIPPED_SHOWN} more, listed in manifest.json", style="dim")
    for file in result.with_status("held_back"):
        out.print(plain(f"Held back: {file.file}", "yellow"))
    if result.with_status("held_back"):
        out.print(
            "A held-back file may hold a missed face. Look at it; an edit or --no-face copy then releases it, cleaned."
        )
    for file in result.with_status("failed"):
        out.print(plain(f"Failed: {file.file}: {file.reason}", "red"))
    _print_patched(result)
    _print_other_runs(result)
    noted = defaultdict(list)
    for file in result.files:
        for note in file.notes:
            noted[note].append(file.file)
    for note, names in noted.items():
        out.print(plain(f"In {', '.join(names) if len(names) <= _MOST_NAMED else f'{len(names)} files'}: {note}."))

    if settings.dry_run:
        out.print(plain(f"Dry run: nothing was sent. The requests are in {result.work / 'requests'}"))
        return
    used = {settings.method, settings.fallback if result.face_count("fallback") else None}
    for method in sorted(filter(None, used)):
        if method in ("blur", "pixelate"):
            out.print(f"{method} is weak: a recognizer trained on such pictures can undo it.", style="yellow")
        elif method in PAPER_METHODS:
            out.print(f"{method} is weak: {PAPER_WARNING}", style="yellow")
    if settings.init == "original":
        out.print("Real faces were uploaded (--init original), and the results may still match them.", style="yellow")
    if result.with_status("written"):
        out.print(plain(f"Risk reduced in {result.output}"))
        out.print("Hair, ears, body, room and burnt-in text can still identify. `webui-anon review` shows where.")
        if settings.rename:
            out.print(plain(f"The key to the names is {result.work / 'names.csv'}"))
        else:
            out.print("File and folder names are kept, and can identify too. --rename gives neutral ones.")
    out.print(plain(f"Private records, not for sharing: {result.work}"))
