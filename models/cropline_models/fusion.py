"""From the views of one item to one verdict."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["pass", "reject", "uninspected"]


@dataclass(frozen=True)
class Prediction:
    """What a model makes of one view."""

    label: str
    """The likeliest class."""
    score: float
    """From 0 to 1; higher is worse."""
    defect: str
    """The likeliest class that is not good."""
    foreign: bool = False
    """The view is nothing like the model's training pictures."""


@dataclass(frozen=True)
class Decision:
    """What all the views make of one item. An uninspected item has no label and no score."""

    verdict: Verdict
    label: str | None
    score: float | None


def fuse(views: Sequence[Prediction | None], threshold: float, k: int = 1) -> Decision:
    """Reject an item when `k` of its views, or all if it has fewer, score `threshold` or more.

    `None` is a failed view. With one, or a foreign one, an item not condemned is uninspected.
    The item's score is that of its k-th worst view, so the verdict follows from the score.

    >>> fuse([Prediction("good", 0.1, "rot"), Prediction("scab", 0.9, "scab"), None], 0.5)
    Decision(verdict='reject', label='scab', score=0.9)
    """
    if k < 1:
        raise ValueError(f"k must be 1 or more, not {k}")
    k = min(k, len(views))
    # The range check also counts a NaN as a failed view.
    seen = [view for view in views if view is not None and 0 <= view.score <= 1]
    seen.sort(key=lambda view: view.score, reverse=True)
    condemning = [view for view in seen if view.score >= threshold]
    if condemning and len(condemning) >= k:
        evidence: defaultdict[str, float] = defaultdict(float)
        for view in condemning:
            evidence[view.defect] += view.score
        return Decision("reject", max(evidence, key=evidence.__getitem__), seen[k - 1].score)
    if not seen or len(seen) < len(views) or any(view.foreign for view in seen):
        return Decision("uninspected", None, None)
    votes = Counter(view.label for view in reversed(seen))  # A tie goes to the best view.
    return Decision("pass", votes.most_common(1)[0][0], seen[k - 1].score)
