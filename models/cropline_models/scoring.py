"""From a network's logits to a label and a score."""

import math
from collections.abc import Sequence

from cropline_models.calibration import MAX_LOG_ODDS
from cropline_models.fusion import Prediction


class Scorer:
    """Plain Python, which is quicker than numpy for a handful of classes."""

    def __init__(self, classes: Sequence[str], good: Sequence[str]) -> None:
        self._classes = classes
        self._good = [index for index, name in enumerate(classes) if name in good]
        self._bad = [index for index, name in enumerate(classes) if name not in good]

    def log_odds(self, logits: Sequence[float]) -> float:
        """The log-odds that the view shows any class that is not good."""
        bad, good = (_log_sum_exp([logits[i] for i in side]) for side in (self._bad, self._good))
        return min(max(bad - good, -MAX_LOG_ODDS), MAX_LOG_ODDS)

    def predict(self, logits: Sequence[float], foreign: bool = False) -> Prediction:
        return Prediction(
            label=self._classes[max(range(len(logits)), key=logits.__getitem__)],
            score=1 / (1 + math.exp(-self.log_odds(logits))),
            defect=self._classes[max(self._bad, key=logits.__getitem__)],
            foreign=foreign,
        )


def _log_sum_exp(values: Sequence[float]) -> float:
    top = max(values)
    return top + math.log(sum(math.exp(value - top) for value in values))
