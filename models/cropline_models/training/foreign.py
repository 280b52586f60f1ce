"""Teaching a model to know a view that is nothing like its training pictures."""

from collections.abc import Sequence

import numpy as np

from cropline_models.info import FOREIGN_NAME, OUTPUT_NAME
from cropline_models.training.gaussian import Gaussian, held_out_distances, some_pictures
from cropline_models.training.graph import Graph
from cropline_models.training.plan import Plan
from cropline_models.training.ridge import Floats

_AXES = 32
_USUAL_QUANTILE = 0.95
# In usual distances: the least limit, and how far a good picture may push it out.
_LEAST_LIMIT, _MOST_LIMIT = 1.45, 2.2
_ROOM = 1.05


class Familiar:
    """What a table of the plan's pictures by showings by features says is usual.

    `strays` marks the pictures that are foreign when held out, for `write_model`.
    """

    def __init__(self, table: Floats, plan: Plan) -> None:
        self._signs = np.array([[1.0 if name in plan.good else -1.0] for name in plan.classes])
        self.strays = np.zeros(len(table), bool)
        self._bounds = [self._bound(table, plan, kept) for kept in (plan.classes, plan.good)]

    def add_to(self, graph: Graph, vector: str) -> None:
        """Add the output `foreignness` after `logits`. It reaches 1 at a foreign view."""
        from_all, from_good = (
            graph.add("Div", gaussian.add_distance(graph, vector), np.array(limit))
            for gaussian, limit in self._bounds
        )
        # Defects are so varied that bare ground lies among them, so what passes must look good.
        leaning = graph.add("MatMul", graph.add("Softmax", OUTPUT_NAME), self._signs)
        worse = graph.add("Max", from_all, graph.add("Mul", from_good, graph.add("Sign", leaning)))
        graph.output(graph.name(worse, FOREIGN_NAME, (1, 1)))

    def _bound(self, table: Floats, plan: Plan, classes: Sequence[str]) -> tuple[Gaussian, float]:
        """The spread of these classes, and the distance from which a view is none of them."""
        kept = [item.label in classes for item in plan.items]
        among, part = np.flatnonzero(plan.by_picture(kept)), plan.only(kept)
        distances = held_out_distances(table, among, part.by_picture(part.folds()), _AXES)
        usual = max(float(np.quantile(distances, _USUAL_QUANTILE)), 1.0)
        # An altered showing can be worse than any real camera, so it makes no picture a stray.
        unaltered = distances[:, 0]
        good = unaltered[part.by_picture(part.is_bad) == 0] * _ROOM
        # A stone that was filed as good must not make every stone familiar.
        limit = float(good[good < _MOST_LIMIT * usual].max(initial=_LEAST_LIMIT * usual))
        self.strays[among] |= unaltered >= limit
        return Gaussian(some_pictures(table, among), _AXES), limit
