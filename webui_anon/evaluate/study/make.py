"""Build the questionnaire: one page per method, and a key that stays with the researcher."""

import io
import json
import random
import secrets
from collections.abc import Sequence
from pathlib import Path

import PIL.Image

from webui_anon.batch.output_folder import refuse_inside_an_output
from webui_anon.core.errors import ConfigError, MediaError
from webui_anon.evaluate.bench.files import distinct_names, media_in, pair_files
from webui_anon.media.files import IMAGE_SUFFIXES, open_clip
from webui_anon.report.pages import write_page
from webui_anon.runtime.atomic import make_folder, mark_not_for_release, write_text

FORMAT_VERSION = 1
EACH_KIND = 5
_LONGER_SIDE_PX = 900


def _shown(path: Path, size: tuple[int, int] | None = None) -> tuple[bytes, tuple[int, int]]:
    """Every picture is encoded alike, so that no format, size or metadata tells the kinds apart."""
    try:
        picture = PIL.Image.fromarray(next(open_clip(path).frames()).pixels)
    except (MediaError, OSError) as error:
        raise ConfigError(f"{path}: {error}") from error
    picture.thumbnail((_LONGER_SIDE_PX, _LONGER_SIDE_PX))
    content = io.BytesIO()
    picture.resize(size or picture.size).save(content, "JPEG", quality=92)
    return content.getvalue(), picture.size


def make_study(original: Path, methods: Sequence[Path], folder: Path, seed: int | None) -> dict[str, Path]:
    """Returns each method's page. All pages have the same untouched pictures, sources and order."""
    if (folder / "key.json").exists():
        raise ConfigError(f"{folder} already holds a study, whose responses need its key. Choose another folder.")
    originals = {
        name: path
        for name, path in media_in(original, [folder, *methods]).items()
        if path.suffix.lower() in IMAGE_SUFFIXES
    }
    outputs = [media_in(each, [folder], outputs=True) for each in methods]
    pairs = [pair_files(originals, own, single=False) for own in outputs]
    common = [name for name in originals if all(name in each for each in pairs)]
    if len(common) < 2 * EACH_KIND:
        raise ConfigError(
            f"A study needs {2 * EACH_KIND} photos that every method has an output for, and there are {len(common)}."
        )
    chance = random.Random(seed)
    chosen = chance.sample(common, 2 * EACH_KIND)
    edited = chance.sample([True, False] * EACH_KIND, 2 * EACH_KIND)
    untouched = [_shown(originals[name]) for name in chosen]

    refuse_inside_an_output(folder, "original faces")
    make_folder(folder / "pages")
    mark_not_for_release(folder, "The pages show original faces, and are for the study's participants alone.")
    versions, pages = {}, {}
    for method, own, paired in zip(distinct_names(methods), outputs, pairs, strict=True):
        version = secrets.token_hex(4)
        pictures = [
            _shown(own[paired[name]], size)[0] if is_edited else plain
            for name, is_edited, (plain, size) in zip(chosen, edited, untouched, strict=True)
        ]
        versions[version], pages[method] = method, folder / "pages" / f"study-{version}.html"
        write_page(pages[method], "study.html", version=version, pictures=pictures, format_version=FORMAT_VERSION)
    key = {"format_version": FORMAT_VERSION, "versions": versions, "files": chosen, "edited": edited}
    write_text(folder / "key.json", json.dumps(key, indent=1))
    return pages
