"""Runs ONNX networks, on a GPU if onnxruntime has one. The only importer of onnxruntime."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import

import numpy as np
import onnxruntime

from webui_anon.core.arrays import Array
from webui_anon.runtime.graph import Graph
from webui_anon.runtime.quantize import quantize

CPU = "CPUExecutionProvider"
_GPUS = {
    "CUDAExecutionProvider": {"cudnn_conv_algo_search": "HEURISTIC"},  # the default times every new picture size
    "ROCMExecutionProvider": {},
}
_DOT = np.zeros((1, 1, 1, 3), np.uint8)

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

    def __init__(self, model: bytes, where: str = CPU) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.enable_mem_pattern = False  # a plan per input size only pays when sizes repeat
        self._session = onnxruntime.InferenceSession(model, options, [(where, _GPUS.get(where, {}))])
        self.provider: str = self._session.get_providers()[0]
        self._input = self._session.get_inputs()[0].name
        self.input_shape = self._session.get_inputs()[0].shape

    def __call__(self, batch: Array, options: onnxruntime.RunOptions | None = None) -> list[Array]:
        return list(self._session.run(None, {self._input: batch}, options))


def picture_net(graph: Graph, outputs: Sequence[str], ranges: Mapping[str, Array] | None = None) -> OnnxNet:
    """Takes uint8 of shape (1, H, W, 3). A CPU runs the layers that have ``ranges`` on integers."""
    if ranges and provider() == CPU:
        quantize(graph, ranges)
    return OnnxNet(graph.serialized(outputs), provider())


def _tiny_net(where: str) -> OnnxNet:
    graph = Graph()
    return OnnxNet(graph.serialized([graph.add("Conv", graph.input, np.ones((1, 3, 1, 1), np.float32))]), where)


@cache
def provider() -> str:
    """The GPU's if it is installed and runs a network, else the CPU's."""
    for name in _GPUS.keys() & set(available_providers()):
        with suppress(Exception):  # no driver, card or cuDNN; onnxruntime's errors share no base class
            net = _tiny_net(name)
            net(_DOT)
            return net.provider
    return CPU


def release_memory() -> None:
    """Free the unused part of onnxruntime's memory arena. That can only be asked for with a run, so a tiny network is
    run."""
    options = onnxruntime.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    _tiny_net(CPU)(_DOT, options)


def available_providers() -> list[str]:
    return list(onnxruntime.get_available_providers())
