import bz2
import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import platformdirs
import pytest

from tests import assets
from tests.pictures import collins
from webui_anon import ModelError
from webui_anon.cli.console import DownloadBar
from webui_anon.runtime import weights
from webui_anon.runtime.weights import ModelFile, ModelStore


@pytest.fixture
def maker(tmp_path):
    """A folder served on loopback, and its address."""
    folder = tmp_path / "maker"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize("packed", [False, True])
def test_a_model_is_downloaded_once_checked_and_unpacked(tmp_path, maker, monkeypatch, packed):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    served = bz2.compress(b"weights") if packed else b"weights"
    (maker[0] / "m").write_bytes(served)
    model = ModelFile(
        "m.dat", "test", (f"{maker[1]}/moved", f"{maker[1]}/m"), sha256(b"weights"), sha256(served) if packed else None
    )
    assert ModelStore(None, DownloadBar).read(model) == b"weights"
    (maker[0] / "m").unlink()
    assert ModelStore().read(model) == b"weights"


def test_a_download_is_tried_again_after_a_pause(tmp_path, maker, monkeypatch):
    monkeypatch.setattr(weights, "sleep", lambda seconds: seconds and (maker[0] / "m").write_bytes(b"weights"))
    model, store = ModelFile("m.dat", "test", (f"{maker[1]}/m",), sha256(b"weights")), ModelStore(tmp_path / "cache")
    store.fetch(model)
    assert store.read_present(model) == b"weights"


def test_every_model_has_two_addresses():
    assert all(len(set(model.urls)) == 2 for model in weights.MODEL_FILES)


def test_a_failed_download_gives_each_cause_and_leaves_nothing(tmp_path, maker, dead_url, monkeypatch):
    monkeypatch.setattr(weights, "_PAUSES_S", (0,))
    (maker[0] / "tampered").write_bytes(b"other")
    model = replace(weights.YUNET, urls=(f"{maker[1]}/absent", f"{maker[1]}/tampered", dead_url))
    causes = f"(?s)absent: HTTP 404.*tampered: [^\\n]*wrong checksum.*refused.*{model.sha256}"
    with pytest.raises(ModelError, match=causes):
        ModelStore(tmp_path / "cache").fetch(model)
    assert not list((tmp_path / "cache").glob("*"))


@pytest.mark.parametrize("model", weights.MODEL_FILES, ids=lambda model: model.name)
@pytest.mark.parametrize("damaged", [False, True])
def test_a_missing_or_damaged_model_stops_the_run(job, model, damaged):
    folder = job.root / "models"
    folder.mkdir()
    for other in set(weights.MODEL_FILES) - {model}:
        (folder / other.name).symlink_to(assets.MODELS / other.name)
    if damaged:
        (folder / model.name).write_bytes(b"half")
    assert job.add("a.png", collins()).run("--models", folder) == 2
    assert model.urls[0] in job.text
    assert model.sha256 in job.text
    assert not job.out.exists()
    assert job.cli("models", "--no-fetch", "--models", folder) == 2


def test_models_lists_every_file(job):
    assert job.cli("models") == 0
    assert all(model.name in job.text for model in weights.MODEL_FILES)


def test_doctor_needs_a_server_only_if_one_is_asked_for(job, dead_url, monkeypatch):
    monkeypatch.setattr("webui_anon.settings.load.DEFAULT_URL", dead_url)
    assert job.cli("doctor") == 0
    assert job.cli("doctor", "--url", dead_url) == 2
    assert "--api" in job.text
