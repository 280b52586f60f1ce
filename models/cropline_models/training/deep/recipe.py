"""Fine-tunes a larger backbone, and then fits the quick recipe's head to it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cropline_models.errors import InputError
from cropline_models.progress import Progress
from cropline_models.training.backbone import Weights
from cropline_models.training.deep.teacher import load_teacher
from cropline_models.training.deep.tuning import fine_tune
from cropline_models.training.finish import Fitted
from cropline_models.training.plan import Plan
from cropline_models.training.quick import fit_head_on, view_labels
from cropline_models.training.trunk import Trunk

SIDE_PX = 176


def fit_deep(plan: Plan, weights: Weights, progress: Progress, teacher: str | None) -> Fitted:
    """The backbone never sees the labels of some items. Only their scores are honest."""
    judged = _choose_judged(plan)
    network, notes = load_teacher(teacher, progress)
    labels = np.where(plan.by_picture(judged), -1, view_labels(plan, weights, progress))
    tuned, share = fine_tune(plan.paths, labels, len(plan.classes), weights, network, progress)
    if share < 0.9:
        notes.append(f"This computer had time for only {share:.0%} of the fine-tuning.")
    trunk = Trunk(tuned, SIDE_PX)
    return fit_head_on(trunk, replace(plan, notes=[*plan.notes, *notes]), progress, judged=judged)


def _choose_judged(plan: Plan) -> list[bool]:
    """A fifth of the items, or more if that is what it takes to have good and bad in both parts."""
    is_bad: NDArray[np.bool_] = np.array(plan.is_bad)
    for count in (5, 4, 3, 2):
        judged = np.array(plan.folds(count)) == count - 1
        if (
            all(0 < is_bad[part].mean() < 1 for part in (judged, ~judged) if part.any())
            and judged.any()
        ):
            return list(judged.tolist())
    raise InputError("these items can't be parted for --deep. Collect more, or leave out --deep.")
