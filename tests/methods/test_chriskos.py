"""The SVD and projection methods against their equations, and as users run them."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, optimize

from tests import clips
from tests.pictures import changed, collins, pair
from webui_anon import Settings
from webui_anon.evaluate.bench.classifiers import Evaluation, Split
from webui_anon.methods.chriskos.mean_face import MeanFace, svdd_radius
from webui_anon.methods.chriskos.method import transform_for

METHODS = ["svd-did", "svd-sdid", "pdid-o", "pdid-m"]


def face(seed=0, shape=(40, 30, 1)):
    return np.random.default_rng(seed).uniform(0.1, 0.5, shape)


def transform(method, mean=None, **settings):
    return transform_for(method, Settings(method=method, **settings), mean)


def test_zeroing_alone_removes_exactly_the_largest_components():
    a, b = np.full(4, 0.5), np.array([0.5, 0.5, -0.5, -0.5])
    picture = 2 * np.outer(a, a) + 0.4 * np.outer(b, b)
    result = transform("svd-did", svd_steps="cz", zeroed=1, luminosity=51)(picture[..., None])
    assert np.allclose(result[..., 0], 0.4 * np.outer(b, b) + 0.2)


@pytest.mark.parametrize("steps", ["ca", "msf", "cz,ca,msf"])
@pytest.mark.parametrize(("method", "gamma"), [("svd-did", 1), ("svd-sdid", 0.8)])
def test_svd_follows_the_equations(steps, method, gamma):
    picture = face()[..., 0]
    u, s, vt = np.linalg.svd(picture, full_matrices=False)
    for k in range(30):
        if -u[:, k].min() > u[:, k].max():
            u[:, k], vt[k] = -u[:, k], -vt[k]
    s[: 2 * ("cz" in steps)] = 0
    disc = np.array([[float(x * x + y * y <= 100) for x in range(-10, 11)] for y in range(-10, 11)])
    kernels = {"ca": disc / disc.sum(), "msf": np.array([[0.5, 1, 0.5], [0, 0, 0], [-0.5, -1, -0.5]])}
    v = vt.T
    for kernel in (kernel for name, kernel in kernels.items() if name in steps):
        u, v = ((0.5 * ndimage.correlate(each, kernel, mode="constant") + each) / 1.5 for each in (u, v))
    expected = (gamma * u + (1 - gamma) * u.mean()) @ np.diag(s) @ v.T + 100 / 255
    assert np.allclose(transform(method, svd_steps=steps)(picture[..., None])[..., 0], expected.clip(0, 1), atol=1e-6)


def test_projections_by_hand():
    mean = MeanFace(np.array([[[0.5], [0.5]]]), 0.9, True)
    picture = np.array([[[0.8], [0.9]]])  # (0.3, 0.4) from the mean
    assert np.allclose(transform("pdid-m", mean, radius=0.1)(picture).ravel(), [0.56, 0.58])
    assert np.allclose(transform("pdid-o", mean, radius=1)(np.array([[[0.3], [0.4]]])).ravel(), [0.55, 0.65])
    assert np.allclose(transform("pdid-o", mean)(np.array([[[0.3], [0.4]]])).ravel(), [0.52, 0.61])
    assert np.allclose(transform("pdid-m", mean)(mean.mean), mean.mean)


@given(st.integers(8, 120), st.integers(8, 120), st.sampled_from([1, 3]))
def test_pdid_m_keeps_the_papers_strength_at_any_size(height, width, channels):
    mean = MeanFace(np.full((40, 30, 3), 0.5), 1, True)
    result = transform("pdid-m", mean)(face(1, (height, width, channels)))
    assert np.sqrt(np.mean((result - 0.5) ** 2)) == pytest.approx(2 / np.sqrt(1200), rel=1e-5)


def test_svdd_is_the_smallest_sphere_and_a_low_cost_leaves_outliers_out():
    points = np.random.default_rng(0).normal(size=(40, 3))
    direct = optimize.minimize(lambda c: np.linalg.norm(points - c, axis=1).max(), np.zeros(3), method="Nelder-Mead")
    assert svdd_radius(points, 1) == pytest.approx(direct.fun, rel=0.01)
    assert svdd_radius(np.vstack([points, [50, 0, 0]]), 0.05) < 5


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_each_runs_through_the_mask_and_says_what_it_is(job, method, grey):
    image = np.dstack([collins()[..., 1]] * 3) if grey else collins()
    assert job.add("a.png", image).run("--method", method) == 0
    result = job.output("a.png")
    assert cv2.absdiff(image, result)[85:160, 98:158].mean() > 10  # never its own mean
    assert not changed(image, result)[215:].any()
    assert (np.ptp(result, axis=2).max() <= 1) == grey
    assert "parrot attack" in job.text
    assert job.faces()[0]["method"] == method
    assert job.faces()[0]["distance"] > 0


@pytest.mark.parametrize("method", METHODS)
def test_each_is_a_fallback_and_works_on_video(job, dead_url, method):
    clips.write(job.input / "a.mp4", [clips.placed(clips.stage(), collins(), 90 + x) for x in range(5)])
    assert job.add("a.png", collins()).run("--url", dead_url, "--fallback", method) == 3
    assert {(face["method"], face["status"]) for face in job.faces()} == {(method, "fallback")}
    assert "parrot attack" in job.text
    before, after = (clips.shown(folder / "a.mp4")[2] for folder in (job.input, job.out))
    assert cv2.absdiff(before, after)[95:125, 143:170].mean() > 10


def crops(job, people=4, each=6):
    pictures = {}
    for person in range(people):
        own = cv2.GaussianBlur(face(person, (40, 30)), (0, 0), 1) * 2
        for index in range(each):
            noisy = own + np.random.default_rng(100 * person + index).normal(0, 0.02, own.shape)
            pictures[f"p{person}/{index}.png"] = (noisy * 255).round().astype(np.uint8)
            job.add(f"p{person}/{index}.png", pictures[f"p{person}/{index}.png"])
    return pictures


def test_whole_image_uses_the_runs_own_mean_which_can_be_reused(job):
    pictures = crops(job)
    assert job.run("--method", "pdid-m", "--whole-image", "--radius", 0.5) == 0
    mean, own = np.mean(list(pictures.values()), 0) / 255, pictures["p0/0.png"] / 255
    expected = 255 * (0.5 * (own - mean) / np.linalg.norm(own - mean) + mean)
    assert np.abs(job.output("p0/0.png")[..., 0] - expected).max() <= 0.51

    alone = ["run", job.input / "p0" / "0.png", "--method", "pdid-m", "--whole-image", "--radius", 0.5, "-o"]
    for name, source in (("saved", job.work / "mean-face.npz"), ("folder", job.input)):
        assert job.cli(*alone, name, "--mean-face", source) == 0
        assert np.abs(cv2.imread(f"{name}/0.png", 0) - expected).max() <= 0.51
    assert job.cli(*alone, "shipped") == 0
    assert "shipped mean face" in job.text
    assert job.cli(*alone, "few", "--mean-face", job.input / "p0") == 2
    assert job.cli(*alone, "junk", "--mean-face", job.input / "p0" / "0.png") == 2


def test_many_photos_of_two_people_are_too_few_to_hide_among(job):
    for index in range(6):
        job.add(f"{index}.png", np.roll(pair(), index, 0))
    assert job.run("--method", "pdid-m") == 0
    assert "shipped mean face" in job.text


def test_bench_classifiers_shows_the_error_and_the_parrot_that_undoes_it(job):
    crops(job, 6, 8)
    assert job.cli("bench-classifiers", job.input, "--method", "pdid-m", "--radius", 0.01, "--json") == 0
    result = json.loads(job.text)
    assert (result["clean_knn_error"], result["parrot_knn_error"], result["radius"]) == (0, 0, 0.01)
    assert min(result["knn_error"], result["naive_bayes_error"]) > 0.4
    assert 0 < result["mmse"] < 0.02
    assert {"knn3_error", "knn5_error", "nearest_centroid_error", "lda_knn_error"} <= result.keys()
    assert job.cli("bench-classifiers", job.input, "--method", "svd-sdid") == 0
    assert "Nearest centroid with LDA" in job.text
    assert job.cli("bench-classifiers", job.input / "p0", "--method", "svd-did") == 2
    job.add("p0/big.png", collins())
    assert job.cli("bench-classifiers", job.input, "--method", "svd-did") == 2
    assert "big.png" in job.text


def test_yale_b_matches_the_paper(shared):
    evaluation = Evaluation(Split.of(shared / "data" / "yaleb", 0))
    for method, radius, knn, mmse in (("pdid-o", 10, 0.8996, 0.02878), ("pdid-m", None, 0.9502, 0.03307)):
        result = evaluation.as_in_paper(Settings(method=method, radius=radius))
        assert result["knn_error"] == pytest.approx(knn, abs=0.09)
        assert result["mmse"] == pytest.approx(mmse, rel=0.06)
    assert evaluation.as_in_paper(Settings(method="svd-did"))["knn_error"] == pytest.approx(0.9734, abs=0.01)
