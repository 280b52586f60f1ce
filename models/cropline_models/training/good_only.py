"""Training on good items alone. A view is unusual as a whole, or it has a place that is."""

import numpy as np

from cropline_models.info import HEAT_NAME, OUTPUT_NAME
from cropline_models.progress import Progress
from cropline_models.training.backbone import Weights
from cropline_models.training.features import extract_features
from cropline_models.training.finish import Fitted
from cropline_models.training.gaussian import Gaussian, held_out_distances, some_pictures
from cropline_models.training.other_plans import GOOD_ONLY_MAX_LOST
from cropline_models.training.plan import Plan
from cropline_models.training.quick import SIDE_PX
from cropline_models.training.spotter import Spotter
from cropline_models.training.trunk import MEANS_NAME, Trunk

_AXES = 128
_SHOWINGS = 400
_SIGNS_NAME = "signs"
# Each sign is 0 at the upper quantile of good views, and falls by this much to their median.
_QUANTILE, _MEDIAN_LOG_ODDS = 0.95, -3.0


def fit_good_only(plan: Plan, weights: Weights, progress: Progress) -> Fitted:
    paths, folds = plan.paths, plan.by_picture(plan.folds())
    spotter = Spotter(Trunk(weights, SIDE_PX, texture=False), paths, _SHOWINGS, progress)
    held_out = []
    for fold in np.unique(folds):
        trunk = Trunk(weights, SIDE_PX, texture=False)
        worst = _worst(trunk, spotter.add_to(trunk, without=folds == fold))
        width = trunk.shapes[MEANS_NAME][1] + 1
        trunk.name(trunk.add("Concat", worst, MEANS_NAME, axis=1), _SIGNS_NAME, (1, width))
        inside = [path for path, its_fold in zip(paths, folds, strict=True) if its_fold == fold]
        held_out.append(extract_features(inside, trunk, progress, _SIGNS_NAME, len(paths)))
    table = np.concatenate(held_out)[np.argsort(np.argsort(folds, kind="stable"))]
    means = table[..., 1:]
    distances = held_out_distances(means, np.arange(len(paths)), folds, _AXES)
    signs = np.stack([table[..., 0], np.log(distances + 1e-6)], -1)
    middle, upper = np.quantile(signs, [0.5, _QUANTILE], axis=(0, 1))
    gains = -_MEDIAN_LOG_ODDS / np.maximum(upper - middle, 1e-3)
    # Together they label as few good views unusual as the default budget loses.
    upper += np.quantile(((signs - upper) * gains).max(axis=2), 1 - GOOD_ONLY_MAX_LOST) / gains
    log_odds = ((signs - upper) * gains).max(axis=2).astype(np.float32)

    trunk = Trunk(weights, SIDE_PX, texture=False)
    spots = spotter.add_to(trunk)
    distance = Gaussian(some_pictures(means), _AXES).add_distance(trunk, MEANS_NAME)
    both = trunk.add("Concat", _worst(trunk, spots), trunk.add("Log", distance), axis=1)
    worse = trunk.add("ReduceMax", trunk.add("Mul", trunk.add("Sub", both, upper), gains))
    trunk.name(trunk.add("Mul", worse, np.array([[0.0, 1.0]])), OUTPUT_NAME, (1, 2))
    heat = trunk.add("Sigmoid", trunk.add("Mul", trunk.add("Sub", spots, upper[:1]), gains[:1]))
    trunk.name(heat, HEAT_NAME, spotter.shape)
    trunk.output(OUTPUT_NAME, HEAT_NAME)
    return Fitted(plan, trunk, np.stack([np.zeros_like(log_odds), log_odds], axis=2))


def _worst(trunk: Trunk, spots: str) -> str:
    return trunk.add("Flatten", trunk.add("ReduceMax", spots))
