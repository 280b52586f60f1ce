"""An item's views, its verdict, and the record that is left of it. Every rig uses these."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol, get_args

from cropline_edge.config.schema import END, Config
from cropline_edge.core.grades import MISSING, Facts, Grade, Scheme
from cropline_hardware.motion.messages import Outcome, Unsure
from cropline_hardware.units import MS
from cropline_models.fusion import Decision, Prediction, fuse

Problem = Literal["no-frame", "not-found", "cut-off", "late", "error", "skipped"]
Record = dict[str, Any]


class Measurer(Protocol):
    def view(self, picture: Any, pose: Any) -> Any:
        """Measure one view, beside its classification. None if the item can't be made out."""

    def item(self, measured: list[Any]) -> dict[str, float]:
        """Combine what `view` gave, for one or more views, into the item's figures."""


class Labels(NamedTuple):
    lot: str | None = None
    shift: str | None = None
    recipe: str | None = None
    recipe_version: str | None = None


@dataclass(frozen=True)
class Rule:
    """An item is rejected when `k` of its views score at least `threshold`.

    An item keeps the rule that it was first seen under, and with it the model, grades and lot.
    """

    threshold: float
    k: int
    model_sha256: str
    classify: Callable[[Any], Prediction]  # Carried along; the core never calls it.
    measurer: Measurer | None = None
    scheme: Scheme = field(default_factory=Scheme)
    labels: Labels = field(default_factory=Labels)
    on_figures: Callable[[dict[str, float]], None] | None = None  # Told what `measurer.item` gave.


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
    measuring: bool = False  # A plant's measurement has been asked for, and is yet to come.

    def taken(self, exposed_at_ns: int) -> None:
        self.problem, self.exposed_at_ns = "late", exposed_at_ns

    def classified(self, prediction: Prediction | None, at_ns: int) -> None:
        self.problem = None if prediction else "error"
        self.prediction, self.classified_at_ns = prediction, at_ns

    def as_record(self, measuring: bool = False) -> Record:
        record: Record = {"camera": self.camera, "view": self.number}
        if self.prediction is None:
            return record | {"label": None, "score": None, "problem": self.problem}
        assert self.exposed_at_ns is not None and self.classified_at_ns is not None
        flags = {
            "foreign": self.prediction.foreign,
            "unmeasured": measuring and self.measured is None,
        }
        return record | {
            **{flag: True for flag, raised in flags.items() if raised},
            "label": self.prediction.label,
            "score": round(self.prediction.score, 5),
            "latency_ms": as_ms(self.classified_at_ns - self.exposed_at_ns),
        }


class Finished(NamedTuple):
    record: Record
    views: list[View]
    item: "Item | None" = None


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
        self.last_doubt: str | None = None  # The one that it was recorded with.
        self._figures: tuple[int, dict[str, float]] = 0, {}  # With the count of their views.

    def decide(self, doubt: str | None = None) -> Decision:
        """`doubt` names why the views may not show all of the item, so that it can't pass."""
        predictions = [view.prediction for view in self.views.values()] + [None] * bool(doubt)
        return fuse(predictions, self.rule.threshold, self.rule.k)

    def grade(self, doubt: str | None = None) -> Grade:
        decision, views = self.decide(doubt), self.views.values()
        spoilt_by = self._spoilt_by(doubt)
        whole = not spoilt_by and all(view.prediction for view in views)
        # Figures from some of the views would miss the blemishes in the others.
        measured = whole and all(view.measured is not None for view in views)
        facts = Facts(
            decision.verdict,
            decision.label,
            _rounded(decision.score),
            spoilt_by if decision.verdict == "uninspected" else None,
            whole,
            self._measures() if measured else {},
        )
        return self.rule.scheme.grade(facts)

    def supposing(self, rule: Rule, predict: Callable[[View], Prediction | None]) -> "Item":
        """Return a copy under another rule, with other predictions for the views that have one."""
        other = copy.copy(self)
        other.rule = replace(rule, measurer=None)  # Its figures stay as they are.
        other.views = {
            key: replace(view, prediction=view.prediction and predict(view))
            for key, view in self.views.items()
        }
        return other

    def _spoilt_by(self, doubt: str | None) -> str | None:
        """Why the views are not those of one whole fruit, however many come in."""
        foreign = any(view.prediction and view.prediction.foreign for view in self.views.values())
        return doubt or ("foreign" if foreign else None)

    def _measures(self) -> dict[str, float]:
        views = self.views.values()
        measured = [v.measured for v in views if v.prediction and v.measured is not None]
        if self.rule.measurer and len(measured) != self._figures[0]:
            figures = self.rule.measurer.item(measured).items()
            self._figures = len(measured), {k: v for k, v in figures if math.isfinite(v)}
            if self.rule.on_figures:
                self.rule.on_figures(self._figures[1])
        return self._figures[1]

    def finish(
        self, config: Config, lane: int, outcome: Outcome, doubt: str | None, late: bool
    ) -> Finished:
        """`late` says that the route in force was not the last one sent."""
        self.finished = True
        views = list(self.views.values())
        self.last_doubt = doubt or ("late" if late else None)
        decision, grade = self.decide(self.last_doubt), self.grade(self.last_doubt)
        problems = [view.problem for view in views if view.problem not in (None, "skipped")]
        uninspected, stopped = decision.verdict == "uninspected", outcome.failure == "stopped"
        fired = [e.outlet for e in config.ejectors_on(lane) if e.pin == outcome.fired_pin]
        # Nobody knows where an item went whose pulse was cut short, or that a jet may have grazed.
        unknown = stopped or outcome.failure in get_args(Unsure) or (fired and outcome.failure)
        outlet = None if unknown else [*fired, END][0]
        fault = outcome.failure or ("too-late" if late and outlet == END else None)
        late |= fault == "too-late" or (uninspected and "late" in problems and not stopped)
        decided_ns = None if self.decided_at_ns is None else self.decided_at_ns - self.seen_at_ns
        spoilt_by = self._spoilt_by(doubt)
        reason = spoilt_by or ("late" if late else [*problems, "error"][0])
        unmeasured = decision.verdict == "pass" and grade.rule.startswith(MISSING)
        # Bad rot looks foreign too, and waste must count in a report's volumes.
        one_fruit = not (spoilt_by if uninspected else doubt)
        figures = self._measures()  # Even if unused, as another model might not find it foreign.
        record = {
            "number": self.number,
            "lane": lane,
            **self.rule.labels._asdict(),
            "model": self.rule.model_sha256,
            "verdict": "uninspected" if unmeasured else decision.verdict,
            "label": decision.label,
            "score": _rounded(decision.score),
            "threshold": round(self.rule.threshold, 5),
            "reason": reason if uninspected else "unmeasured" if unmeasured else None,
            "grade": grade.name,
            "rank": grade.rank,
            "sells": grade.sells,
            "size": grade.size,
            "rule": grade.rule,
            "measures": figures if one_fruit else {},
            "outlet": outlet,
            "planned_outlet": grade.outlet,
            "ejector_fault": fault,
            "late": late,
            "views": [view.as_record(bool(self.rule.measurer)) for view in views],
            "timings": {
                "decide_ms": as_ms(decided_ns),
                "valve_late_ms": as_ms(outcome.lateness_ns),
            },
        }
        return Finished(record, views, self)


def _rounded(score: float | None) -> float | None:
    return None if score is None else round(score, 5)


def as_ms(duration_ns: int | None) -> float | None:
    return None if duration_ns is None else round(duration_ns / MS, 3)
