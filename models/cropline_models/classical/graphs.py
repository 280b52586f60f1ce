"""Classifiers are ONNX graphs from the start, so the one that is compared is the one that runs."""

import numpy as np
from onnx import TensorProto, helper

from cropline_models.classical.sample import Array
from cropline_models.runtime import Session
from cropline_models.training.graph import FEATURES_NAME, OPSET, Graph, empty_model

SCORES_NAME = "scores"
OPSETS = {"": OPSET, "ai.onnx.ml": 3}


def row_graph(width: int) -> Graph:
    """It takes one row, `FEATURES_NAME`. A classifier goes on to name `SCORES_NAME`."""
    row = helper.make_tensor_value_info(FEATURES_NAME, TensorProto.FLOAT, [1, width])
    return Graph(empty_model(row, OPSETS))


def start(classifier: Graph) -> Session:
    return Session(classifier.to_bytes(SCORES_NAME))


def score(session: Session, rows: Array) -> Array:
    """Pictures by classes, one picture at a time as on a line."""
    return np.array([session.run(row[None], SCORES_NAME)[0] for row in rows])
