"""An item's views, and the record that is left of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from cropline_hardware.units import MS
from cropline_models.fusion import Prediction

Problem = Literal["no-frame", "not-found", "cut-off", "late", "error"]
Record = dict[str, Any]


@dataclass(eq=False)
class View:
    camera: str
    number: int  # From 1, among this camera's views of the item.
    problem: Problem | None = "no-frame"  # Why there is no prediction, so far.
    prediction: Prediction | None = None
    exposed_at_ns: int | None = None
    classified_at_ns: int | None = None
    picture: Any = field(default=None, repr=False)  # Carried along; the core never looks at it.

    def as_record(self) -> Record:
        record: Record = {"camera": self.camera, "view": self.number}
        if self.prediction is None:
            return record | {"label": None, "score": None, "problem": self.problem}
        assert self.exposed_at_ns is not None and self.classified_at_ns is not None
        return record | {
            "label": self.prediction.label,
            "score": round(self.prediction.score, 5),
            "latency_ms": as_ms(self.classified_at_ns - self.exposed_at_ns),
        }


class Finished(NamedTuple):
    record: Record
    views: list[View]


@dataclass(frozen=True)
class Rule:
    """An item is rejected when `k` of its views score at least `threshold`.

    An item keeps the rule that it was first seen under, so all its views get the same model.
    """

    threshold: float
    k: int
    model_sha256: str
    classify: Callable[[Any], Prediction]  # Carried along; the core never calls it.


def as_ms(duration_ns: int | None) -> float | None:
    return None if duration_ns is None else round(duration_ns / MS, 3)
