"""The main job on the CPU, as a user runs it."""

import hashlib
import json
import os
import stat
import subprocess
import sys

import numpy as np
import pytest

import webui_anon
from tests.pictures import SAME_PERSON, changed, collins, hopper, identities, nearest, no_face, pair
from webui_anon import Anonymizer, MediaError, NoFaceError, Settings, anonymize, anonymize_image
from webui_anon.core.geometry import iou
from webui_anon.media.image import ImageClip


def test_the_output_mirrors_the_input_and_the_work_folder_tells_all(job, models):
    job.add("a.png", pair()).add("día 1/子供 [x].JPG", hopper(), format="JPEG").add("wall.png", no_face())
    (job.input / "notes.txt").write_text("names and dates")
    (job.input / "._a.png").write_text("litter")
    (job.input / "día 1" / "loop").symlink_to(job.input)
    assert job.run("--seed", 3) == 0
    assert job.written() == ["a.png", "día 1/子供 [x].JPG"]
    assert "Held back: wall.png" in job.text
    assert "anonymous" not in job.text.lower()
    assert nearest(models, job.output("a.png"), pair()) > SAME_PERSON
    assert len(identities(models, job.output("a.png"))) == 2

    faces = job.faces()
    assert [(face["file"], face["frame"], face["track"]) for face in faces[:2]] == [("a.png", 0, 0), ("a.png", 0, 1)]
    assert {(face["method"], face["status"]) for face in faces} == {("surrogate", "ok")}
    assert iou(np.array([faces[0]["box"]]), np.array([[82, 62, 174, 178]]))[0, 0] > 0.7
    manifest = job.manifest()
    files = {file["file"]: file for file in manifest["files"]}
    assert (files["wall.png"]["status"], files["notes.txt"]["status"]) == ("held_back", "skipped")
    assert files["a.png"]["output_sha256"] == hashlib.sha256((job.out / "a.png").read_bytes()).hexdigest()
    assert (manifest["format_version"], manifest["settings"]["seed"]) == (2, 3)
    assert stat.S_IMODE(job.work.stat().st_mode) == 0o700


@pytest.mark.parametrize("mask", ["hull", "box", "ellipse"])
@pytest.mark.parametrize("method", ["surrogate", "cover", "blur", "pixelate"])
def test_each_method_and_mask_changes_the_face_and_nothing_far_from_it(job, method, mask):
    assert job.add("a.png", collins()).run("--method", method, "--mask", mask) == 0
    touched = changed(collins(), job.output("a.png"))
    assert touched[80:165, 95:160].mean() > 0.97
    touched[20:215, 50:205] = False
    assert not touched.any()
    assert job.faces()[0]["method"] == method


def test_identities_come_from_the_folders_secret_or_the_seed(job):
    job.add("a.png", collins()).add("b.png", collins())

    def result(output, *flags):
        assert job.cli("run", job.input, "-o", output, *flags) == 0
        return (job.root / output / "a.png").read_bytes()

    assert result("one") == result("one") != result("two")
    assert result("one") != (job.root / "one" / "b.png").read_bytes()
    assert result("one", "--seed", 5) == result("two", "--seed", 5) != result("two", "--seed", 6)
    assert (job.root / "one.work" / "secret").read_text() not in (job.root / "one.work" / "manifest.json").read_text()


def test_no_face_copy_releases_the_same_pixels(job):
    assert job.add("wall.png", no_face()).run("--no-face", "copy") == 0
    assert np.array_equal(job.output("wall.png"), no_face())
    assert job.run() == 0
    assert job.written() == []


