"""One contract for the default back ends and the extras. The extras' cases run with ``make test-backends``."""

import json

import numpy as np
import pytest

from tests import assets
from tests.pictures import changed, collins, hopper, meshed, read
from webui_anon import Part
from webui_anon.analysis.models import load_models
from webui_anon.core.expression import Expression
from webui_anon.core.geometry import bounds, iou
from webui_anon.core.landmarks import WflwLandmarks
from webui_anon.core.recognizer import distance
from webui_anon.evaluate.bench.pal import Pal4Inpaint
from webui_anon.landmarks import spiga
from webui_anon.mask.shapes import mask_of
from webui_anon.methods.inpaint.pose_map import pose_map
from webui_anon.recognize.deepface import DeepFaceRecognizer
from webui_anon.runtime.weights import ModelStore

pytestmark = pytest.mark.filterwarnings("ignore")  # the libraries' own deprecations
extra = pytest.mark.backends


def loaded(request, **back_ends):
    is_default = set(back_ends.values()) <= {"default", "mesh"}
    return load_models(ModelStore(assets.MODELS if is_default else request.getfixturevalue("folder")), **back_ends)


@pytest.mark.parametrize(
    "detector", ["default", *(pytest.param(name, marks=extra) for name in ("yolo", "default+yolo"))]
)
def test_a_detector_gives_scored_boxes_in_the_pictures_own_pixels(request, detector):
    image = np.pad(collins(), ((0, 0), (0, 300), (0, 0)))
    faces = loaded(request, detector=detector).detector.find(image)
    boxes = np.array([face.box for face in faces])
    assert all(0 < face.score <= 1 for face in faces)
    assert (boxes[:, :2] < boxes[:, 2:]).all()
    assert (boxes > -20).all()
    assert (boxes[:, 2:] < [576, 276]).all()
    if "default" in detector:
        assert iou(boxes, np.array([[82, 62, 174, 178]])).max() > 0.7
    if "yolo" in detector:
        assert boxes[:, 2].max() > 500
        assert min(face.score for face in faces) >= 0.5


@pytest.mark.parametrize("landmarks", ["mesh", pytest.param("spiga", marks=extra)])
@pytest.mark.parametrize("turn", [0, 1])
def test_landmarks_feed_masks_pose_maps_and_measures(request, landmarks, turn):
    image = np.ascontiguousarray(np.rot90(collins(), turn))
    (face,) = meshed(loaded(request, landmarks=landmarks), image)
    named = face.landmarks.named
    assert len(named.skin) == {"mesh": 468, "spiga": 98}[landmarks]
    assert iou(bounds(named.skin)[None], face.box[None])[0, 0] > 0.3
    assert abs((named.pose.roll + 90 * turn + 180) % 360 - 180) < 10
    assert named.axes @ named.axes.T == pytest.approx(np.eye(3), abs=1e-4)
    assert (named.at(Part.LEFT_EYE_OUTER) - named.at(Part.RIGHT_EYE_OUTER)) @ named.axes[0] > 20
    assert mask_of(face, "plain-hull", image.shape).polygon.min(0) == pytest.approx(named.skin[:, :2].min(0))
    assert (pose_map(named, (256, 256)) == 255).all(2).sum() > 500
    assert np.isfinite(Expression.of(named).errors(Expression.of(face.landmarks))).all()


@pytest.mark.parametrize("name", ["default", *(pytest.param(name, marks=extra) for name in ("Dlib", "ArcFace"))])
def test_a_recognizer_keeps_a_person_closer_to_themselves_than_to_another(request, models, name):
    if name != "default":
        request.getfixturevalue("deepface_home")
    judge = models.exact_embed if name == "default" else DeepFaceRecognizer(name, "cpu")
    images = collins(), np.ascontiguousarray(np.rot90(collins()[5:, 9:])), hopper()
    meshes = [meshed(models, image)[0].landmarks for image in images]
    first, *others = (judge(image, mesh) for image, mesh in zip(images, meshes, strict=True))
    same, other = (distance(first, each, by_cosine=judge.by_cosine) for each in others)
    assert same < other / 2
    if name != "ArcFace":  # real weights; and dlib's own network agrees with our conversion of it
        assert same < judge.fixed_threshold < other
        assert distance(first, models.exact_embed(images[0], meshes[0])) < 0.03


