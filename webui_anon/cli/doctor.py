"""Checks of the models and the server, each with its fix."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from webui_anon.cli.console import DownloadBar, out, plain
from webui_anon.core.errors import AnonError, ModelError
from webui_anon.runtime.weights import MODEL_FILES, ModelStore
from webui_anon.settings.load import with_environment
from webui_anon.settings.model import Settings

if TYPE_CHECKING:
    from webui_anon.methods.inpaint.preflight import Plan
    from webui_anon.methods.inpaint.servers import Server


def _say(good: bool | None, text: str) -> None:
    mark, style = {True: ("ok     ", "green"), False: ("PROBLEM", "red"), None: ("note   ", "yellow")}[good]
    out.print(plain(mark, style), plain(text))


def check_models(settings: Settings, *, fetch: bool) -> bool:
    store = ModelStore(with_environment(settings).models, DownloadBar)
    out.print(plain(f"Models in {store.folder}"))
    good = True
    for model in MODEL_FILES:
        try:
            try:
                content = store.read_present(model)
            except ModelError:
                if not fetch:
                    raise
                store.fetch(model)
                content = store.read_present(model)
            _say(True, f"{model.name} ({model.role}, {len(content) / 1e6:.1f} MB, SHA-256 {model.sha256[:12]})")
        except ModelError as error:
            _say(good := False, str(error))
    return good


def check_engines(settings: Settings) -> bool:
    """Load every network and search a blank picture."""
    try:
        from webui_anon.batch.anonymizer import Anonymizer
        from webui_anon.runtime.onnx import provider

        Anonymizer(settings).models.detector.find(np.zeros((64, 64, 3), np.uint8))
    except ImportError as error:
        _say(False, f"A library does not load: {error}. Install webui-anon again, in a fresh environment.")
        return False
    except AnonError as error:
        _say(False, str(error))
        return False
    _say(True, f"The networks load and run, so CPU methods work. The detectors use onnxruntime's {provider()}.")
    return True


def check_server(settings: Settings, self_test: Path | None = None) -> bool:
    """A server that nobody asked for may be absent: the CPU methods need none.

    With ``self_test``, each server also paints a synthetic face, and that file shows the results.
    """
    from webui_anon.methods.inpaint.payload import load_recipe
    from webui_anon.methods.inpaint.servers import Servers

    asked = settings.method == "inpaint" or bool(os.environ.get("WEBUI_URL"))
    try:
        settings = with_environment(Settings.model_validate(dict(settings) | {"method": "inpaint"}))
        out.print(plain(f"WebUI at {', '.join(settings.urls)}, for {settings.payload}"))
        servers = Servers(settings, load_recipe(settings))
    except AnonError as error:
        _say(False, str(error))
        return False
    optional = "" if asked else " Only --payload and --url need one."
    for cause in filter(None, (server.down_because for server in servers.all)):
        _say(False if asked else None, f"{cause}. Start the WebUI with --api, or set --url or WEBUI_URL.{optional}")
    if not servers.up():
        return not asked
    _describe(servers.up()[0].plan)
    for note in dict.fromkeys(note for server in servers.up() for note in server.plan.recipe.notes):
        _say(None, note)
    all_up = servers.up() == servers.all
    if not self_test:
        _say(None, "Nothing was painted. --self-test shows what the server makes of a face, and if ControlNet acts.")
        return all_up
    with closing(servers):
        return _self_test(settings, servers.up(), self_test) and all_up


def _describe(plan: "Plan") -> None:
    fields = plan.recipe.fields
    _say(True, f"Checkpoint {plan.checkpoints[0]}")
    _say(True, f"Sampler {fields['sampler_name']} {fields.get('scheduler', '')}")
    if refiner := fields.get("refiner_checkpoint"):
        _say(True, f"Refiner {refiner}")
    for unit in plan.recipe.units:
        _say(True, f"ControlNet {unit.module if unit.model == 'None' else unit.model}")


def _self_test(settings: Settings, servers: list["Server"], picture: Path) -> bool:
    import PIL.Image

    from webui_anon.batch.anonymizer import Anonymizer
    from webui_anon.refine.self_test import SelfTest, contact_sheet
    from webui_anon.runtime.atomic import atomic_path

    models, good = Anonymizer(settings, download_bar=DownloadBar).models, True
    tests = [SelfTest(settings, models, server) for server in servers]
    for test in tests:
        out.print(plain(f"Self-test of {test.server.client.url}, on a synthetic face"))
        for verdict in test.verdicts():
            _say(*verdict)
            good &= verdict.good is not False
    with atomic_path(picture) as scratch:
        PIL.Image.fromarray(contact_sheet(tests)).save(scratch, "PNG")
    _say(None, f"Look at {picture}: the upload, the pose map and the result.")
    return good
