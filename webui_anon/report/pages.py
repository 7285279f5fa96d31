"""Self-contained HTML pages: no script from elsewhere, no font, no linked picture."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from webui_anon.report import formats
from webui_anon.runtime.atomic import write_text


def _inline(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("webui_anon.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = formats.percent, formats.number, formats.figure, formats.span, formats.frames
    environment.filters |= {each.__name__: each for each in filters} | {"inline": _inline}
    write_text(path, environment.get_template(template).render(values))
