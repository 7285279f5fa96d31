"""The benchmark's formulas against values worked out by hand or by another library."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial import distance as reference
from scipy.spatial.transform import Rotation

from tests.pictures import collins, meshed
from webui_anon import Landmarks
from webui_anon.core.expression import gaze, openness
from webui_anon.core.recognizer import distances
from webui_anon.evaluate.bench import thesis
from webui_anon.evaluate.bench.calibration import calibrate
from webui_anon.evaluate.bench.files import pair_files, subjects
from webui_anon.evaluate.bench.intervals import estimate, interval
from webui_anon.recognize.impostors import shipped_impostors
from webui_anon.recognize.pixels import flicker


def boxes(*centres):
    return np.array([[x - 5, -5, x + 5, 5] for x in centres], float).reshape(-1, 4)


@pytest.mark.parametrize(
    ("originals", "outputs", "expected"),
    [((0, 100), (98, 3), [1, 0]), ((0, 100), (1, 2), [None, None]), ((0, 100), (70,), [None, 0]), ((0,), (), [None])],
)
def test_mapping_by_nearest_centre(originals, outputs, expected):
    assert thesis.mapped(boxes(*originals), boxes(*outputs)) == expected


def test_openness_and_gaze():
    left, right, top, bottom = np.array([[20, 0], [0, 0], [10, -4], [10, 2.0]])
    assert openness(left, right, top, bottom) == pytest.approx(0.3)
    assert gaze(left, right, top, bottom, np.array([15, 0.5])) == pytest.approx([0.5, 0.5])
    assert gaze(left, right, top, bottom, np.array([8, -2.5])) == pytest.approx([-0.2, -0.5])
    assert gaze(left, right, top, top, np.array([10, 9])) == pytest.approx([0, 0])


@given(st.tuples(*[st.floats(-80, 80)] * 3), st.tuples(*[st.floats(-170, 170)] * 3))
def test_orientation_difference_is_scipys_euler_angles(turn, start):
    before = Rotation.from_euler("ZYX", start, degrees=True)
    after = Rotation.from_euler("ZYX", turn, degrees=True) * before
    assert thesis.orientation_difference(after.as_matrix(), before.as_matrix()) == pytest.approx(np.abs(turn), abs=1e-6)


@pytest.mark.parametrize(("axis", "expected"), [("y", [20, 0, 0]), ("x", [0, 20, 0]), ("z", [0, 0, 20])])
def test_turning_a_mesh_shows_as_yaw_pitch_or_roll(models, axis, expected):
    mesh = meshed(models, collins())[0].landmarks
    turned = Landmarks(Rotation.from_euler(axis, 20, degrees=True).apply(mesh.points))
    assert thesis.orientation_difference(*map(thesis.orientation, (turned, mesh))) == pytest.approx(expected, abs=0.01)


def test_distances_are_scipys():
    a, b = np.random.default_rng(0).normal(size=(2, 5, 16))
    assert distances(a, b) == pytest.approx(reference.cdist(a, b))
    assert distances(a, b, by_cosine=True) == pytest.approx(reference.cdist(a, b, "cosine"))


def test_identity_variance():
    angles = np.array([0.5, 0.8, 1.2])  # the median is the middle vector, so the angles to it are 0.3, 0 and 0.4
    embeddings = np.column_stack([np.cos(angles), np.sin(angles)]) * [[1], [7], [2]]
    assert thesis.identity_variance(embeddings) == pytest.approx(0.25 / 3 - (0.7 / 3) ** 2, abs=1e-6)


def test_landmark_correlation_is_the_mean_of_pearsons():
    a, noise = np.random.default_rng(0).normal(size=(2, 20, 3, 2))
    b = 2 * a + noise + 50
    expected = np.mean(
        [stats.pearsonr(a[:, point, axis], b[:, point, axis])[0] for point in range(3) for axis in (0, 1)]
    )
    assert thesis.landmark_correlation(a, b) == pytest.approx(expected)
    assert thesis.landmark_correlation(a, np.zeros_like(a)) == 0
    assert thesis.landmark_correlation(np.zeros_like(a), b) is None


def test_artifact_ratio_and_flicker():
    assert thesis.artifact_ratio(np.eye(4), np.ones((4, 2))) == 0.5
    assert flicker(np.array([[10, 10], [10, 10]]), np.array([[12, 20], [18, 11]])) == 3


def test_intervals_resample_people_not_frames():
    shares = np.random.default_rng(0).random(200) < 0.3
    low, high = interval(shares, range(200), is_share=True)
    assert high - low == pytest.approx(2 * 1.96 * math.sqrt(shares.var() / 200), rel=0.12)
    assert interval(np.repeat(shares, 50), np.repeat(range(200), 50), is_share=True) == pytest.approx([low, high])
    assert interval([0] * 40, list(range(20)) * 2, is_share=True) == pytest.approx([0, 0.161], abs=0.001)
    assert estimate([1, 3], ["a", "a"]) == {"mean": 2, "std": 1, "ci": None, "n": 2}


def test_calibration_uses_the_data_only_when_it_holds_enough_true_strangers():
    shipped, random = shipped_impostors(), np.random.default_rng(0)
    strangers, people = random.normal(0, 0.04, (80, 128)), [str(index) for index in range(80)]
    own = calibrate("infant", strangers, people, shipped, by_cosine=False)
    assert np.mean(reference.pdist(strangers) < own.thresholds[0.01]) == pytest.approx(0.01, abs=0.001)
    assert set(own.sources.values()) == {"data"}
    for embeddings, units in ((strangers[:10], people[:10]), (strangers / 5, people), (strangers, ["a", "b"] * 40)):
        found = calibrate("infant", embeddings, units, shipped, by_cosine=False)
        assert found.thresholds[0.01] == shipped.threshold("infant", 0.01)
    assert calibrate("adult", strangers[:10], people[:10], None, by_cosine=True).thresholds[0.01] is None


def test_files_pair_by_name_then_by_stem_and_people_are_folders():
    originals = dict.fromkeys(["a.jpg", "b.jpg", "c.jpg", "c.png", "d/e.mov"])
    outputs = dict.fromkeys(["a.jpg", "b_anonymized.jpg", "c.bmp", "d/e.mp4"])
    expected = {"a.jpg": "a.jpg", "b.jpg": "b_anonymized.jpg", "d/e.mov": "d/e.mp4"}
    assert pair_files(originals, outputs, single=False) == expected
    assert subjects(["s/ann/1/a.jpg", "s/ann/2/a.jpg", "s/bo/a.jpg"])["s/ann/2/a.jpg"] == "ann"
    assert subjects(["a.jpg", "b.jpg"]) == {}
