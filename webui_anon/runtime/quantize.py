"""Rewrite part of a convolutional network to work on 8-bit integers, which a CPU does up to three times as fast.

Each channel gets a scale of its own where it can, folded into the weights on both sides of it. The ranges come
from ``webui_anon.fitting.ranges``.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from webui_anon.core.arrays import Array
from webui_anon.runtime.graph import Graph, Node

_ONE = np.array(1, np.float32)
_SUMMING, _MOVING = ("Conv", "Add"), ("MaxPool", "AveragePool", "Pad")
_LEAST_REACH = 0.5  # as a share of the largest channel's, since other pictures may drive a quiet channel harder


@dataclass(frozen=True)
class _Bytes:
    """A tensor whose value is ``(stored - zero) * scales``."""

    name: str
    scales: Array
    """Per channel, or one for all."""
    zero: Array
    means: Array
    """Each channel's usual value."""

    @property
    def operand(self) -> tuple[str, Array, Array]:
        return self.name, self.scales.reshape(()), self.zero


def layers_after(graph: Graph, start: str) -> dict[str, str]:
    """The nodes, by their output's name, that depend only on ``start`` and can run on integers. A ReLU counts as part
    of the node before it."""
    found: dict[str, str] = {}
    for name, node in graph.nodes.items():
        if node.kind in _SUMMING + _MOVING and {start, *found} >= set(graph.sources(name)):
            readers = graph.readers(name)
            rectified = node.kind in _SUMMING and [graph.nodes[each].kind for each in readers] == ["Relu"]
            found[readers[0] if rectified else name] = name
    return found


def _grid(limits: Array, *, apart: bool) -> tuple[Array, Array]:
    """The scales and the zero for a tensor. ``apart``: each channel may have a scale of its own."""
    lowest, _, highest = limits
    reach, signed = np.maximum(highest, -lowest), bool(lowest.min() < 0)
    reach = np.maximum(reach, _LEAST_REACH * reach.max()) if apart else reach.max(keepdims=True)
    return reach / (127 if signed else 255), np.array(128 * signed, np.uint8)


def _convolution(graph: Graph, name: str, source: _Bytes, scales: Array, zero: Array) -> str:
    (weights, bias), attributes = graph.weights(name), graph.nodes[name].attributes
    depthwise = attributes.get("group", 1) > 1
    along = (-1, 1, 1, 1) if depthwise else (1, -1, 1, 1)
    weights = weights * source.scales.reshape(along)
    # Without VNNI, x86 adds pairs of products in 16 bits. With 7-bit weights every CPU gets the same sums.
    steps = np.maximum(np.abs(weights).max((1, 2, 3)) / (127 if depthwise else 64), 1e-6 * scales)
    exact = weights / steps.reshape(-1, 1, 1, 1)
    rounded = np.rint(exact)
    lost = (exact - rounded).sum((2, 3), keepdims=True) * (source.means / source.scales).reshape(along)
    offsets = np.rint(bias / steps + lost.sum((1, 2, 3))).astype(np.int32)
    kernel = rounded.astype(np.int8), (steps / scales).astype(np.float32), np.zeros(len(steps), np.int8)
    return graph.add("QLinearConv", source.name, _ONE, source.zero, *kernel, _ONE, zero, offsets, **attributes)


def quantize(graph: Graph, ranges: Mapping[str, Array]) -> None:
    """``ranges`` holds each channel's lowest, mean and highest value, for ``layers_after`` its first entry."""
    start = next(iter(ranges))
    layers, plain = layers_after(graph, start), Graph(graph.input, dict(graph.nodes))
    convolutions = {name for name in layers.values() if graph.nodes[name].kind == "Conv"}
    scales, zero = _grid(ranges[start], apart=False)
    known = {
        start: _Bytes(graph.add("QuantizeLinear", start, scales.reshape(()), zero), scales, zero, ranges[start][1])
    }
    for result, name in layers.items():
        node, sources = graph.nodes[name], [known[each] for each in plain.sources(name)]
        apart = name in convolutions and convolutions >= set(plain.readers(result))
        scales, zero = _grid(ranges[result], apart=apart)
        match node.kind, *sources:
            case "Conv", _Bytes() as source:
                made = _convolution(graph, name, source, scales, zero)
            case "Add", _Bytes() as one, _Bytes() as other:
                made = graph.add("QLinearAdd", *one.operand, *other.operand, scales.reshape(()), zero)
            case "AveragePool", _Bytes(scales=scales, zero=zero) as source:
                made = graph.add("QLinearAveragePool", *source.operand, *source.operand[1:], **node.attributes)
            case _, _Bytes(scales=scales, zero=zero) as source:
                filling = [zero] if node.kind == "Pad" else []
                made = graph.add(node.kind, source.name, *graph.weights(name), *filling, **node.attributes)
        known[result] = _Bytes(made, scales, zero, ranges[result][1])
        if not apart:  # for the nodes that stay in floating point
            graph.nodes[result] = Node("DequantizeLinear", known[result].operand, {})
