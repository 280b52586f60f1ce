"""Classifiers are ONNX graphs from the start, so the one that is compared is the one that runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from cropline_models.classical.sample import Array
from cropline_models.runtime import Session
from cropline_models.training.graph import IR_VERSION, OPSET

SCORES_NAME = "scores"
OPSETS = {"": OPSET, "ai.onnx.ml": 3}


class Steps:
    """A graph in the making. It takes one row, named `features`."""

    def __init__(self, width: int) -> None:
        self._graph = helper.make_graph([], "cropline", [_row("features", width)], [])

    def add(self, text: str, **constants: Any) -> None:
        """Append nodes in ONNX's own notation. Constants become float32, or int64 if whole."""
        self._graph.node.extend(onnx.parser.parse_graph(f"steps () => () {{{text}}}").node)
        for name, value in constants.items():
            kind = np.int64 if np.asarray(value).dtype.kind == "i" else np.float32
            self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, kind), name))

    def include(self, graph: onnx.GraphProto) -> None:
        """Append another graph. Only the names of its inputs and outputs are kept."""
        inner = onnx.compose.add_prefix_graph(
            graph, "inner_", rename_inputs=False, rename_outputs=False
        )
        self._graph.node.extend(inner.node)
        self._graph.initializer.extend(inner.initializer)

    def feed_from(self, given: Sequence[str], **wanted: Sequence[str]) -> None:
        """Take a wider row, and begin by picking each named tensor's columns out of it."""
        later = list(self._graph.node)
        del self._graph.node[:]
        self._graph.input[0].CopyFrom(_row("given", len(given)))
        for name, columns in wanted.items():
            places = {f"{name}_places": [given.index(column) for column in columns]}
            self.add(f"{name} = Gather<axis = 1>(given, {name}_places)", **places)
        self._graph.node.extend(later)

    def to_model(self, output: str, width: int) -> onnx.ModelProto:
        model = helper.make_model(
            self._graph,
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid(*each) for each in OPSETS.items()],
            producer_name="cropline",
        )
        model.graph.output.append(_row(output, width))
        return model

    def start(self, classes: int) -> Session:
        return Session(self.to_model(SCORES_NAME, classes).SerializeToString())


def score(session: Session, rows: Array) -> Array:
    """Pictures by classes, one picture at a time as on a line."""
    return np.array([session.run(row[None], SCORES_NAME)[0] for row in rows])


def _row(name: str, width: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width])
