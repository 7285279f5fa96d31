"""What was rewritten for speed must give what the plain way gives."""

import cv2
import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import assets
from tests.clips import placed, stage
from tests.pictures import collins, hopper, meshed, pair, picture
from webui_anon.core.faces import Areas, boxes_of
from webui_anon.core.geometry import iou
from webui_anon.detect import networks
from webui_anon.runtime import onnx, weights
from webui_anon.synthesis.warp import texture_lookup
from webui_anon.track.changes import new_in, thumbnail_of


def content(model):
    return (assets.MODELS / model.name).read_bytes()


def test_yunet_with_joined_heads_is_opencvs():
    reference = cv2.FaceDetectorYN.create(str(assets.MODELS / weights.YUNET.name), "", pair().shape[1::-1], 0.8)
    expected = reference.detect(np.ascontiguousarray(pair()[..., ::-1]))[1]
    rows = networks.YuNet(content(weights.YUNET))(pair(), 0.8)
    assert rows[:, 4] == pytest.approx(expected[:, -1], abs=1e-3)
    assert rows[:, :2] == pytest.approx(expected[:, :2], abs=0.1)


@pytest.mark.parametrize("light", [1, 0.1])
def test_centerface_on_integers_finds_what_it_finds_on_floats(monkeypatch, light):
    image = (np.vstack([pair(), np.tile(cv2.resize(pair(), (128, 64)), (1, 4, 1))]) * light).astype(np.uint8)
    quick = networks.CenterFace(content(weights.CENTERFACE))(image, 0.3)
    monkeypatch.setattr(networks, "load_arrays", lambda _: None)
    exact = networks.CenterFace(content(weights.CENTERFACE))(image, 0.4)
    overlaps = iou(exact, quick)
    assert len(exact) >= 8
    assert overlaps.max(1).min() > 0.8
    assert quick[overlaps.argmax(1), 4] == pytest.approx(exact[:, 4], abs=0.07)


def test_the_recognizer_on_integers_keeps_distances(models):
    faces = meshed(models, pair())
    quick, exact = (
        np.array([embed(pair(), f.landmarks) for f in faces]) for embed in (models.embed, models.exact_embed)
    )
    assert np.linalg.norm(quick - exact, axis=1).max() < 0.08
    assert np.linalg.norm(quick[0] - quick[1]) == pytest.approx(np.linalg.norm(exact[0] - exact[1]), abs=0.04)


@pytest.mark.parametrize("works", [True, False])
def test_a_gpu_provider_is_used_if_it_runs_a_network(monkeypatch, works):
    """No GPU is at hand, so a CPU session stands in for one."""
    cuda, given_to_gpu = "CUDAExecutionProvider", []

    class Session(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers):
            self.asked = providers[0][0]
            if self.asked == cuda:
                assert works, "no driver"
                given_to_gpu.append(model)
            super().__init__(model, options, [onnx.CPU])

        def get_providers(self):
            return [self.asked]

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [cuda, onnx.CPU])
    monkeypatch.setattr(onnx, "provider", onnx.provider.__wrapped__)
    assert len(networks.CenterFace(content(weights.CENTERFACE))(pair(), 0.6)) == 2
    assert onnx.provider() == (cuda if works else onnx.CPU)
    assert any(len(model) > 10**6 for model in given_to_gpu) == works
    assert not any(b"QLinearConv" in model for model in given_to_gpu)


@given(st.integers(0, 10**6))
def test_every_pixel_of_a_mesh_gets_its_texel(seed):
    random = np.random.default_rng(seed)
    texels = np.array([[5, 5], [45, 5], [45, 45], [5, 45], random.uniform(10, 40, 2)])
    triangles = np.array([[0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]])
    onto = cv2.getRotationMatrix2D(random.uniform(10, 40, 2), random.uniform(0, 360), random.uniform(0.5, 2))
    points = np.column_stack([texels @ onto[:, :2].T + onto[:, 2], random.normal(size=5)])
    lookup, covered = texture_lookup(points, texels, triangles, (50, 60))
    back = cv2.invertAffineTransform(onto)
    expected = np.dstack(np.meshgrid(np.arange(60), np.arange(50))) @ back[:, :2].T + back[:, 2]
    depth = 20 - np.abs(expected - 25).max(2)
    assert covered[depth > 0.01].all()
    assert not covered[depth < -0.01].any()
    assert np.abs(lookup - expected)[covered].max(initial=0) < 0.02


def test_faces_in_snippets_that_share_a_pass_keep_their_places(models):
    image, places = stage((960, 540)), [(0, 0), (300, 40), (620, 300), (896, 476), (100, 400)]
    for index, (x, y) in enumerate(places):
        image = placed(image, (collins, hopper)[index % 2](), x, y, 64, index % 4)
    areas = np.array([(x + 16, y + 12, x + 48, y + 52) for x, y in places])
    whole, parts = (
        boxes_of(models.detector.find(image)),
        boxes_of(models.detector.search(image, "routine", Areas(areas, areas)).faces),
    )
    assert len(parts) == len(places)
    assert iou(parts, whole).max(1).min() > 0.7


@given(st.integers(40, 880), st.integers(40, 460), st.integers(-12, 12), st.integers(-12, 12), st.integers(0, 3))
def test_a_camera_that_moves_brings_little_new_and_hides_no_new_face(x, y, across, down, turn):
    wall = cv2.resize(picture("coffee"), (1000, 580))
    before, after = wall[20:560, 20:980], wall[20 + down : 560 + down, 20 + across : 980 + across]

    def new(frame):
        return new_in(*(thumbnail_of(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)) for each in (frame, before)))

    inner = new(after).clip(16, [944, 524] * 2)
    assert (inner[:, 2:] - inner[:, :2]).prod(1).sum() < 0.02 * 960 * 540
    face = placed(after.copy(), collins()[50:180, 70:200], x, y, 28, turn)
    assert iou(np.array([[x, y, x + 28, y + 28]]), new(face)).max() > 0
