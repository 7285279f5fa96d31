"""Each back end through its real library: with real weights where they can be had, else with random ones."""

import socket

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, save_model

from tests import assets
from webui_anon.detect import yolo
from webui_anon.landmarks import spiga
from webui_anon.runtime import weights

DEEPFACE_GRAPHS = {
    "arcface_weights": (112, 3, 512),
    "age_model_weights": (224, 3, 101),
    "gender_model_weights": (224, 3, 2),
    "race_model_single_batch": (224, 3, 6),
    "facial_expression_model_weights": (48, 1, 7),
}


@pytest.fixture(autouse=True)
def no_connection_but_loopback(monkeypatch):
    """Stops any other look-up or connection before it is made, and fails the test even if a library hides that."""
    tried, look_up, connect = [], socket.getaddrinfo, socket.socket.connect

    def guard(host):
        if host != "127.0.0.1":
            tried.append(host)
            raise OSError("no network in tests")

    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *more, **named: guard(host) or look_up(host, *more, **named)
    )
    monkeypatch.setattr(socket.socket, "connect", lambda self, address: guard(address[0]) or connect(self, address))
    yield
    assert not tried


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """The default models, and random weights under the names of the thesis's."""
    import torch

    folder = tmp_path_factory.mktemp("models")
    for model in weights.MODEL_FILES:
        (folder / model.name).symlink_to(assets.MODELS / model.name)
    torch.manual_seed(0)
    framework, config, _ = spiga.spiga_parts()
    network = framework.SPIGA(num_landmarks=config.dataset.num_landmarks, num_edges=config.dataset.num_edges)
    # Its first guess is the mean head at the pose that this layer gives: make that a head in front of the camera.
    network.pose_fc.weight.data.zero_()
    network.pose_fc.bias.data = torch.tensor([0, 0, 0, 0, 0, 2.4])
    torch.save(network.state_dict(), folder / spiga.WEIGHTS)

    yolo.offline_ultralytics(folder / "config")
    from ultralytics.nn.tasks import DetectionModel

    detector = DetectionModel("yolov8n.yaml", nc=1, verbose=False)
    # With features near zero, biases decide: one sure box, 8 cells wide, at each cell of the coarsest grid.
    head = detector.model[-1]
    head.cv3[2][-1].bias.data[:] = 1
    head.cv2[2][-1].bias.data[:] = torch.eye(16)[4].repeat(4) * 20
    torch.save({"model": detector, "train_args": {"task": "detect"}}, folder / yolo.WEIGHTS)

    class LeftHalf(torch.nn.Module):
        def forward(self, picture):
            marked = torch.zeros_like(picture[:, :1])
            marked[..., :256] = 1
            return torch.cat([1 - marked, marked], 1)

    torch.jit.trace(LeftHalf(), torch.zeros(1, 3, 512, 512)).save(folder / "pal.pth")
    return folder


@pytest.fixture(scope="session")
def deepface_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("deepface")
    stored = home / ".deepface" / "weights"
    stored.mkdir(parents=True)
    (stored / weights.DLIB_RESNET.name).symlink_to(assets.MODELS / weights.DLIB_RESNET.name)
    for name, (side, channels, outputs) in DEEPFACE_GRAPHS.items():
        matrix = np.random.default_rng(0).normal(0, 0.02, (side * side * channels, outputs)).astype("f")
        nodes = [helper.make_node("Flatten", ["x"], ["flat"]), helper.make_node("MatMul", ["flat", "w"], ["raw"])]
        nodes += [helper.make_node("Identity" if name.startswith("arc") else "Softmax", ["raw"], ["y"])]
        given = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", side, side, channels])
        made = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["N", outputs])
        graph = helper.make_graph(nodes, name, [given], [made], [numpy_helper.from_array(matrix, "w")])
        save_model(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), stored / f"{name}.onnx"
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEEPFACE_HOME", str(home))
        yield home
