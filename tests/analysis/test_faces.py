"""Detection, landmarks, masks and the surrogate, with the real networks on real photos."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.benchmarks.detection import turned
from tests.pictures import changed, collins, hopper, meshed, no_face, picture, read
from webui_anon import Face, Part, Settings, anonymize_image
from webui_anon.core.faces import NO_BOXES
from webui_anon.core.geometry import centre, corners, longer_side, region_around, scaled, transform
from webui_anon.mask.composite import erase, paste
from webui_anon.mask.shapes import mask_of
from webui_anon.synthesis.render import shipped_renderer

MIDDLE = np.array([128, 120.0])  # of the face in collins()


def finds(models, image, point):
    return any(
        np.linalg.norm(centre(face.box) - point) < longer_side(face.box) / 3 for face in models.detector.find(image)
    )


@pytest.mark.parametrize("degrees", range(0, 360, 45))
def test_a_face_is_found_and_meshed_at_any_rotation(models, degrees):
    image, matrix = turned(collins(), degrees)
    (face,) = meshed(models, image)
    upright = meshed(models, collins())[0].landmarks
    assert np.abs(face.landmarks.five - transform(matrix, upright.five)).max() < 4
    assert abs((face.landmarks.pose.roll - upright.pose.roll + degrees + 180) % 360 - 180) < 4


@pytest.mark.parametrize("turn", range(4))
def test_a_20_px_face_is_found_beside_an_upright_adult(models, turn):
    image = cv2.resize(picture("coffee"), (1500, 1000))
    image[100:356, 100:356] = hopper()
    image[700:746, 1065:1111] = np.rot90(cv2.resize(collins(), (46, 46), interpolation=cv2.INTER_AREA), turn)
    assert finds(models, image, np.array([1088, 723]))


@pytest.mark.parametrize("crop", [np.s_[55:185, 75:185], np.s_[80:165, 85:170], np.s_[80:165, 50:200]])
def test_a_face_that_fills_the_frame_is_replaced(crop):
    image = cv2.resize(collins()[crop], None, fx=12, fy=12, interpolation=cv2.INTER_CUBIC)
    result = anonymize_image(image, Settings(seed=1))
    height, width = image.shape[:2]
    assert changed(image, result.image)[height // 4 : -height // 4, width // 3 : -width // 3].mean() > 0.99


def test_named_points_are_where_their_names_say(models):
    mesh = meshed(models, collins())[0].landmarks
    mirrored = meshed(models, np.ascontiguousarray(collins()[:, ::-1]))[0].landmarks
    assert np.abs(mesh.at(Part.RIGHT_PUPIL)[:2] - [107.5, 101]).max() < 2.5
    assert np.abs(mesh.at(Part.LEFT_PUPIL)[:2] - [150.5, 103.5]).max() < 2.5
    assert mesh.at(Part.LEFT_LID_UPPER)[1] < mesh.at(Part.LEFT_LID_LOWER)[1] < mesh.at(Part.NOSE_TIP)[1]
    assert abs(mesh.pose.roll + mirrored.pose.roll) < 2


def test_pose_follows_the_labelled_convention(models, shared):
    folder, errors = shared / "data" / "landmarks" / "aflw2000", []
    for name, label in json.loads((folder / "poses.json").read_text()).items():
        for face in sorted(meshed(models, read(folder / name)), key=lambda face: -longer_side(face.box))[:1]:
            errors.append(np.abs(np.array(face.landmarks.pose[:2]) - [label["yaw"], label["pitch"]]))
    assert len(errors) >= 12
    assert (np.median(errors, 0) < 9).all()


def test_a_face_without_a_mesh_is_covered_opaquely(models, monkeypatch):
    assert models.mesh(no_face(), Face(np.array([50, 40, 150, 160.0]), 1)) is None
    monkeypatch.setattr(models.mesh, "skin_in", lambda *_: None)
    result = anonymize_image(collins(), Settings(method="blur"))
    (outcome,) = result.faces
    assert (outcome.method, outcome.status) == ("cover", "covered")
    inside = result.image[region_around(outcome.face.box, -2, collins().shape)]
    assert len(np.unique(inside.reshape(-1, 3), axis=0)) == 1


@given(
    st.tuples(st.floats(-40, 100), st.floats(-40, 100), st.floats(3, 90), st.floats(3, 90)),
    st.sampled_from(["hull", "box", "ellipse"]),
)
def test_a_mask_is_opaque_over_its_box_and_feathers_outwards_only(place, shape):
    box = np.array([place[0], place[1], place[0] + place[2], place[1] + place[3]])
    mask = mask_of(Face(box, 1), shape, (67, 81))
    canvas = np.zeros((67, 81, 3), np.uint8)
    if not mask.is_empty:
        erase(canvas, mask)
        paste(canvas, np.full((*mask.size[::-1], 3), 255, np.uint8), mask)
    y, x = np.mgrid[:67, :81]
    assert (canvas[(x >= box[0]) & (x <= box[2]) & (y >= box[1]) & (y <= box[3])] == 255).all()
    for row, column in np.argwhere(canvas.any(2))[::7]:
        assert cv2.pointPolygonTest(mask.polygon, (float(column), float(row)), True) > -mask.feather_px - 2
    assert all(cv2.pointPolygonTest(mask.polygon, tuple(corner), True) > -0.5 for corner in corners(box))


@pytest.mark.parametrize("image", [collins, hopper])
def test_the_surrogate_keeps_pose_gaze_and_expression(models, image):
    before = meshed(models, image())[0].landmarks
    after = meshed(models, anonymize_image(image(), Settings(seed=2)).image)[0].landmarks

    def measures(mesh):
        mouth = mesh.at(Part.LOWER_LIP_INNER) - mesh.at(Part.UPPER_LIP_INNER)
        gaze = mesh.at(Part.LEFT_PUPIL, Part.RIGHT_PUPIL) - mesh.at(Part.LEFT_EYE, Part.RIGHT_EYE)
        return np.array([mouth[1], *gaze[:2]]) / mesh.size

    assert np.abs(np.subtract(before.pose, after.pose)).max() < 6
    assert np.abs(measures(before) - measures(after)).max() < 0.025


def test_no_skin_and_no_eye_of_the_real_face_reaches_the_surrogate(models):
    """Scramble everything in the mask from the eyes to the nose, and nothing changes."""
    renderer, face = shipped_renderer(), meshed(models, collins())[0]
    mask = mask_of(face, "hull", collins().shape)
    surrogate = renderer.appearance.draw(1, "adult", "female", np.zeros(20), 5)
    erased, scrambled = collins().copy(), collins().copy()
    erase(erased, mask)
    scrambled[98:130, 96:162] = np.random.default_rng(0).integers(0, 256, (32, 66, 3))
    a, b = (renderer(source, erased, face.landmarks, face.light, mask, surrogate) for source in (collins(), scrambled))
    assert np.array_equal(a, b)


def test_marks_on_forehead_and_cheek_are_gone(models):
    image = hopper().copy()
    mesh = meshed(models, image)[0].landmarks
    for point in (mesh.points[151], mesh.at(Part.FOREHEAD), mesh.points[50], mesh.at(Part.CHIN) - [0, 4, 0]):
        cv2.circle(image, (int(point[0]), int(point[1])), 4, (0, 255, 0), -1)
    result = anonymize_image(image, Settings(seed=1)).image.astype(int)
    assert (result[..., 1] - result[..., [0, 2]].max(2))[30:200, 80:190].max() < 25


def test_a_grey_picture_stays_grey():
    grey = cv2.cvtColor(cv2.cvtColor(collins(), cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    assert np.ptp(anonymize_image(grey).image, axis=2).max() <= 2


@given(st.floats(-150, 200), st.floats(-150, 200), st.floats(0.15, 3), st.floats(-3.2, 3.2))
def test_the_renderer_takes_any_place_size_and_angle(models, x, y, scale, angle):
    renderer, face = shipped_renderer(), _face(models)
    matrix = cv2.getRotationMatrix2D(tuple(MIDDLE), np.degrees(angle), scale) + np.array([[0, 0, x], [0, 0, y]])
    box = transform(matrix, MIDDLE) + np.array([[-40], [40]]) * scale
    face = replace(face, box=box.ravel(), landmarks=face.landmarks.moved(matrix))
    mask = mask_of(face, "hull", collins().shape)
    if not mask.is_empty:
        light = renderer.lighting.measure(collins(), face.landmarks)
        surrogate = renderer.appearance.draw(1, "infant", "male", np.zeros(20), 5)
        patch = renderer(collins(), collins(), face.landmarks, light, mask, surrogate)
        assert (patch.shape, patch.dtype) == ((*mask.size[::-1], 3), np.uint8)


_faces = {}


def _face(models):
    if not _faces:
        _faces["collins"] = meshed(models, collins())[0]
    return _faces["collins"]


def test_a_child_who_leans_half_way_between_two_turns_is_not_dropped(models, shared):
    image, _ = turned(read(shared / "data" / "wider" / "44_Aerobics_Aerobics_44_246.jpg"), 45)
    detection = Face(np.array([617, 924, 707, 1002.0]), 0.81, 4.7, source="yunet")  # as the search gives it
    assessed = models.redetector.assessed(image, detection)
    assert assessed.confidence > 0.7
    assert np.cos(assessed.roll_rad + np.radians(45)) > 0.9


def test_a_faint_box_on_part_of_a_face_passes_its_second_look(models):
    (face,) = meshed(models, hopper())
    assert models.redetector.second_look(hopper(), Face(scaled(face.box, 0.54), 0.3), NO_BOXES) > 1.2
