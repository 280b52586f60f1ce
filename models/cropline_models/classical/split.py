"""The pictures to learn from and those to score, checked before any long work starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cropline_models.classical.sample import Array
from cropline_models.copies import find_copies
from cropline_models.dataset import has_good, match_class, read_dataset
from cropline_models.errors import InputError
from cropline_models.grouping import group
from cropline_models.progress import Progress, quiet
from cropline_models.training.plan import Asked, Plan, make_plan


@dataclass(frozen=True)
class Split:
    plan: Plan
    test_paths: list[Path]
    test_labels: Array
    test_groups: int
    """How many different fruit the test pictures show."""
    positives: list[int]
    """The classes whose sensitivity and so on count: of a good and a bad one, only the bad."""
    notes: list[str]


def plan_labels(
    data: Path, good: Sequence[str] = (), group_by: str | None = None, progress: Progress = quiet
) -> Plan:
    """For work that gives no verdicts. Without a good class, the largest stands in for it."""
    labels = [item.label for item in read_dataset(data)]
    if not has_good(labels, good):
        good = [max(dict.fromkeys(labels), key=labels.count)]
    return make_plan(data, Asked(tuple(good), group_by), progress)


def read_split(
    train: Path, test: Path, good: Sequence[str], group_by: str | None, progress: Progress
) -> Split:
    test_items, plan = read_dataset(test, "test"), plan_labels(train, good, group_by, progress)
    if unknown := [item for item in test_items if not match_class(item.label, plan.classes)]:
        raise InputError(
            f"{test} has the class {unknown[0].label}, and {train} does not. Remove the folder, or "
            f"rename it to one of: {', '.join(plan.classes)}."
        )

    groups = group([*test_items, *plan.items], group_by)
    group_by_item = dict(zip(test_items, groups, strict=False))
    trained = set(groups[len(test_items) :])
    uncopied = find_copies(test_items, plan.items, progress).items
    unseen = [item for item in uncopied if group_by_item[item] not in trained]
    copied, what = len(test_items) - len(unseen), "a copy" + " or their group" * bool(group_by)
    copies = f"{copied} of the {len(test_items)} items in {test} have {what} in {train}"
    if 2 * copied > len(test_items):
        raise InputError(f"{copies}. Score on pictures that are not trained on.")
    notes = [f"{copies}, and are left out."] * bool(copied)
    paths = [path for item in unseen for path in item.views]
    known = [match_class(item.label, plan.classes) for item in unseen for _ in item.views]
    labels = [plan.classes.index(name) for name in known]

    positives = sorted(set(labels))
    if len(positives) == len(plan.classes) == 2 and has_good(plan.classes, good):
        positives.remove(plan.classes.index(plan.good[0]))
    fruit = len({group_by_item[item] for item in unseen})
    return Split(plan, paths, np.array(labels), fruit, positives, [*plan.notes, *notes])
