"""Teaching a model to know a view that is nothing like its training pictures."""

import numpy as np
from numpy.typing import NDArray

from cropline_models.info import FOREIGN_NAME
from cropline_models.training.gaussian import Gaussian, held_out_distances, some_pictures
from cropline_models.training.graph import Graph
from cropline_models.training.plan import Plan
from cropline_models.training.ridge import Floats

_AXES = 32
_USUAL_QUANTILE = 0.95
# In usual distances: the least limit, and how far a good picture may push it out.
_LEAST_LIMIT, _MOST_LIMIT = 1.45, 2.2
_ROOM = 1.05


def add_foreignness(graph: Graph, vector: str, table: Floats, plan: Plan) -> NDArray[np.bool_]:
    """Add the output `foreignness`, which reaches 1 at a foreign view.

    `table` holds the tensor `vector` for the plan's pictures by showings. Return which of those
    are foreign when held out, for `write_model`.
    """
    distances = held_out_distances(table, plan.by_picture(plan.folds()), _AXES)
    usual = max(float(np.quantile(distances, _USUAL_QUANTILE)), 1.0)
    good = distances[plan.by_picture(plan.is_bad) == 0] * _ROOM
    # A stone that was filed as good must not make every stone familiar.
    limit = good[good < _MOST_LIMIT * usual].max(initial=_LEAST_LIMIT * usual)
    distance = Gaussian(some_pictures(table), _AXES).add_distance(graph, vector)
    graph.output(graph.name(graph.add("Div", distance, np.array(limit)), FOREIGN_NAME, (1, 1)))
    return np.asarray(distances >= limit)
