"""Fitting the linear head, and scaling its outputs into logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cropline_models.metrics import auroc
from cropline_models.progress import Progress
from cropline_models.training.embedding import Embedding
from cropline_models.training.plan import Plan
from cropline_models.training.ridge import Floats, Ridge

_PENALTIES = (0.04, 0.15, 0.5, 1.5)
_GAINS = np.geomspace(0.5, 40, 40)
_CLEAN_QUANTILE = 0.85
_DEFECT_QUANTILE = 0.95
_MIN_CLEAN_SHARE = 0.15


@dataclass(frozen=True)
class Head:
    """`logits = embedding(features) @ kernel + bias`."""

    kernel: Floats
    bias: Floats
    held_out_logits: Floats
    """Pictures by showings by classes, each from a head that never saw the picture's group."""
    labels: NDArray[np.intp]


def fit_head(
    features: Floats, embedding: Embedding, plan: Plan, judged: Sequence[bool], progress: Progress
) -> Head:
    """Fit a head to a table of pictures by showings by features, which is used up.

    Every choice is made by the held-out scores of the `judged` items.
    """
    progress("Fitting", 0, 3)
    ridge = Ridge(features, plan.by_picture(plan.groups), embedding)
    progress("Fitting", 1, 3)
    kept = plan.by_picture(judged) > 0

    def fit(labels: NDArray[np.intp]) -> Head:
        targets = np.eye(len(plan.classes), dtype=np.float32)[labels]
        trials = {penalty: ridge.held_out(targets, penalty) for penalty in _PENALTIES}
        penalty = min(trials, key=lambda p: np.square(trials[p] - targets[:, None])[kept].mean())
        gain = choose_gain(trials[penalty][kept], targets[kept], sum(judged))
        kernel, bias = ridge.fit(targets, penalty)
        return Head(gain * kernel, gain * bias, gain * trials[penalty], labels)

    head = fit(plan.by_picture(plan.labels))
    progress("Fitting", 2, 3)
    if (relabelled := _relabel_clean_sides(head, plan)) is not None:
        head = max(
            fit(relabelled),
            head,
            key=lambda tried: _item_auroc(tried.held_out_logits[kept], plan.only(judged)),
        )
    progress("Fitting", 3, 3)
    return head


def choose_gain(outputs: Floats, targets: Floats, item_count: int) -> np.float32:
    """The factor that makes a softmax of held-out outputs a fair probability."""
    # As in Platt scaling, so many items can't prove certainty, and so scores don't saturate.
    doubt = 2 / (item_count + 2)
    softened = (targets * (1 - doubt) + doubt / targets.shape[1])[:, None]
    outputs = outputs - outputs.max(axis=2, keepdims=True)
    matched = (softened * outputs).sum(axis=2).mean()
    losses = [np.log(np.exp(gain * outputs).sum(axis=2)).mean() - gain * matched for gain in _GAINS]
    return np.float32(_GAINS[np.argmin(losses)])


def _relabel_clean_sides(head: Head, plan: Plan) -> NDArray[np.intp] | None:
    """Labels in which the clean sides of bad items are good, if there are many such sides.

    A head that must call a clean side bad learns to recognise the fruit instead of the defect.
    A side counts as clean only where another view of its item plainly shows the defect.
    """
    badness = plan.log_odds(head.held_out_logits).mean(axis=1)
    bad = plan.by_picture(plan.is_bad).astype(bool)
    clean_up_to, defect_from = np.quantile(badness[~bad], [_CLEAN_QUANTILE, _DEFECT_QUANTILE])
    shows_defect = plan.by_picture([views.max() > defect_from for views in plan.by_item(badness)])
    clean = bad & shows_defect.astype(bool) & (badness < clean_up_to)
    if clean.sum() < _MIN_CLEAN_SHARE * bad.sum():
        return None
    good = np.array([plan.classes.index(name) for name in plan.good])
    likeliest_good = good[head.held_out_logits[:, :, good].mean(axis=1).argmax(axis=1)]
    return np.where(clean, likeliest_good, head.labels)


def _item_auroc(logits: Floats, plan: Plan) -> float:
    worst = [views.max(axis=0) for views in plan.by_item(plan.log_odds(logits))]
    good, bad = plan.good_and_bad(worst)
    return auroc(np.concatenate(good).tolist(), np.concatenate(bad).tolist())
