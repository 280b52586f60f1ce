"""Labelled feature vectors, and how they are parted for holding out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cropline_models.classical.sample import Array
from cropline_models.training.plan import Plan


@dataclass(frozen=True)
class Examples:
    """A row, a class number and a group number for each picture."""

    rows: Array
    labels: Array
    groups: Array
    columns: tuple[str, ...]
    classes: tuple[str, ...]

    def take(self, chosen: Array) -> "Examples":
        return replace(
            self, rows=self.rows[chosen], labels=self.labels[chosen], groups=self.groups[chosen]
        )

    def folds(self, count: int) -> Iterator[Array]:
        """Flags for the pictures to hold out in turn: whole groups, and each class evenly."""
        names, group_of = np.unique(self.groups, return_inverse=True)
        rarity = np.argsort(np.argsort(np.bincount(self.labels)))
        rarest = np.full(len(names), len(rarity))
        np.minimum.at(rarest, group_of, rarity[self.labels])
        dealt = np.lexsort((np.random.default_rng(0).random(len(names)), rarest))
        fold_of = np.argsort(dealt)[group_of] % count
        return (fold_of == fold for fold in np.unique(fold_of))


def examples_of(plan: Plan, rows: Array, columns: tuple[str, ...]) -> Examples:
    labels, groups = plan.by_picture(plan.labels), plan.by_picture(plan.groups)
    return Examples(rows, labels, groups, columns, plan.classes)
