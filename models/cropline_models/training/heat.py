"""A heat map for a model that was given no masks."""

import numpy as np

from cropline_models.info import EXPLAIN_NAME, HEAT_NAME, OUTPUT_NAME
from cropline_models.progress import Progress
from cropline_models.training.plan import Plan
from cropline_models.training.spotter import Spotter
from cropline_models.training.trunk import Trunk

_SHOWINGS = 200
# Where no place is plainly a blemish, those this near to the likeliest are lit.
_BELOW_PEAK_LOG_ODDS, _LIT_FROM_LOG_ODDS = 2.5, (-4.0, 1.5)


def add_heat(trunk: Trunk, plan: Plan, progress: Progress) -> None:
    """Add the output `heat`, after `logits`. It costs nothing unless `explain` is set."""
    good = [path for item in plan.good_and_bad(plan.items)[0] for path in item.views]
    spotter = Spotter(trunk, good, _SHOWINGS, progress)

    def build() -> str:
        spots = spotter.add_to(trunk)
        near = trunk.add("Sub", trunk.add("ReduceMax", spots), np.array(_BELOW_PEAK_LOG_ODDS))
        level = trunk.add("Clip", near, *map(np.array, _LIT_FROM_LOG_ODDS))
        # A view that the model takes for good has nothing to show.
        bad = np.array([[name not in plan.good] for name in plan.classes], float)
        score = trunk.add("MatMul", trunk.add("Softmax", OUTPUT_NAME), bad)
        belief = trunk.add("HardSigmoid", score, alpha=2.5, beta=0.0)
        return trunk.add("Mul", trunk.add("Sigmoid", trunk.add("Sub", spots, level)), belief)

    heat = trunk.only_when(EXPLAIN_NAME, spotter.shape, build)
    trunk.output(trunk.name(heat, HEAT_NAME, spotter.shape))
