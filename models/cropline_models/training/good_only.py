"""Training on good items alone. A view is unusual as a whole, or it has a place that is."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.info import HEAT_NAME, OUTPUT_NAME
from cropline_models.pictures import map_pictures, read_picture
from cropline_models.progress import Progress
from cropline_models.training.augment import one_showing
from cropline_models.training.backbone import Weights
from cropline_models.training.blemishes import paint
from cropline_models.training.features import extract_features
from cropline_models.training.finish import Fitted
from cropline_models.training.gaussian import Gaussian, held_out_distances, some_pictures
from cropline_models.training.other_plans import GOOD_ONLY_MAX_LOST
from cropline_models.training.perceptron import Layers, difference, fit_perceptron
from cropline_models.training.pixels import Pixels
from cropline_models.training.plan import Plan
from cropline_models.training.quick import SIDE_PX
from cropline_models.training.ridge import Floats
from cropline_models.training.trunk import MEANS_NAME, Trunk

_AXES = 128
_SHOWINGS, _CLEAN_PLACES, _PAINTED_PLACES = 400, 250, 40
_WIDTHS, _STEPS = (32, 2), 1200
_SIGNS_NAME = "signs"
# Each sign is 0 at the upper quantile of good views, and falls by this much to their median.
_QUANTILE, _MEDIAN_LOG_ODDS = 0.95, -3.0


def fit_good_only(plan: Plan, weights: Weights, progress: Progress) -> Fitted:
    paths, folds = plan.paths, plan.by_picture(plan.folds())
    pixels = Pixels(Trunk(weights, SIDE_PX, texture=False), ["stride16", "stride8", "stride4"])
    rows, painted, pictures = _places(pixels, paths, progress)

    def spotter(kept: NDArray[np.bool_]) -> Layers:
        return difference(fit_perceptron(rows[kept], painted[kept], _WIDTHS, _STEPS))

    held_out = []
    for fold in np.unique(folds):
        trunk = Trunk(weights, SIDE_PX, texture=False)
        _, worst = _add_spots(trunk, pixels, spotter(folds[pictures] != fold))
        width = trunk.shapes[MEANS_NAME][1] + 1
        trunk.name(trunk.add("Concat", worst, MEANS_NAME, axis=1), _SIGNS_NAME, (1, width))
        inside = [path for path, its_fold in zip(paths, folds, strict=True) if its_fold == fold]
        held_out.append(extract_features(inside, trunk, progress, _SIGNS_NAME, len(paths)))
    table = np.concatenate(held_out)[np.argsort(np.argsort(folds, kind="stable"))]
    means = table[..., 1:]
    signs = np.stack([table[..., 0], np.log(held_out_distances(means, folds, _AXES) + 1e-6)], -1)
    middle, upper = np.quantile(signs, [0.5, _QUANTILE], axis=(0, 1))
    gains = -_MEDIAN_LOG_ODDS / np.maximum(upper - middle, 1e-3)
    # Together they label as few good views unusual as the default budget loses.
    upper += np.quantile(((signs - upper) * gains).max(axis=2), 1 - GOOD_ONLY_MAX_LOST) / gains
    log_odds = ((signs - upper) * gains).max(axis=2).astype(np.float32)

    trunk = Trunk(weights, SIDE_PX, texture=False)
    spots, worst = _add_spots(trunk, pixels, spotter(np.ones(len(rows), bool)))
    distance = Gaussian(some_pictures(means), _AXES).add_distance(trunk, MEANS_NAME)
    both = trunk.add("Concat", worst, trunk.add("Log", distance), axis=1)
    worse = trunk.add("ReduceMax", trunk.add("Mul", trunk.add("Sub", both, upper), gains))
    trunk.name(trunk.add("Mul", worse, np.array([[0.0, 1.0]])), OUTPUT_NAME, (1, 2))
    heat = trunk.add("Sigmoid", trunk.add("Mul", trunk.add("Sub", spots, upper[:1]), gains[:1]))
    trunk.name(heat, HEAT_NAME, (1, 1, pixels.grid_px, pixels.grid_px))
    trunk.output(OUTPUT_NAME, HEAT_NAME)
    return Fitted(plan, trunk, np.stack([np.zeros_like(log_odds), log_odds], axis=2))


def _add_spots(trunk: Trunk, pixels: Pixels, layers: Layers) -> tuple[str, str]:
    """How blemished each place looks, and the worst of them."""
    raw = pixels.add_network(trunk, layers)
    spots = trunk.add("AveragePool", raw, kernel_shape=[2, 2], pads=[0, 0, 1, 1])
    return spots, trunk.add("Flatten", trunk.add("ReduceMax", spots))


def _places(
    pixels: Pixels, paths: Sequence[Path], progress: Progress
) -> tuple[Floats, NDArray[np.intp], NDArray[np.intp]]:
    """Rows of clean and painted places; whether each is painted; and its picture's number."""
    chosen = np.resize(np.random.default_rng(0).permutation(len(paths)), _SHOWINGS)
    stride_px = SIDE_PX // pixels.grid_px

    def read(seed: int) -> Floats:
        random = np.random.default_rng(seed)
        picture = read_picture(paths[chosen[seed]], 2 * SIDE_PX)
        square = one_showing(picture, SIDE_PX, int(random.integers(2**31)))
        clean = pixels.read(square, random.integers(pixels.grid_px**2, size=_CLEAN_PLACES))
        blemished, cover = paint(square, random)
        inside = (cover[::stride_px, ::stride_px] > 0.5).astype(np.float32)
        # A small blemish gets as many rows as a large one.
        odds = (inside / (cv2.blur(inside, (7, 7)) + 1e-6)).ravel().astype(float)
        if not odds.any():
            return clean
        places = random.choice(len(odds), _PAINTED_PLACES, p=odds / odds.sum())
        return np.vstack([clean, pixels.read(blemished, places)])

    parts = list(map_pictures(read, range(_SHOWINGS), "Painting blemishes", progress))
    painted = np.concatenate([np.arange(len(part)) >= _CLEAN_PLACES for part in parts])
    return np.vstack(parts), painted.astype(np.intp), chosen.repeat([len(part) for part in parts])
