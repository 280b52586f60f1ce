"""A heat map for a model that was given no masks: where a picture looks as only bad ones do."""

import numpy as np

from cropline_models.info import EXPLAIN_NAME, HEAT_NAME, OUTPUT_NAME
from cropline_models.pictures import map_pictures, read_picture
from cropline_models.progress import Progress
from cropline_models.training.augment import one_showing
from cropline_models.training.perceptron import difference, fit_perceptron
from cropline_models.training.pixels import Pixels
from cropline_models.training.plan import Plan
from cropline_models.training.trunk import Trunk

_PICTURES_A_SIDE, _PLACES = 160, 300
_WIDTHS, _STEPS = (24, 2), 600
# A place is half lit where its look is this much commoner in bad pictures, in log-odds.
_HALF_LIT_LOG_ODDS = 3.0


def add_heat(trunk: Trunk, plan: Plan, progress: Progress) -> None:
    """Add the output `heat`, after `logits`. It costs nothing unless `explain` is set."""
    pixels, random = Pixels(trunk, ["stride16", "stride8", "stride4"]), np.random.default_rng(0)
    is_bad, paths = plan.by_picture(plan.is_bad), plan.paths
    chosen = np.concatenate(
        [
            np.resize(random.permutation(np.flatnonzero(is_bad == side)), _PICTURES_A_SIDE)
            for side in (0, 1)
        ]
    )

    def read(seed: int) -> np.ndarray:
        picture = read_picture(paths[chosen[seed]], 2 * trunk.side_px)
        places = np.random.default_rng(seed).integers(pixels.grid_px**2, size=_PLACES)
        return pixels.read(one_showing(picture, trunk.side_px, seed), places)

    rows = np.vstack(list(map_pictures(read, range(len(chosen)), "Mapping defects", progress)))
    layers = fit_perceptron(rows, is_bad[chosen].repeat(_PLACES), _WIDTHS, _STEPS)
    layers = difference(layers, _HALF_LIT_LOG_ODDS)
    shape = (1, 1, pixels.grid_px, pixels.grid_px)

    def build() -> str:
        log_odds = pixels.add_network(trunk, layers)
        smooth = trunk.add("AveragePool", log_odds, kernel_shape=[3, 3], pads=[1] * 4)
        # A view that the model takes for good has nothing to show.
        bad = np.array([[name not in plan.good] for name in plan.classes], float)
        score = trunk.add("MatMul", trunk.add("Softmax", OUTPUT_NAME), bad)
        belief = trunk.add("HardSigmoid", score, alpha=2.5, beta=0.0)
        return trunk.add("Mul", trunk.add("Sigmoid", smooth), belief)

    trunk.output(trunk.name(trunk.only_when(EXPLAIN_NAME, shape, build), HEAT_NAME, shape))
