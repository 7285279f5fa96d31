import json
import os
import socket
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from tests import assets
from tests.fakes.webui import FakeWebUI
from tests.pictures import read, save
from webui_anon.analysis import models as models_module
from webui_anon.analysis.models import load_models
from webui_anon.cli.app import app
from webui_anon.runtime.weights import ModelStore

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    if not hasattr(session.config, "workerinput"):
        assets.fetch()


@pytest.fixture(scope="session")
def models():
    return load_models(ModelStore(assets.MODELS))


@pytest.fixture(autouse=True)
def environment(request, monkeypatch, models):
    """No test sees the developer's server, and runs in this process share one set of the real networks."""
    if not request.node.get_closest_marker("live"):
        for name in ("WEBUI_URL", "WEBUI_AUTH"):
            monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("WEBUI_ANON_MODELS", str(assets.MODELS))

    def load(store, *back_ends):
        usual = store.folder == assets.MODELS and back_ends == ("default", "mesh", "cpu")
        return models if usual else load_models(store, *back_ends)

    monkeypatch.setattr(models_module, "load_models", load)


@pytest.fixture(scope="session")
def shared():
    """The labelled data and recorded replies, which only the maintainers have."""
    folder = Path(os.environ.get("WEBUI_ANON_SHARED", Path(__file__).resolve().parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("needs the shared data folder; set WEBUI_ANON_SHARED")
    return folder


@pytest.fixture
def webui():
    """Starts fake servers, and stops them after the test."""
    started = []

    def start(*args, **options):
        started.append(FakeWebUI(*args, **options))
        return started[-1]

    yield start
    for server in started:
        server.close()


@pytest.fixture
def dead_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


class Job:
    """An input folder, an output folder and the command between them."""

    def __init__(self, root):
        self.root, self.input, self.out, self.work = root, root / "in", root / "out", root / "out.work"
        self.input.mkdir()

    def add(self, name, image, **options):
        save(self.input / name, image, **options)
        return self

    def cli(self, *arguments):
        result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
        self.text = result.output
        return result.exit_code

    def run(self, *arguments):
        return self.cli("run", self.input, "-o", self.out, *arguments)

    def output(self, name):
        return read(self.out / name)

    def written(self):
        return sorted(path.relative_to(self.out).as_posix() for path in self.out.rglob("*") if path.is_file())

    def contents(self):
        return {name: (self.out / name).read_bytes() for name in self.written()}

    def faces(self):
        return [json.loads(line) for line in (self.work / "faces.jsonl").read_text().splitlines()]

    def manifest(self):
        return json.loads((self.work / "manifest.json").read_text())


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Job(tmp_path)
