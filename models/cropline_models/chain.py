"""Several models as one: the first tells the produce, and that produce's model judges it."""

from collections.abc import Mapping
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from cropline_models.calibration import MAX_LOG_ODDS, to_log_odds, to_score
from cropline_models.errors import InputError
from cropline_models.fusion import Prediction
from cropline_models.info import ModelInfo
from cropline_models.masks import Mask
from cropline_models.model import Model
from cropline_models.pictures import Bgr

RECOGNISER_KEY = "cropline.recogniser"
MEMBER_KEY = "cropline.member."  # Then the produce. The value is its model file, in base 64.


def class_name(produce: str, name: str) -> str:
    return f"{produce}-{name}"


def shifted(score: float, shift_log_odds: float) -> float:
    return float(
        to_score(np.clip(to_log_odds(score) - shift_log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS))
    )


class Chain(Model):
    """Each member's scores are shifted, so that one threshold serves them all."""

    def __init__(self, info: ModelInfo, recogniser: Model, members: Mapping[str, Model]) -> None:
        self.sha256, self.info = recogniser.sha256, info
        self.min_side_px = max(model.min_side_px for model in (recogniser, *members.values()))
        self._recogniser, self._members = recogniser, members

    def classify(self, bgr: Bgr) -> Prediction:
        kind = self._recogniser.classify(bgr)
        if (member := self._members.get(kind.label)) is None:
            return Prediction(kind.label, float(to_score(-MAX_LOG_ODDS)), kind.label, foreign=True)
        view = member.classify(bgr)
        return Prediction(
            class_name(kind.label, view.label),
            shifted(view.score, self.info.shifts[kind.label]),
            class_name(kind.label, view.defect),
            kind.foreign or view.foreign,
        )

    def logits(self, bgr: Bgr) -> list[float]:
        raise InputError("a chain has no logits of its own. Ask one of its models.")

    def defect_map(self, bgr: Bgr) -> NDArray[np.uint8] | None:
        member = self._members.get(self._recogniser.classify(bgr).label)
        return member.defect_map(bgr) if member else None

    def segment(self, bgr: Bgr) -> Mask:
        raise InputError("a chain gives no masks. Name a model from cropline train --masks.")

    def threshold(
        self,
        views: int,
        *,
        k: int | None = None,
        max_good_lost: float | None = None,
        max_bad_passed: float | None = None,
    ) -> float:
        """A budget holds for each produce, whatever the mix on the belt."""
        rule = self.rule(views, k=k, max_good_lost=max_good_lost, max_bad_passed=max_bad_passed)
        lost, passed = rule.max_good_lost, rule.max_bad_passed
        each = [
            to_log_odds(model.threshold(views, k=rule.k, max_good_lost=lost, max_bad_passed=passed))
            - self.info.shifts[produce]
            for produce, model in self._members.items()
        ]
        return float(to_score(max(each) if lost else min(each) if passed else fmean(each)))
