"""Finds the rules of a recipe that no item can reach.

Between two neighbouring limits all values are alike, so one stands for them. A rule is then a box:
a set of values on each axis.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from cropline_edge.config.recipe import FRACTIONS, Conditions
from cropline_edge.core.grades import Scheme

# A rule that is left in more pieces than this is taken to be reachable.
MAX_PIECES = 2000

Box = dict[str, frozenset[object]]
Kind = tuple[str, str | None, str | None]  # Verdict, label and reason, which are not independent.


def unreachable_rules(
    scheme: Scheme, classes: Sequence[str] | None, good: Sequence[str]
) -> Iterator[str]:
    """Without the model, `classes` is None."""
    rules = scheme.recipe.rule
    labels = classes or ["", *(label for rule in rules for label in rule.when.label or ())]
    kinds: list[Kind] = [("pass", label, None) for label in labels]
    kinds += [("reject", label, None) for label in labels if label not in good]
    kinds += [("uninspected", None, reason) for reason in (None, "double", "foreign")]
    values = _values_by_axis(scheme)
    boxes = [_box(scheme, rule.when, scheme.verdicts_of(rule), kinds, values) for rule in rules]
    for n, (rule, box) in enumerate(zip(rules, boxes, strict=True)):
        where = f"rule[{n + 1}] ({rule.name!r})"
        if empty := next((axis for axis, left in box.items() if not left), None):
            yield f"{where} can never hold: {_why_empty(empty)}"
        elif takers := _covered_by(box, boxes[:n]):
            names = ", ".join(repr(rules[taker].name) for taker in takers)
            yield f"{where} is never reached, since {names} before it takes all. Move it up."


def _why_empty(axis: str) -> str:
    if axis == "kind":
        return (
            "a rejected item has a defect's label, and an uninspected one has only a reason: "
            "no label, score or figures. Check its verdict."
        )
    return f"no {axis} meets it. Check its limits."


def _values_by_axis(scheme: Scheme) -> dict[str, list[float]]:
    sizes = scheme.recipe.sizes
    marks = {sizes.by: set(sizes.bands.values())} if sizes else {}
    for rule in scheme.recipe.rule:
        for axis, limits in rule.when.limits.items():
            marks.setdefault(axis, set()).update(limits.model_dump(exclude_none=True).values())
    values = {}
    for axis, found in marks.items():
        ends = sorted({*found, 0.0, 1.0})
        between = [(a + b) / 2 for a, b in pairwise([ends[0] - 2, *ends, ends[-1] + 2])]
        values[axis] = [v for v in ends + between if 0 <= v <= 1 or axis not in FRACTIONS]
    return values


def _box(
    scheme: Scheme,
    when: Conditions,
    verdicts: list[str],
    kinds: list[Kind],
    values: dict[str, list[float]],
) -> Box:
    limits, sizes = when.limits, scheme.recipe.sizes
    box: Box = {
        "kind": frozenset(
            (verdict, label, reason)
            for verdict, label, reason in kinds
            if verdict in verdicts
            and (when.label is None or label in when.label)
            and (when.reason is None or reason in when.reason)
            and (verdict != "uninspected" or not (limits or when.size))
        )
    }
    for axis, each in values.items():
        held = [value for value in each if axis not in limits or limits[axis].hold(value)]
        if sizes and axis == sizes.by and when.size is not None:
            held = [value for value in held if sizes.band_of(value) in when.size]
        box[axis] = frozenset(held)
    return box


def _covered_by(box: Box, earlier: list[Box]) -> list[int]:
    """Return those that between them leave nothing of the box, if they do."""
    pieces, takers = [box], []
    for n, other in enumerate(earlier):
        rest = [part for piece in pieces for part in _without(piece, other)]
        takers += [n] * (rest != pieces)
        if not rest:
            return takers
        if len(pieces := rest) > MAX_PIECES:
            break
    return []


def _without(box: Box, other: Box) -> Iterator[Box]:
    if any(box[axis].isdisjoint(other[axis]) for axis in box):
        yield box
        return
    for axis in box:
        if outside := box[axis] - other[axis]:
            yield box | {axis: outside}
            box = box | {axis: box[axis] & other[axis]}
