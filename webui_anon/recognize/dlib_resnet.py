"""dlib's face recognition network, read from the maker's file and run as ONNX, so that dlib is not needed."""

import re

import numpy as np

from webui_anon.core.arrays import Array, Image
from webui_anon.core.geometry import invert, resample, similarity
from webui_anon.core.landmarks import Landmarks
from webui_anon.runtime.graph import Graph
from webui_anon.runtime.onnx import picture_net
from webui_anon.runtime.shipped import load_arrays

_CHIP_PX = 150
_CHIP_POINTS = np.array([[47.4, 46.4], [100.7, 46.4], [74, 75.1], [51, 104], [97.1, 104]])
"""Where ``Landmarks.five`` lies in dlib's chip with padding 0.25."""
_CHIP_MEAN = np.array([122.782, 117.001, 104.298], np.float32)
_STAGES = ((32, 3, False), (64, 4, True), (128, 3, True), (256, 3, True), (256, 1, True))
"""Channels, residual blocks, and whether the first block halves the picture."""


class _Tensors:
    """Reads the layers' weights in order. The file is checksummed, so its layout is known."""

    def __init__(self, content: bytes) -> None:
        self._content, self._at = content, 0

    def _integer(self) -> int:
        length = self._content[self._at] & 15
        self._at += 1 + length
        return int.from_bytes(self._content[self._at - length : self._at], "little")

    def after(self, tag: bytes, skip: int = 0) -> Array:
        found = re.compile(tag).search(self._content, self._at)
        assert found is not None
        self._at = found.end()
        count = int(np.prod([self._integer() for _ in range(skip + 5)][-4:]))  # skip the version, and read four sizes
        self._at += 4 * count
        return np.frombuffer(self._content, "<f4", count, self._at - 4 * count)


def graph_of(content: bytes) -> Graph:
    """Its last node is the embedding."""
    tensors, graph = _Tensors(content), Graph()
    node = graph.add

    def convolve(source: str, channels: int, kernel: int, stride: int) -> str:
        """A convolution with the affine layer after it folded in."""
        values = tensors.after(rb"\x01\x05con_\d")
        gain, shift = tensors.after(rb"\x01\x07affine_").reshape(2, channels)
        filters = values[:-channels].reshape(channels, -1, kernel, kernel) * gain[:, None, None, None]
        bias = values[-channels:] * gain + shift
        if source == graph.input:  # dlib centres and scales the chip first
            filters, bias = filters / 256, bias - filters.sum((2, 3)) @ _CHIP_MEAN / 256
        return node("Conv", source, filters, bias, strides=[stride] * 2, pads=[kernel // 2 if stride == 1 else 0] * 4)

    def padded(source: str, channels: int, pixels: int) -> str:
        """dlib adds tensors of unequal size as if the smaller went on in zeros."""
        return node("Pad", source, np.array([0, 0, 0, 0, 0, channels, pixels, pixels], np.int64))

    flow = node("MaxPool", node("Relu", convolve(graph.input, 32, 7, 2)), kernel_shape=[3, 3], strides=[2, 2])
    width, side = 32, 35
    for channels, blocks, halves in _STAGES:
        for block in range(blocks):
            stride = 2 if halves and block == 0 else 1
            branch = convolve(node("Relu", convolve(flow, channels, 3, stride)), channels, 3, 1)
            if stride == 2:
                branch = padded(branch, 0, side // 2 - (side - 1) // 2)
                flow = padded(node("AveragePool", flow, kernel_shape=[2, 2], strides=[2, 2]), channels - width, 0)
                width, side = channels, side // 2
            flow = node("Relu", node("Add", flow, branch))
    pooled = node("Flatten", node("GlobalAveragePool", flow))
    node("MatMul", pooled, tensors.after(rb"\x01\x04fc_\d", skip=2).reshape(256, 128))
    return graph


def dlib_chip(image: Image, landmarks: Landmarks) -> Image:
    return resample(image, invert(similarity(landmarks.five, _CHIP_POINTS)), (_CHIP_PX, _CHIP_PX))


class DlibResNet:
    """128 numbers per face, compared by Euclidean distance."""

    name = "dlib ResNet"
    by_cosine = False
    fixed_threshold = 0.6

    def __init__(self, content: bytes, *, exact: bool = False) -> None:
        """Unless ``exact``, a CPU works on integers: over twice as fast, with distances off by about 0.01."""
        graph = graph_of(content)
        self._net = picture_net(graph, list(graph.nodes)[-1:], None if exact else load_arrays("dlib_ranges"))

    def __call__(self, image: Image, landmarks: Landmarks) -> Array:
        return np.asarray(self._net(dlib_chip(image, landmarks)[None])[0][0])
