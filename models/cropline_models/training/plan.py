"""What will be trained, checked before any long work starts."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from cropline_models.calibration import Rule
from cropline_models.copies import find_copies
from cropline_models.dataset import Item, choose_good, read_dataset, read_test_part
from cropline_models.duplicates import merge_groups
from cropline_models.errors import InputError
from cropline_models.grouping import group
from cropline_models.pictures import list_folders, list_pictures
from cropline_models.progress import Progress, quiet
from cropline_models.scoring import Scorer

T = TypeVar("T")

MIN_ITEMS = 3
_COLLECT = "Collect 20 or more items of each class, each class in a folder of its own."
_GOOD_ONLY = "With no bad items yet, train with --good-only."


class Asked(NamedTuple):
    """The options that every method has."""

    good: tuple[str, ...] = ()
    group_by: str | None = None
    views: int | None = None
    k: int = 1
    max_good_lost: float | None = None
    max_bad_passed: float | None = None

    def rule(self, items: Sequence[Item]) -> Rule:
        usual = statistics.median_high(len(item.views) for item in items)
        views = usual if self.views is None else self.views
        return Rule(views, self.k, self.max_good_lost, self.max_bad_passed)


@dataclass(frozen=True)
class Plan:
    items: Sequence[Item]
    classes: tuple[str, ...]
    good: tuple[str, ...]
    groups: Sequence[int]
    """A number for each item. Items with the same number are held out together."""
    rule: Rule
    notes: Sequence[str] = ()
    good_folders: tuple[str, ...] = ()

    @property
    def paths(self) -> list[Path]:
        return [path for item in self.items for path in item.views]

    @property
    def labels(self) -> list[int]:
        return [self.classes.index(item.label) for item in self.items]

    @property
    def is_bad(self) -> list[bool]:
        return [item.label not in self.good for item in self.items]

    def by_picture(self, by_item: Sequence[int]) -> NDArray[np.intp]:
        """Repeat each item's value for each of its views."""
        return np.repeat(np.array(by_item, np.intp), [len(item.views) for item in self.items])

    def only(self, kept: Sequence[bool]) -> "Plan":
        items, groups = list(compress(self.items, kept)), list(compress(self.groups, kept))
        return replace(self, items=items, groups=groups)

    def folds(self, count: int = 4) -> list[int]:
        """Deal the groups out, class by class, and give each item's fold."""
        by_label = sorted(zip(self.labels, self.groups, strict=True))
        order = dict.fromkeys(number for _, number in by_label)
        fold_by_group = {number: place % count for place, number in enumerate(order)}
        return [fold_by_group[number] for number in self.groups]

    def by_item(self, by_picture: NDArray[Any]) -> list[NDArray[Any]]:
        """Cut a table with a row a picture into one table an item."""
        return np.split(by_picture, np.cumsum([len(item.views) for item in self.items])[:-1])

    def good_and_bad(self, by_item: Sequence[T]) -> tuple[list[T], list[T]]:
        """Part each item's value into those of the good items and those of the bad."""
        pairs = list(zip(by_item, self.is_bad, strict=True))
        return [value for value, bad in pairs if not bad], [value for value, bad in pairs if bad]

    def log_odds(self, logits: NDArray[np.floating]) -> NDArray[np.floating]:
        """Score pictures by showings by classes, just as the finished model will."""
        scorer = Scorer(self.classes, self.good)
        return np.array([[scorer.log_odds(row) for row in shown.tolist()] for shown in logits])


def make_plan(data: Path | Sequence[Item], asked: Asked, progress: Progress = quiet) -> Plan:
    if isinstance(data, Path) and list_pictures(data) and not list_folders(data):
        raise InputError(f"{data} has no class folders, only pictures. {_COLLECT} {_GOOD_ONLY}")
    items, source = (read_dataset(data), data) if isinstance(data, Path) else (data, "the data")
    classes = tuple(dict.fromkeys(item.label for item in items))
    if len(classes) < 2:
        raise InputError(
            f"{source} has only the class {classes[0]}, and training needs good and bad. {_COLLECT}"
            f" {_GOOD_ONLY}"
        )
    good, groups = choose_good(classes, asked.good), group(items, asked.group_by)
    plan = Plan(items, classes, good, groups, asked.rule(items))
    _require_enough(plan, source, f"--group-by '{asked.group_by}' puts")
    test_part = read_test_part(data) if isinstance(data, Path) else []
    plan = keep_apart(plan, test_part, asked.group_by, progress)
    _require_enough(plan, f"{source}, without what its test part has,", "copies of one picture put")
    return plan


def keep_apart(
    plan: Plan, test_part: Sequence[Item], group_by: str | None, progress: Progress
) -> Plan:
    """Put copies in one group, and leave out the items whose copy or group the test part has."""
    groups = group([*test_part, *plan.items], group_by)
    tested = set(groups[: len(test_part)])
    kept = [number not in tested for number in groups[len(test_part) :]]
    if left_out := kept.count(False):
        note = f"Items left out because the test part has their group: {left_out}."
        plan = replace(plan.only(kept), notes=[*plan.notes, note])
    copies = find_copies(plan.items, test_part, progress)
    group_by_item = dict(zip(plan.items, plan.groups, strict=True))
    groups = merge_groups(copies.groups, [group_by_item[item] for item in copies.items])
    return replace(plan, items=copies.items, groups=groups, notes=[*plan.notes, *copies.notes])


def _require_enough(plan: Plan, source: Path | str, what_groups: str) -> None:
    for side, groups in zip(("good", "bad"), plan.good_and_bad(plan.groups), strict=True):
        if len(groups) < MIN_ITEMS:
            raise InputError(
                f"{source} has too few {side} items: {len(groups)}, where the least is {MIN_ITEMS}."
                f" {_COLLECT} A folder within a class's folder is one item."
            )
        if len(set(groups)) == 1:
            raise InputError(
                f"{what_groups} every {side} item in one group, so none can be held out. "
                f"{_COLLECT} Group by the part of the name that tells one fruit from another."
            )