def test_a_bad_file_fails_by_name_and_the_rest_are_done(job):
    job.add("good.png", collins()).add("cut.jpg", collins())
    assert job.run() == 0
    (job.input / "cut.jpg").write_bytes((job.input / "cut.jpg").read_bytes()[:3000])
    (job.input / "empty.png").touch()
    (job.input / "text\x1b[2J.jpg").write_text("hello")
    (job.input / "gone.png").symlink_to("nowhere")
    assert job.run() == 1
    assert job.written() == ["good.png"]  # the earlier cut.jpg does not stand as this run's result
    assert all(f"Failed: {name}" in job.text for name in ("cut.jpg", "empty.png", "gone.png", "text\\x1b[2J.jpg"))
    assert {face["file"] for face in job.faces()} == {"good.png"}


def test_an_error_is_never_no_faces(job, models, monkeypatch):
    monkeypatch.setattr(models.detector.finder, "_yunet", lambda *_: 1 / 0)
    assert job.add("a.png", collins()).run("--no-face", "copy") == 1
    assert job.written() == []
    assert "Traceback" not in job.text


def test_a_failed_write_leaves_no_file(job, monkeypatch):
    def write(self, path, edits):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(ImageClip, "write", write)
    assert job.add("a.png", collins()).run() == 1
    assert job.written() == []
    assert "No space left" in job.text


def test_inputs_and_other_peoples_files_are_never_overwritten(job):
    job.add("a.png", collins())
    before = (job.input / "a.png").read_bytes()
    for source, output in ((job.input, job.input), (job.input / "a.png", job.input), (job.input, job.root)):
        assert job.cli("run", source, "-o", output) == 2
    job.out.mkdir()
    os.link(job.input / "a.png", job.out / "a.png")
    assert job.run() == 1
    assert (job.input / "a.png").read_bytes() == (job.out / "a.png").read_bytes() == before


def test_an_output_inside_the_input_is_not_read_again(job):
    job.add("a.png", collins())
    for _ in range(2):
        assert job.cli("run", job.input, "-o", job.input / "out") == 0
    assert [path.name for path in (job.input / "out").iterdir()] == ["a.png"]


def test_the_manifest_describes_every_run_into_a_folder(job):
    job.add("a.png", collins()).add("b.png", hopper())
    job.cli("run", job.input / "a.png", "-o", job.out, "--method", "cover")
    job.cli("run", job.input / "b.png", "-o", job.out)
    manifest = job.manifest()
    assert [face["method"] for face in job.faces()] == ["cover", "surrogate"]
    assert manifest["earlier_runs"][manifest["files"][0]["run"]]["settings"]["method"] == "cover"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [(["missing"], "missing"), ([], "input"), (["in"], "no picture"), (["in", "-o", "x.jpg"], "must be a folder")],
)
def test_bad_usage_is_exit_2(job, arguments, named):
    assert job.cli("run", *arguments) == 2
    assert named in job.text
    assert [path.name for path in job.root.iterdir()] == ["in"]


def test_a_newer_work_folder_is_left_alone(job):
    job.work.mkdir()
    (job.work / "manifest.json").write_text(json.dumps({"format_version": 99}))
    assert job.add("a.png", collins()).run() == 2
    assert "newer" in job.text


def test_python_api(job):
    result = anonymize(job.add("a.png", collins()).input, job.out, Settings(seed=1))
    assert (result.exit_code, [file.faces for file in result.files]) == (0, [{"ok": 1}])
    given = collins().copy()
    single = Anonymizer(Settings(method="cover")).image(given)
    assert np.array_equal(given, collins())
    assert single.faces[0].face.landmarks.at(webui_anon.Part.LEFT_PUPIL)[0] > 140
    assert len(np.unique(single.image[90:150, 100:155].reshape(-1, 3), axis=0)) == 1
    with pytest.raises(NoFaceError):
        anonymize_image(no_face())
    with pytest.raises(MediaError, match="uint8"):
        anonymize_image(collins() / 255)
    assert all(getattr(webui_anon, name) for name in webui_anon.__all__)


def test_help_loads_no_model_library():
    heavy = "{'numpy', 'cv2', 'onnxruntime', 'av', 'requests'}"
    code = f"import sys; from webui_anon.cli.app import app; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
