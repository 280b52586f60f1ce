"""Writing an ONNX graph, node by node."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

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

    def add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """An array becomes a constant, in single precision unless it holds whole numbers."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = self._new_name()
        self._graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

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

    def _constant(self, value: NDArray[Any]) -> str:
        value = value.astype(np.float32) if value.dtype.kind == "f" else value
        self._graph.initializer.append(numpy_helper.from_array(value, name := self._new_name()))
        return name

    def _new_name(self) -> str:
        self._count += 1
        return f"cropline.{self._count}"


def picture_model(side_px: int) -> onnx.ModelProto:
    """An empty model that takes one uint8 BGR picture."""
    bgr = helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, [1, side_px, side_px, 3])
    return helper.make_model(
        helper.make_graph([], "cropline", [bgr], []),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="cropline",
    )


def _describe(name: str, shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
