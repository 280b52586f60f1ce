"""Grades past records under other rules, and counts what would change."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from cropline_edge.config.recipe import PLAIN
from cropline_edge.core.grades import MISSING, Facts, Grade, Scheme
from cropline_edge.core.item import Record

EXAMPLES_PER_CHANGE = 3


def facts_in(record: Record) -> Facts:
    """What the station knew of the item when it graded it."""
    views, unmeasured = record["views"], record["reason"] == "unmeasured"
    verdict = "pass" if unmeasured else record["verdict"]
    whole = verdict == "pass" or (
        verdict == "reject"
        and not (record["late"] or record.get("double"))
        and all(view["score"] is not None and not view.get("foreign") for view in views)
    )
    measured = whole and not any(view.get("unmeasured") for view in views)
    figures = record["measures"] if measured else {}
    reason = None if unmeasured else record["reason"]
    return Facts(verdict, record["label"], record["score"], reason, whole, figures)


def regrade(records: Iterable[Record], scheme: Scheme) -> dict[str, Any]:
    regrading = Regrading(scheme)
    for record in (each for each in records if "verdict" in each):
        regrading.add(record, scheme.grade(facts_in(record)), record["id"])
    return regrading.result()


class Regrading:
    def __init__(self, scheme: Scheme | None) -> None:
        """The scheme's grades, rules and sizes are listed even if they take no item."""
        recipe = scheme.recipe if scheme else PLAIN
        self._before: Counter[str] = Counter()
        self._after = Counter(dict.fromkeys(scheme.grades if scheme else (), 0))
        self._rules = Counter(dict.fromkeys((rule.name for rule in recipe.rule), 0))
        self._sizes = Counter(dict.fromkeys(recipe.sizes.bands if recipe.sizes else (), 0))
        self._totals = Counter(rerouted=0, sold_before=0, sold_after=0)
        self._changes: dict[tuple[str, str, str], dict[str, Any]] = {}
        self._models: set[str] = set()

    def add(self, record: Record, grade: Grade, example: object) -> None:
        """`grade` is what the item would get, and `example` how a change is to name it."""
        was = record["grade"]
        self._before[was] += 1
        self._after[grade.name] += 1
        self._rules[grade.rule] += 1
        if grade.sells and grade.size:
            self._sizes[grade.size] += 1
        self._totals["sold_before"] += record["sells"]
        self._totals["sold_after"] += grade.sells
        self._totals["rerouted"] += grade.outlet != record["planned_outlet"]
        self._models.add(record["model"])
        if grade.name != was:
            fresh = {"from": was, "to": grade.name, "rule": grade.rule, "items": 0, "examples": []}
            change = self._changes.setdefault((was, grade.name, grade.rule), fresh)
            change["items"] += 1
            change["examples"] += [example] * (change["items"] <= EXAMPLES_PER_CHANGE)

    def result(self) -> dict[str, Any]:
        before, after, changes = self._before, self._after, self._changes.values()
        return {
            "items": before.total(),
            "changed": sum(change["items"] for change in changes),
            **self._totals,
            "unmeasured": sum(n for rule, n in self._rules.items() if rule.startswith(MISSING)),
            "grades": {
                name: {"before": before[name], "after": after[name]} for name in [*after, *before]
            },
            "sizes": dict(self._sizes),
            "rules": dict(self._rules),
            "changes": sorted(changes, key=lambda change: -change["items"]),
            "models": sorted(self._models),
        }
