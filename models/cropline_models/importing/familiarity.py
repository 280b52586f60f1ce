"""Letting an imported model know foreign items, by the features that its last layer takes."""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from cropline_models.crop import centre_square
from cropline_models.importing.source import Source
from cropline_models.importing.wrapping import PREFIX, as_row
from cropline_models.info import Crop, self_test_picture
from cropline_models.pictures import map_pictures, read_picture
from cropline_models.progress import Progress
from cropline_models.runtime import Session
from cropline_models.training.augment import MAX_SHOWINGS, showings
from cropline_models.training.foreign import Familiar
from cropline_models.training.graph import FEATURES_NAME, Graph
from cropline_models.training.plan import Plan

_MIN_WIDTH, _MAX_WIDTH = 8, 4096  # Fewer features say little beyond the class.
_RUNS = 1000


def learn_familiar(
    model: onnx.ModelProto, source: Source, crop: Crop, plan: Plan, progress: Progress
) -> NDArray[np.bool_] | None:
    """Add foreignness to the wrapped model, if it has features to judge by.

    Return whether each of the plan's pictures, as it is, counts as foreign when held out.
    """
    if (found := _find_features(model, source, crop)) is None:
        return None
    tensor, session, width = found
    paths = plan.paths
    count = min(max(_RUNS // len(paths), 2), MAX_SHOWINGS)

    def describe(seeded: tuple[int, Path]) -> list[NDArray[np.float32]]:
        picture = read_picture(seeded[1], 2 * crop.side_px)
        if crop.rule == "centre":
            picture = centre_square(picture, min(picture.shape[:2]))
        shown = showings(picture, crop.side_px, count, seeded[0])
        return [session.run(square[None], FEATURES_NAME)[0] for square in shown]

    rows = map_pictures(describe, list(enumerate(paths)), "Learning the product", progress)
    table = np.asarray(np.fromiter(rows, (np.float32, (count, width)), len(paths)), np.float32)
    graph, familiar = Graph(model), Familiar(table, plan)
    familiar.add_to(graph, as_row(graph, tensor))
    return familiar.strays


def _find_features(
    model: onnx.ModelProto, source: Source, crop: Crop
) -> tuple[str, Session, int] | None:
    """The tensor, a session that gives it, and its width."""
    nodes = source.model.graph.node
    dense = [node.input[0] for node in nodes if node.op_type in ("Gemm", "MatMul")]
    pooled = [node.output[0] for node in nodes if node.op_type.startswith("Global")]
    for tensor in (PREFIX + name for name in dense[-1:] + pooled[-1:]):
        graph = Graph(model).copy()
        graph.name(as_row(graph, tensor), FEATURES_NAME, (1, -1))
        session = Session(graph.to_bytes(FEATURES_NAME))
        width = session.run(self_test_picture(crop.side_px)[None], FEATURES_NAME).size
        if _MIN_WIDTH <= width <= _MAX_WIDTH:
            return tensor, session, width
    return None
