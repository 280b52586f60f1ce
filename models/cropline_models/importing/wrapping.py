"""The nodes around an imported graph. Their operators are alike in every opset from 10."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from cropline_models.importing.settings import Settings
from cropline_models.importing.source import Source, parts_of
from cropline_models.info import INPUT_NAME, OUTPUT_NAME

PREFIX = "source/"
_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)
_LEAST_PROBABILITY = 1e-6  # Below this, processors round too differently for a self-test.


@dataclass(frozen=True)
class Answer:
    """The output that holds the classes."""

    name: str
    width: int
    """1 for a model that only says how likely the second class is."""
    probabilities: bool


class _Nodes(list[NodeProto]):
    def add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        # Constant nodes need no place among the initializers of a graph that is not ours.
        names = [
            each
            if isinstance(each, str)
            else self.add("Constant", value=numpy_helper.from_array(each))
            for each in inputs
        ]
        self.append(helper.make_node(operator, names, [f"cropline/{len(self)}"], **attributes))
        return str(self[-1].output[0])

    def name_last(self, name: str) -> None:
        self[-1].output[0] = name


def preparation(source: Source, settings: Settings) -> onnx.ModelProto:
    """A graph from a square picture to the source's input, which it gives as `OUTPUT_NAME`."""
    nodes = _prepare(source, settings, OUTPUT_NAME)
    output = helper.make_tensor_value_info(OUTPUT_NAME, source.input_type, None)
    return _model(source, helper.make_graph(nodes, "prepare", [_picture(settings)], [output]))


def wrap(source: Source, settings: Settings, answer: Answer, gain: float = 1) -> onnx.ModelProto:
    """The source between a square BGR picture and a logit for each class."""
    inner = onnx.GraphProto()
    inner.CopyFrom(source.model.graph)
    _prefix_names(inner)
    nodes = _prepare(source, settings, inner.input[0].name)
    nodes.extend(inner.node)
    tensor = nodes.add("Cast", PREFIX + answer.name, to=TensorProto.FLOAT)
    tensor = nodes.add("Flatten", tensor, axis=0)
    if answer.width == 1:
        tensor = nodes.add("Mul", tensor, _floats([[-1 if answer.probabilities else 0, 1]]))
        tensor = nodes.add("Add", tensor, _floats([[answer.probabilities, 0]]))
    if answer.probabilities:
        tensor = nodes.add("Log", nodes.add("Add", tensor, _floats(_LEAST_PROBABILITY)))
    nodes.add("Mul", tensor, _floats(gain))
    nodes.name_last(OUTPUT_NAME)
    shape = [1, max(answer.width, 2)]
    output = helper.make_tensor_value_info(OUTPUT_NAME, TensorProto.FLOAT, shape)
    graph = helper.make_graph(nodes, "cropline", [_picture(settings)], [output], inner.initializer)
    graph.sparse_initializer.extend(inner.sparse_initializer)
    model = _model(source, graph)
    model.functions.extend(source.model.functions)
    return model


def _prepare(source: Source, settings: Settings, name: str) -> _Nodes:
    nodes = _Nodes()
    tensor = nodes.add("Transpose", INPUT_NAME, perm=[0, 3, 1, 2])
    mean, std = (_floats(values).reshape(1, 3, 1, 1) for values in settings.scale)
    if settings.channels == "rgb" or settings.grey:
        tensor = nodes.add("Gather", tensor, np.array([2, 1, 0], np.int64), axis=1)
    else:
        mean, std = mean[:, ::-1], std[:, ::-1]
    tensor = nodes.add("Cast", tensor, to=TensorProto.FLOAT)
    if settings.grey:
        tensor = nodes.add("Conv", tensor, _LUMA.reshape(1, 3, 1, 1))
        mean, std = mean.mean(keepdims=True), std.mean(keepdims=True)
    tensor = _fit(nodes, tensor, settings)
    tensor = nodes.add("Div", nodes.add("Sub", tensor, 255 * mean), (255 * std).round(4))
    if settings.layout == "nhwc":
        tensor = nodes.add("Transpose", tensor, perm=[0, 2, 3, 1])
    nodes.add("Cast", tensor, to=source.input_type)
    nodes.name_last(name)
    return nodes


def _fit(nodes: _Nodes, tensor: str, settings: Settings) -> str:
    """From square planes to the source's size, less any rim that it does not see."""
    rows, columns = settings.uncut_px
    if rows != settings.side_px:
        tensor = nodes.add("MatMul", _shrinking(settings.side_px, rows), tensor)
    if columns != settings.side_px:
        tensor = nodes.add("MatMul", tensor, _shrinking(settings.side_px, columns).T)
    if settings.crop_pct == 1:
        return tensor
    starts = np.array([rows - settings.rows, columns - settings.columns], np.int64) // 2
    ends = starts + np.array([settings.rows, settings.columns])
    return nodes.add("Slice", tensor, starts, ends, np.array([2, 3], np.int64))


def _shrinking(from_px: int, to_px: int) -> NDArray[Any]:
    """The matrix that resizes a column."""
    identity = np.eye(from_px, dtype=np.float32)
    return cv2.resize(identity, (from_px, to_px), interpolation=cv2.INTER_AREA)


def _prefix_names(graph: onnx.GraphProto) -> None:
    """Many models have a tensor of their own named like one of ours."""
    for part in parts_of(graph):
        if isinstance(part, NodeProto):
            for names in (part.input, part.output):
                names[:] = [name and PREFIX + name for name in names]
        elif isinstance(part, TensorProto | ValueInfoProto):
            part.name = PREFIX + part.name


def _picture(settings: Settings) -> ValueInfoProto:
    shape = [1, settings.side_px, settings.side_px, 3]
    return helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, shape)


def _model(source: Source, graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(
        graph,
        ir_version=source.model.ir_version,
        opset_imports=source.model.opset_import,
        producer_name="cropline",
        doc_string=source.session.metadata.get("license", ""),
    )


def _floats(values: Any) -> NDArray[np.float32]:
    return np.array(values, np.float32)
