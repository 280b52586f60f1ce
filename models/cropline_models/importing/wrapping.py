"""The nodes around an imported graph. Their operators are alike in every opset from 10."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from cropline_models.importing.settings import Settings
from cropline_models.importing.source import Source
from cropline_models.info import INPUT_NAME, OUTPUT_NAME
from cropline_models.training.graph import Graph, picture_model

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


def preparation(source: Source, settings: Settings) -> onnx.ModelProto:
    """A graph from a square picture to the source's input, which it gives as `OUTPUT_NAME`."""
    graph = Graph(model := _model(source, settings))
    graph.name(_prepare(graph, source, settings), OUTPUT_NAME, ())
    model.graph.output.append(helper.make_tensor_value_info(OUTPUT_NAME, source.input_type, None))
    return model


def wrap(source: Source, settings: Settings, answer: Answer, gain: float = 1) -> onnx.ModelProto:
    """The source between a square BGR picture and a logit for each class."""
    graph = Graph(model := _model(source, settings))
    model.functions.extend(source.model.functions)
    graph.include(source.model.graph, _prepare(graph, source, settings), PREFIX)
    tensor = as_row(graph, PREFIX + answer.name)
    if answer.width == 1:
        tensor = graph.add("Mul", tensor, _floats([[-1 if answer.probabilities else 0, 1]]))
        tensor = graph.add("Add", tensor, _floats([[answer.probabilities, 0]]))
    if answer.probabilities:
        tensor = graph.add("Log", graph.add("Add", tensor, _LEAST_PROBABILITY))
    logits = graph.add("Mul", tensor, float(gain))
    return graph.output(graph.name(logits, OUTPUT_NAME, (1, max(answer.width, 2))))


def as_row(graph: Graph, tensor: str) -> str:
    return graph.add("Flatten", graph.add("Cast", tensor, to=TensorProto.FLOAT), axis=0)


def _prepare(graph: Graph, source: Source, settings: Settings) -> str:
    tensor = graph.add("Transpose", INPUT_NAME, perm=[0, 3, 1, 2])
    mean, std = (_floats(values).reshape(1, 3, 1, 1) for values in settings.scale)
    if settings.channels == "rgb" or settings.grey:
        tensor = graph.add("Gather", tensor, np.array([2, 1, 0], np.int64), axis=1)
    else:
        mean, std = mean[:, ::-1], std[:, ::-1]
    tensor = graph.add("Cast", tensor, to=TensorProto.FLOAT)
    if settings.grey:
        tensor = graph.add("Conv", tensor, _LUMA.reshape(1, 3, 1, 1))
        mean, std = mean.mean(keepdims=True), std.mean(keepdims=True)
    tensor = _fit(graph, tensor, settings)
    tensor = graph.add("Div", graph.add("Sub", tensor, 255 * mean), (255 * std).round(4))
    if settings.layout == "nhwc":
        tensor = graph.add("Transpose", tensor, perm=[0, 2, 3, 1])
    return graph.add("Cast", tensor, to=source.input_type)


def _fit(graph: Graph, tensor: str, settings: Settings) -> str:
    """From square planes to the source's size, less any rim that it does not see."""
    rows, columns = settings.uncut_px
    if rows != settings.side_px:
        tensor = graph.add("MatMul", _shrinking(settings.side_px, rows), tensor)
    if columns != settings.side_px:
        tensor = graph.add("MatMul", tensor, _shrinking(settings.side_px, columns).T)
    if settings.crop_pct == 1:
        return tensor
    starts = np.array([rows - settings.rows, columns - settings.columns], np.int64) // 2
    ends = starts + np.array([settings.rows, settings.columns])
    return graph.add("Slice", tensor, starts, ends, np.array([2, 3], np.int64))


def _shrinking(from_px: int, to_px: int) -> NDArray[Any]:
    """The matrix that resizes a column."""
    identity = np.eye(from_px, dtype=np.float32)
    return cv2.resize(identity, (from_px, to_px), interpolation=cv2.INTER_AREA)


def _model(source: Source, settings: Settings) -> onnx.ModelProto:
    model = picture_model(settings.side_px)
    model.ir_version = source.model.ir_version
    model.doc_string = source.session.metadata.get("license", "")
    del model.opset_import[:]
    model.opset_import.extend(source.model.opset_import)
    return model


def _floats(values: Any) -> NDArray[np.float32]:
    return np.array(values, np.float32)
