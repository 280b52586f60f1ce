"""Fitting the linear head, and scaling its outputs into logits."""

from dataclasses import dataclass

import numpy as np

from cropline_models.progress import Progress
from cropline_models.training.plan import Plan
from cropline_models.training.ridge import Floats, Ridge

_PENALTIES = (0.015, 0.05, 0.15, 0.5, 1.5)
_GAINS = np.geomspace(0.5, 40, 40)


@dataclass(frozen=True)
class Head:
    """`logits = (features - mean) @ kernel + bias`."""

    mean: Floats
    kernel: Floats
    bias: Floats
    held_out_logits: Floats
    """Pictures by showings by classes, each from a head that never saw the picture's group."""


def fit_head(features: Floats, plan: Plan, progress: Progress) -> Head:
    """Fit a ridge head with the penalty that does best on held-out groups. Uses up `features`."""
    steps = len(_PENALTIES) + 1
    progress("Fitting", 0, steps)
    ridge = Ridge(features, plan.by_picture(plan.groups))
    labels = plan.by_picture(plan.labels)
    targets = np.eye(len(plan.classes), dtype=np.float32)[labels]
    trials = {}
    for done, penalty in enumerate(_PENALTIES, 1):
        progress("Fitting", done, steps)
        trials[penalty] = ridge.held_out(targets, penalty)
    penalty = min(trials, key=lambda tried: np.mean((trials[tried] - targets[:, None]) ** 2))
    gain = _choose_gain(trials[penalty], targets, len(plan.items))
    kernel, bias = ridge.fit(targets, penalty)
    progress("Fitting", steps, steps)
    return Head(ridge.mean, gain * kernel, gain * bias, gain * trials[penalty])


def _choose_gain(outputs: Floats, targets: Floats, item_count: int) -> np.float32:
    """The factor that makes a softmax of held-out outputs a fair probability."""
    # As in Platt scaling, so many items can't prove certainty, and so scores don't saturate.
    doubt = 2 / (item_count + 2)
    softened = (targets * (1 - doubt) + doubt / targets.shape[1])[:, None]
    outputs = outputs - outputs.max(axis=2, keepdims=True)
    matched = (softened * outputs).sum(axis=2).mean()
    losses = [np.log(np.exp(gain * outputs).sum(axis=2)).mean() - gain * matched for gain in _GAINS]
    return np.float32(_GAINS[np.argmin(losses)])
