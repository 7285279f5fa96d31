"""Flags, made from the fields of Settings."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from webui_anon.settings.model import Settings, group_of

Command = Callable[..., None]
Debug = Annotated[bool, typer.Option("--debug", help="Show tracebacks.")]


def _option(name: str) -> inspect.Parameter:
    field = Settings.model_fields[name]
    kind: Any = field.annotation
    kinds = (kind, *get_args(kind)) if len(get_args(kind)) <= 2 or get_origin(kind) is Literal else ()
    kind = next((each for each in kinds if each in (bool, int, float, Path) or get_origin(each) is Literal), str)
    kind = list[str] if list[str] in get_args(field.annotation) else kind
    flag = "--" + name.replace("_", "-")
    if kind is bool and field.default is not False:
        flag += f"/--no-{flag[2:]}"
    metavar = field.json_schema_extra.get("metavar") if isinstance(field.json_schema_extra, dict) else None
    text = f"{field.description}" + ("" if field.default is None or kind is bool else f" Default: {field.default}.")
    option = typer.Option(
        flag, help=text, rich_help_panel=group_of(name), metavar=str(metavar) if metavar else None, show_default=False
    )
    # An unset flag is None, so that the settings can tell a default from a choice.
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def with_settings(names: Iterable[str]) -> Callable[[Command], Command]:
    """Give a command that takes ``**flags`` one option for each named setting."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        added = [_option(name) for name in names]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in own + added}
        return command

    return decorate
