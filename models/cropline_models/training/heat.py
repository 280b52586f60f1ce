"""A heat map for a model that was given no masks: where a picture looks as only bad ones do."""

import numpy as np
from numpy.typing import NDArray

from cropline_models.info import EXPLAIN_NAME, HEAT_NAME, OUTPUT_NAME
from cropline_models.pictures import map_pictures, read_picture
from cropline_models.progress import Progress
from cropline_models.training.augment import one_showing
from cropline_models.training.perceptron import difference, fit_perceptron
from cropline_models.training.pixels import Pixels
from cropline_models.training.plan import Plan
from cropline_models.training.ridge import Floats
from cropline_models.training.trunk import Trunk

_PAIRS, _PLACES = 300, 300
_WIDTHS, _STEPS = (24, 2), 600
# A place is half lit at this share of the picture's highest log-odds, and never below the least.
_HALF_LIT_SHARE, _LEAST_LOG_ODDS = 0.5, 1.5
_CONTRAST = 6.0


def add_heat(trunk: Trunk, plan: Plan, progress: Progress) -> None:
    """Add the output `heat`, after `logits`. It costs nothing unless `explain` is set."""
    pixels, random = Pixels(trunk, ["stride16", "stride8", "stride4"]), np.random.default_rng(0)
    is_bad, paths = plan.by_picture(plan.is_bad), plan.paths
    good, bad = (
        np.resize(random.permutation(np.flatnonzero(is_bad == side)), _PAIRS) for side in (0, 1)
    )
    stride_px = trunk.side_px // pixels.grid_px

    def read(seed: int) -> tuple[Floats, NDArray[np.intp]]:
        """Half good and half bad, or a place could tell its class from the rest of the picture."""
        pictures = (read_picture(paths[side[seed]], 2 * trunk.side_px) for side in (good, bad))
        squares = [one_showing(picture, trunk.side_px, seed) for picture in pictures]
        random = np.random.default_rng(seed)
        angle, places = random.uniform(0, 2 * np.pi), random.integers(pixels.grid_px**2, size=_PLACES)
        across = np.arange(trunk.side_px) - trunk.side_px / 2
        half = np.add.outer(across * np.sin(angle), across * np.cos(angle)) > 0
        from_bad = half[::stride_px, ::stride_px].ravel()[places].astype(np.intp)
        return pixels.read(np.where(half[..., None], *squares[::-1]), places), from_bad

    rows, labels = zip(*map_pictures(read, range(_PAIRS), "Mapping defects", progress), strict=True)
    layers = fit_perceptron(np.vstack(rows), np.concatenate(labels), _WIDTHS, _STEPS)
    layers = difference(layers)
    shape = (1, 1, pixels.grid_px, pixels.grid_px)

    def build() -> str:
        log_odds = pixels.add_network(trunk, layers)
        smooth = trunk.add("AveragePool", log_odds, kernel_shape=[3, 3], pads=[1] * 4)
        peak = trunk.add("Mul", trunk.add("ReduceMax", smooth), np.array(_HALF_LIT_SHARE))
        ratio = trunk.add("Div", smooth, trunk.add("Max", peak, np.array(_LEAST_LOG_ODDS)))
        lit = trunk.add("Mul", trunk.add("Sub", ratio, np.array(1.0)), np.array(_CONTRAST))
        # A view that the model takes for good has nothing to show.
        bad = np.array([[name not in plan.good] for name in plan.classes], float)
        score = trunk.add("MatMul", trunk.add("Softmax", OUTPUT_NAME), bad)
        belief = trunk.add("HardSigmoid", score, alpha=2.5, beta=0.0)
        return trunk.add("Mul", trunk.add("Sigmoid", lit), belief)

    trunk.output(trunk.name(trunk.only_when(EXPLAIN_NAME, shape, build), HEAT_NAME, shape))
