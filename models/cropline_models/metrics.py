"""Measures shared by training and evaluation."""

from collections.abc import Sequence

import numpy as np


def auroc(good_scores: Sequence[float], bad_scores: Sequence[float]) -> float:
    """The chance that a bad item scores higher than a good one; a tie counts as half."""
    good = np.sort(good_scores)
    beaten = np.searchsorted(good, bad_scores, "left") + np.searchsorted(good, bad_scores, "right")
    return float(np.mean(beaten) / (2 * len(good)))
