"""An item's views, its verdict, and the record that is left of it. Every rig uses these."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from cropline_edge.config.schema import END, Config
from cropline_hardware.motion.messages import Outcome
from cropline_hardware.units import MS
from cropline_models.fusion import Decision, Prediction, fuse

Problem = Literal["no-frame", "not-found", "cut-off", "late", "error", "skipped"]
Record = dict[str, Any]


class Measurer(Protocol):
    def view(self, picture: Any, pose: Any) -> Any:
        """Measure one view, beside its classification. None if the item can't be made out."""

    def item(self, measured: list[Any]) -> dict[str, float]:
        """Combine what `view` gave, for one or more views, into the item's figures."""


@dataclass(frozen=True)
class Rule:
    """An item is rejected when `k` of its views score at least `threshold`.

    An item keeps the rule that it was first seen under, so all its views get the same model.
    """

    threshold: float
    k: int
    model_sha256: str
    classify: Callable[[Any], Prediction]  # Carried along; the core never calls it.
    measurer: Measurer | None = None


@dataclass(eq=False)
class View:
    camera: str
    number: int  # From 1, among this camera's views of the item.
    problem: Problem | None = "no-frame"  # Why there is no prediction, so far.
    prediction: Prediction | None = None
    exposed_at_ns: int | None = None
    classified_at_ns: int | None = None
    picture: Any = field(default=None, repr=False)  # Carried along; the core never looks at it.
    pose: Any = field(default=None, repr=False)  # Where the picture was taken from; likewise.
    measured: Any = field(default=None, repr=False)

    def taken(self, exposed_at_ns: int) -> None:
        self.problem, self.exposed_at_ns = "late", exposed_at_ns

    def classified(self, prediction: Prediction | None, at_ns: int) -> None:
        self.problem = None if prediction else "error"
        self.prediction, self.classified_at_ns = prediction, at_ns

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


class Item:
    def __init__(
        self, number: int, rule: Rule, views_by_camera: dict[str, int], now_ns: int
    ) -> None:
        self.number, self.rule = number, rule
        self.views = {
            (camera, n): View(camera, n)
            for camera, count in views_by_camera.items()
            for n in range(1, count + 1)
        }
        self.seen_at_ns = now_ns
        self.decided_at_ns: int | None = None
        self.finished = False

    def decide(self, doubt: str | None = None) -> Decision:
        """`doubt` names why the views may not show all of the item, so that it can't pass."""
        predictions = [view.prediction for view in self.views.values()] + [None] * bool(doubt)
        return fuse(predictions, self.rule.threshold, self.rule.k)

    def finish(
        self, config: Config, lane: int, outcome: Outcome, doubt: str | None, late: bool
    ) -> Finished:
        """`late` says that the route in force was not the last one sent."""
        self.finished = True
        views = list(self.views.values())
        decision = self.decide(doubt or ("late" if late else None))
        problems = [view.problem for view in views if view.problem not in (None, "skipped")]
        uninspected, stopped = decision.verdict == "uninspected", outcome.failure == "stopped"
        fired = [e.outlet for e in config.ejectors_on(lane) if e.pin == outcome.fired_pin]
        # Nobody knows where an item went whose pulse was cut short.
        outlet = None if stopped or (fired and outcome.failure) else [*fired, END][0]
        fault = outcome.failure or ("too-late" if late and outlet == END else None)
        late |= fault == "too-late" or (uninspected and "late" in problems and not stopped)
        decided_ns = None if self.decided_at_ns is None else self.decided_at_ns - self.seen_at_ns
        record = {
            "number": self.number,
            "lane": lane,
            "model": self.rule.model_sha256,
            "verdict": decision.verdict,
            "label": decision.label,
            "score": None if decision.score is None else round(decision.score, 5),
            "threshold": round(self.rule.threshold, 5),
            "reason": (doubt or ("late" if late else [*problems, "error"][0]))
            if uninspected
            else None,
            "outlet": outlet,
            "planned_outlet": config.outlets.by_verdict()[decision.verdict],
            "ejector_fault": fault,
            "late": late,
            "views": [view.as_record() for view in views],
            "timings": {
                "decide_ms": as_ms(decided_ns),
                "valve_late_ms": as_ms(outcome.lateness_ns),
            },
        }
        return Finished(record, views)


def as_ms(duration_ns: int | None) -> float | None:
    return None if duration_ns is None else round(duration_ns / MS, 3)
