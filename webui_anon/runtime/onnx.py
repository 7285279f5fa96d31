"""Runs ONNX networks. The only importer of onnxruntime."""

import os
from collections.abc import Sequence

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import

import numpy as np
import onnx
import onnxruntime

from webui_anon.core.arrays import Array

onnxruntime.disable_telemetry_events()
# One arena for all networks, which grows by what is asked for. The default is one each, doubling.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    onnxruntime.OrtArenaCfg({"arena_extend_strategy": 1}),
)


class OnnxNet:
    """A network with one input. Each call takes one thread, and any number of threads may call at once."""

    def __init__(self, model: bytes, outputs: Sequence[str] | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.enable_mem_pattern = False  # a plan per input size only pays when sizes repeat
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name
        self.input_shape = self._session.get_inputs()[0].shape
        self._outputs = outputs and list(outputs)

    def __call__(self, batch: Array, options: onnxruntime.RunOptions | None = None) -> list[Array]:
        return list(self._session.run(self._outputs, {self._input: batch}, options))


def release_memory() -> None:
    """Give back what the arena holds and no network is using. Only a run can ask for that, so a tiny one does."""
    given, made = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Neg", ["x"], ["y"])], "tiny", [given], [made])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)], ir_version=8)
    options = onnxruntime.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    OnnxNet(model.SerializeToString())(np.zeros(1, np.float32), options)


def with_free_size(model: bytes) -> bytes:
    """A fully convolutional network, saved for one input size, opened to one picture of any size."""
    parsed = onnx.load_from_string(model)
    graph = parsed.graph
    weights = {tensor.name for tensor in graph.initializer}
    (picture,) = (entry for entry in graph.input if entry.name not in weights)
    del graph.input[:], graph.value_info[:]
    graph.input.append(onnx.helper.make_tensor_value_info(picture.name, onnx.TensorProto.FLOAT, [1, 3, "H", "W"]))
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    parsed.ir_version = max(parsed.ir_version, 4)  # from 4 on, weights need not be listed as inputs
    return bytes(parsed.SerializeToString())


def available_providers() -> list[str]:
    return list(onnxruntime.get_available_providers())
