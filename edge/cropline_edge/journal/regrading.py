"""Grades past records under other rules, and counts what would change."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from cropline_edge.core.grades import MISSING, Facts, Scheme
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
    before: Counter[str] = Counter()
    after: Counter[str] = Counter(dict.fromkeys(scheme.grades, 0))
    rules: Counter[str] = Counter(dict.fromkeys((rule.name for rule in scheme.recipe.rule), 0))
    sizes: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    changes: dict[tuple[str, str, str], dict[str, Any]] = {}
    models = set()
    for record in (each for each in records if "verdict" in each):
        was, grade = record["grade"], scheme.grade(facts_in(record))
        before[was] += 1
        after[grade.name] += 1
        rules[grade.rule] += 1
        if grade.sells and grade.size:
            sizes[grade.size] += 1
        totals["sold_before"] += record["sells"]
        totals["sold_after"] += grade.sells
        totals["rerouted"] += grade.outlet != record["planned_outlet"]
        models.add(record["model"])
        if grade.name != was:
            fresh = {"from": was, "to": grade.name, "rule": grade.rule, "items": 0, "examples": []}
            change = changes.setdefault((was, grade.name, grade.rule), fresh)
            change["items"] += 1
            change["examples"] += [record["id"]] * (change["items"] <= EXAMPLES_PER_CHANGE)
    bands = scheme.recipe.sizes.bands if scheme.recipe.sizes else ()
    return {
        "items": before.total(),
        "changed": sum(change["items"] for change in changes.values()),
        **{key: totals[key] for key in ("rerouted", "sold_before", "sold_after")},
        "unmeasured": sum(count for rule, count in rules.items() if rule.startswith(MISSING)),
        "grades": {
            name: {"before": before[name], "after": after[name]} for name in [*after, *before]
        },
        "sizes": {band: sizes[band] for band in bands},
        "rules": dict(rules),
        "changes": sorted(changes.values(), key=lambda change: -change["items"]),
        "models": sorted(models),
    }
