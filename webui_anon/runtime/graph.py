"""A network as plain data that can be rewritten, read from and written to ONNX."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from webui_anon.core.arrays import Array


def _schema() -> Any:
    """ONNX's protobuf classes alone. Importing the whole package would be a third of a photo's run."""
    package = importlib.util.find_spec("onnx")
    assert package and package.origin
    spec = importlib.util.spec_from_file_location("onnx_ml_pb2", Path(package.origin).with_name("onnx_ml_pb2.py"))
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


_ONNX = _schema()
_TYPES = {1: "float32", 2: "uint8", 3: "int8", 6: "int32", 7: "int64"}
_CODES = {name: code for code, name in _TYPES.items()}
_ATTRIBUTES = {1: "f", 2: "i", 3: "s", 7: "ints"}
_MICROSOFT = ("QLinearAdd", "QLinearAveragePool")
_KINDS = {float: 1, int: 2, bytes: 3, list: 7}


def _array(tensor: Any) -> Array:
    kind, listed = _TYPES[tensor.data_type], tensor.float_data or tensor.int64_data
    return (np.asarray(listed, kind) if listed else np.frombuffer(tensor.raw_data, kind)).reshape(tensor.dims)


@dataclass(frozen=True)
class Node:
    kind: str
    inputs: tuple[str | Array, ...]
    """Names of other nodes, and constants."""
    attributes: dict[str, Any]


@dataclass
class Graph:
    """From one picture to float32 outputs. Each node has one output, and goes by that output's name."""

    input: str = "planes"
    """Stands for the picture as (1, 3, H, W) floats from 0 to 255. What is given is uint8, (1, H, W, 3)."""
    nodes: dict[str, Node] = field(default_factory=dict)

    @classmethod
    def read(cls, content: bytes) -> "Graph":
        stored = _ONNX.ModelProto.FromString(content).graph
        constants = {each.name: _array(each) for each in stored.initializer}
        graph = cls(next(each.name for each in stored.input if each.name not in constants))
        for node in stored.node:
            values = {each.name: getattr(each, _ATTRIBUTES[each.type]) for each in node.attribute}
            attributes = {name: value if type(value) in _KINDS else list(value) for name, value in values.items()}
            inputs = tuple(constants.get(name, name) for name in node.input)
            graph.nodes[node.output[0]] = Node(node.op_type, inputs, attributes)
        return graph

    def add(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes[name] = Node(kind, inputs, attributes)
        return name

    def weights(self, name: str) -> tuple[Array, ...]:
        return tuple(entry for entry in self.nodes[name].inputs if not isinstance(entry, str))

    def sources(self, name: str) -> list[str]:
        return [entry for entry in self.nodes[name].inputs if isinstance(entry, str)]

    def readers(self, name: str) -> list[str]:
        return [each for each in self.nodes if name in self.sources(each)]

    def side_by_side(self, source: str, convolutions: Sequence[str], **changes: Any) -> str:
        """One convolution that does the work of several. A few channels cost as much as sixteen."""
        stacked = (np.concatenate(parts) for parts in zip(*map(self.weights, convolutions), strict=True))
        return self.add("Conv", source, *stacked, **self.nodes[convolutions[0]].attributes | changes)

    def serialized(self, outputs: Sequence[str]) -> bytes:
        """Just what ``outputs`` need, for a picture of any size."""
        nodes = self.nodes | {
            "byte_planes": Node("Transpose", ("pixels",), {"perm": [0, 3, 1, 2]}),
            self.input: Node("Cast", ("byte_planes",), {"to": _CODES["float32"]}),
        }
        model = _ONNX.ModelProto(
            ir_version=8, opset_import=[{"version": 13}, {"domain": "com.microsoft", "version": 1}]
        )
        stored, written = model.graph, {"pixels"}

        def write(entry: str | Array) -> str:
            if not isinstance(entry, str):
                name, code = f"c{len(stored.initializer)}", _CODES[entry.dtype.name]
                stored.initializer.add(name=name, dims=entry.shape, data_type=code, raw_data=entry.tobytes())
                return name
            if entry not in written:
                written.add(entry)
                node = nodes[entry]
                inputs, domain = list(map(write, node.inputs)), "com.microsoft" * (node.kind in _MICROSOFT)
                made = stored.node.add(op_type=node.kind, input=inputs, output=[entry], domain=domain)
                for name, value in node.attributes.items():
                    made.attribute.add(name=name, type=(kind := _KINDS[type(value)]), **{_ATTRIBUTES[kind]: value})
            return entry

        stored.name = "network"
        shape = {"dim": [{"dim_value": 1}, {"dim_param": "H"}, {"dim_param": "W"}, {"dim_value": 3}]}
        stored.input.add(name="pixels", type={"tensor_type": {"elem_type": _CODES["uint8"], "shape": shape}})
        for name in outputs:
            stored.output.add(name=write(name), type={"tensor_type": {"elem_type": _CODES["float32"]}})
        return bytes(model.SerializeToString())
