"""Writing an ONNX graph, node by node."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from cropline_models.info import INPUT_NAME

IR_VERSION = 8
OPSET = 17
FEATURES_NAME = "features"


class Graph:
    """Adds to a model in place. A tensor is known by its name."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model, self._graph = model, model.graph
        self._count = len(model.graph.node) + len(model.graph.initializer)
        self.shapes: dict[str, tuple[int, ...]] = {}

    def add(self, operator: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """A number or array becomes a constant, in single precision unless it is of integers."""
        return self.add_several(1, operator, *inputs, **attributes)[0]

    def add_several(
        self, count: int, operator: str, *inputs: ArrayLike, **attributes: Any
    ) -> list[str]:
        """For an operator with so many outputs."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [self._new_name() for _ in range(count)]
        self._graph.node.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def include(self, other: onnx.GraphProto, tensor: str, prefix: str) -> None:
        """Run another graph on a tensor. Its names get the prefix, since they may be ours too."""
        inner = deepcopy(other)
        for part in parts_of(inner):
            if isinstance(part, NodeProto):
                for names in (part.input, part.output):
                    names[:] = [name and prefix + name for name in names]
            elif isinstance(part, TensorProto | ValueInfoProto):
                part.name = prefix + part.name
        self._graph.node.append(helper.make_node("Identity", [tensor], [inner.input[0].name]))
        self._graph.node.extend(inner.node)
        self._graph.initializer.extend(inner.initializer)
        self._graph.sparse_initializer.extend(inner.sparse_initializer)

    def name(self, tensor: str, name: str, shape: tuple[int, ...]) -> str:
        """Only a named tensor can be an output."""
        self._graph.node.append(helper.make_node("Identity", [tensor], [name]))
        self.shapes[name] = shape
        return name

    def output(self, *names: str) -> onnx.ModelProto:
        self._graph.output.extend(_describe(name, self.shapes[name]) for name in names)
        return self._model

    def copy(self) -> "Graph":
        copy = Graph(deepcopy(self._model))
        copy._count, copy.shapes = self._count, dict(self.shapes)
        return copy

    def to_bytes(self, *outputs: str) -> bytes:
        """With these further outputs, leaving the graph as it is."""
        return bytes(self.copy().output(*outputs).SerializeToString())

    def only_when(self, switch: str, shape: tuple[int, ...], build: Callable[[], str]) -> str:
        """What `build` adds runs only if the input `switch` is given as true, and else is zeros."""
        branches = {}
        for key, add_nodes in [
            ("then_branch", build),
            ("else_branch", lambda: self.add("ConstantOfShape", np.array(shape, np.int64))),
        ]:
            start = len(self._graph.node)
            result = _describe(add_nodes(), shape)
            branches[key] = helper.make_graph(self._graph.node[start:], key, [], [result])
            del self._graph.node[start:]
        self._graph.input.append(helper.make_tensor_value_info(switch, TensorProto.BOOL, []))
        self._graph.initializer.append(numpy_helper.from_array(np.array(False), switch))
        return self.add("If", switch, **branches)

    def _constant(self, given: ArrayLike) -> str:
        value = np.asarray(given)
        value = value.astype(np.float32) if value.dtype.kind == "f" else value
        self._graph.initializer.append(numpy_helper.from_array(value, name := self._new_name()))
        return name

    def _new_name(self) -> str:
        self._count += 1
        return f"cropline.{self._count}"


def picture_model(side_px: int) -> onnx.ModelProto:
    """An empty model that takes one uint8 BGR picture."""
    bgr = helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, [1, side_px, side_px, 3])
    return empty_model(bgr, {"": OPSET})


def empty_model(takes: ValueInfoProto, opsets: dict[str, int]) -> onnx.ModelProto:
    return helper.make_model(
        helper.make_graph([], "cropline", [takes], []),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*each) for each in opsets.items()],
        producer_name="cropline",
    )


def parts_of(message: Any) -> Iterator[Any]:
    """A piece of ONNX and all that it holds, down through subgraphs and functions."""
    yield message
    if not isinstance(message, TensorProto):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if hasattr(value, "ListFields") else value:
                    yield from parts_of(part)


def _describe(name: str, shape: Sequence[int]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
