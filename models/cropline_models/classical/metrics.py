"""How well scores name the classes of single pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_curve

from cropline_models.classical.sample import Array
from cropline_models.metrics import auroc

ROC_RATES = np.linspace(0, 1, 101) ** 2


@dataclass(frozen=True)
class Metrics:
    """Specificity and AUC are None if the pictures have only one class."""

    accuracy: float
    sensitivity: float
    specificity: float | None
    precision: float
    f1: float
    auc: float | None


def measure(labels: Array, scores: Array, positives: Sequence[int]) -> Metrics:
    """All but accuracy are means over the `positives`, each taken against all other classes."""
    is_it, taken_for = labels[:, None] == positives, scores.argmax(axis=1)[:, None] == positives
    hits, present, claimed = (flags.sum(axis=0) for flags in (is_it & taken_for, is_it, taken_for))
    specificity = auc = None
    if len(set(labels)) > 1:
        specificity = float(np.mean(1 - (claimed - hits) / (len(labels) - present)))
        leads = [(_lead(scores, label), labels == label) for label in positives]
        auc = float(
            np.mean([auroc(lead[~own].tolist(), lead[own].tolist()) for lead, own in leads])
        )
    return Metrics(
        accuracy=float(np.mean(scores.argmax(axis=1) == labels)),
        sensitivity=float(np.mean(hits / present)),
        specificity=specificity,
        precision=float(np.mean(hits / claimed.clip(1))),
        f1=float(np.mean(2 * hits / (present + claimed))),
        auc=auc,
    )


def roc(labels: Array, scores: Array, positives: Sequence[int]) -> Array:
    """The mean sensitivity at each of `ROC_RATES` of false alarms."""
    curves = [roc_curve(labels == label, _lead(scores, label))[:2] for label in positives]
    return np.asarray(np.mean([np.interp(ROC_RATES, *curve) for curve in curves], axis=0))


def margin(accuracy: float, count: int) -> float:
    """Half the width of Wilson's 95% interval."""
    return 1.96 * math.sqrt(accuracy * (1 - accuracy) * count + 0.96) / (count + 3.84)


def _lead(scores: Array, label: int) -> Array:
    """By how much the class beats its strongest rival."""
    return np.asarray(scores[:, label] - np.delete(scores, label, axis=1).max(axis=1))