def test_wflw_names_agree_with_the_labelled_faces_and_with_the_mesh(shared, models):
    folder, errors = shared / "data" / "landmarks" / "wflw", []
    for name, (label, *_) in list(json.loads((folder / "landmarks.json").read_text()).items())[:12]:
        labelled = WflwLandmarks.of(np.array(label["points"]), np.eye(3))
        for face in meshed(models, read(folder / name)):
            if iou(face.box[None], bounds(labelled.skin)[None])[0, 0] > 0.5:
                parts = [part for part in Part if len(part.value) == 1 and part is not Part.FOREHEAD] + [
                    Part.SIXTY_EIGHT
                ]
                apart = np.vstack([labelled[part] - face.landmarks[part] for part in parts])[:, :2]
                errors.append(np.linalg.norm(apart, axis=1) / face.landmarks.size)
    assert len(errors) > 6
    assert np.median(errors, 0).max() < 0.13
    assert np.median(errors, 0)[:17].max() < 0.06


@extra
@pytest.mark.parametrize("euler", [(0, 0, 0), (35, 0, 0), (0, -25, 0), (0, 0, 40), (-30, 15, 20)])
def test_spigas_rotation_gives_the_axes_of_its_own_posed_head(euler):
    import torch

    framework, config, to_matrix = spiga.spiga_parts()
    head = np.array(framework.pretreat.AddModel3D(config.dataset.ldm_ids)()["model3d"])
    matrix = to_matrix(torch.tensor([euler], dtype=torch.float))[0].numpy()
    posed, (across, down, inward) = head @ matrix.T, spiga.axes_of(matrix)

    def along(start, end, axis):
        line = posed[end].mean(0) - posed[start].mean(0)
        return line @ axis / np.linalg.norm(line)

    assert along([60], [72], across) > 0.99
    assert along([51], [16], down) > 0.95
    assert along([54], [2, 30], inward) > 0.9
    if euler == (0, 0, 0):
        assert np.array([across, down, inward]) == pytest.approx(np.eye(3), abs=1e-6)


@extra
def test_the_artifact_ratio_is_marked_area_over_hull_area(folder, models):
    mesh = meshed(models, collins())[0].landmarks
    hull_px = 0.78 * (512 / 1.6) ** 2  # about an ellipse as large as the face
    assert Pal4Inpaint(folder / "pal.pth", "cpu")(collins(), mesh) == pytest.approx(512 * 256 / hull_px, rel=0.12)


@extra
def test_surrogates_work_with_spiga(job, folder):
    assert job.add("a.png", collins()).run("--landmarks", "spiga", "--models", folder) == 0, job.text
    assert job.faces()[0]["method"] == "surrogate"
    assert changed(collins(), job.output("a.png"))[80:165, 95:160].mean() > 0.97


@extra
def test_the_whole_thesis_runs_and_every_metric_is_measured(job, folder, deepface_home, webui):
    server = webui()
    server.has_preprocessors = True
    thesis = ["--profile", "thesis", "--models", folder]
    assert job.add("a.png", collins()).run(*thesis, "--url", server.url) == 0, job.text
    assert [job.manifest()["settings"][key] for key in ("detector", "landmarks")] == ["yolo", "spiga"]
    # Random weights find no real face, so from here on the default detector does.
    thesis += ["--detector", "default"]
    assert job.run(*thesis, "--url", server.url) == 0, job.text
    assert job.cli("bench", job.input, job.out, *thesis, "--pal", folder / "pal.pth", "--pictures") == 0, job.text
    summary = json.loads((job.root / "bench" / "summary.json").read_text())
    assert summary["identity"]["recognizer"] == "ArcFace (deepface)"
    assert all(
        each["mean"] is not None
        for name in ("attributes", "expression", "artifacts")
        for each in summary[name].values()
    )


@extra
def test_a_device_that_is_not_there_is_exit_2(job, folder):
    import torch

    absent = "mps" if torch.cuda.is_available() or not torch.backends.mps.is_available() else "cuda"
    assert job.add("a.png", collins()).run("--landmarks", "spiga", "--models", folder, "--device", absent) == 2
    assert "--device cpu" in job.text
