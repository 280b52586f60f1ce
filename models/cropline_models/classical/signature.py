"""The fuzzy disease signature: for each class, strict and loose limits on some columns.

A picture earns a limit's weight by lying within it. A class's rank is the share that it earned of
its limits' weights, and the highest rank wins. A value that is not known counts on neither side.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictFloat, model_validator

from cropline_models.classical.examples import Examples
from cropline_models.classical.graphs import SCORES_NAME, row_graph
from cropline_models.classical.sample import Array
from cropline_models.training.graph import FEATURES_NAME, Graph

MAX_LIMITS = 24
STRICT_QUANTILES = (0.1, 0.9)
LOOSE_QUANTILES = (0.02, 0.98)
_LOOSE_MARGIN = 0.1
_MIN_WEIGHT = 0.01
_DISCOUNT = 0.6

_Weight = Annotated[StrictFloat, Field(ge=0, le=1e6)]


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    strict: tuple[StrictFloat, StrictFloat]
    loose: tuple[StrictFloat, StrictFloat]
    weights: tuple[_Weight, _Weight] = (1, 1)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if not self.loose[0] <= self.strict[0] <= self.strict[1] <= self.loose[1]:
            raise ValueError("write each as [lowest, highest], and strict within loose")
        return self


@dataclass(frozen=True)
class Signature:
    classes: Mapping[str, Mapping[str, Limits]]
    """Limits by class and column."""

    @property
    def extras(self) -> list[str]:
        """The columns that come from elsewhere than the picture."""
        return sorted({name for each in self.classes.values() for name in each if is_extra(name)})

    def graph(self, columns: Sequence[str]) -> Graph:
        """From a row of these columns to each class's rank. Limits on other columns are unused."""
        places, ranges, weights = [], [], []
        for one_hot, by_column in zip(
            np.eye(len(self.classes)), self.classes.values(), strict=True
        ):
            for column in filter(columns.__contains__, by_column):
                limits = by_column[column]
                places += [columns.index(column)] * 2
                ranges += [limits.strict, limits.loose]
                weights += [one_hot * weight for weight in limits.weights]
        lows, highs = np.clip(ranges, -1e38, 1e38).reshape(-1, 2).T
        graph, by_class = row_graph(len(columns)), np.reshape(weights, (-1, len(self.classes)))
        values = graph.add("Gather", FEATURES_NAME, np.array(places, int), axis=1)
        above = graph.add("GreaterOrEqual", values, lows)
        within = graph.add("And", above, graph.add("LessOrEqual", values, highs))
        earned = graph.add("MatMul", graph.add("Where", within, 1.0, 0.0), by_class)
        tried = graph.add("Where", graph.add("IsNaN", values), 0.0, 1.0)
        offered = graph.add("Max", graph.add("MatMul", tried, by_class), 1e-9)
        graph.name(graph.add("Div", earned, offered), SCORES_NAME, (1, len(self.classes)))
        return graph


def is_extra(column: str) -> bool:
    return "." not in column


def learn_signature(examples: Examples) -> Signature:
    """Each class keeps the columns that best tell it from the others, and every extra one."""
    return Signature({name: _learn(examples, label) for label, name in enumerate(examples.classes)})


def _learn(examples: Examples, label: int) -> dict[str, Limits]:
    own, others = examples.rows[examples.labels == label], examples.rows[examples.labels != label]
    known = np.isfinite(own).any(axis=0)
    if not known.any():
        return {}
    own, others, columns = own[:, known], others[:, known], np.array(examples.columns)[known]
    quantile = np.nanquantile if np.isnan(own).any() else np.quantile  # The first is slow.
    strict, loose = (quantile(own, ends, axis=0) for ends in (STRICT_QUANTILES, LOOSE_QUANTILES))
    loose += np.outer([-1, 1], _LOOSE_MARGIN * (loose[1] - loose[0]))
    own_met, others_met = (
        np.array([(low <= rows) & (rows <= high) for low, high in (strict, loose)], np.float32)
        for rows in (own, others)
    )
    own_share = (own_met.sum(axis=1) + 1) / (np.isfinite(own).sum(axis=0) + 2)
    others_known, stress = np.isfinite(others).astype(np.float32), np.ones(len(others), np.float32)
    extra = np.array([is_extra(column) for column in columns])
    left, chosen = np.ones(len(columns), bool), {}
    # The extra columns come first, and then whichever is the most telling.
    for _ in range(extra.sum() + min(MAX_LIMITS, np.sum(~extra))):
        others_share = (stress @ others_met + 1) / (stress @ others_known + 2)
        # A weight says how much likelier this class is to meet the limit than the others are.
        weights = np.log(own_share / others_share).clip(_MIN_WEIGHT)
        best = np.lexsort((weights.sum(axis=0), extra, left))[-1]
        left[best] = False
        chosen[str(columns[best])] = Limits(
            strict=_shorten(strict[:, best]),
            loose=_shorten(loose[:, best]),
            weights=tuple(weights[:, best].astype(float).round(2).tolist()),
        )
        # Pictures that this limit rules out count for less, so that the next tells something new.
        if not extra[best]:  # A line has none, and `fit` must learn the same limits without them.
            stress *= np.exp(_DISCOUNT * weights[:, best] @ (others_met[..., best] - 1))
            stress /= stress.mean()
    return chosen


def _shorten(ends: Array) -> tuple[float, float]:
    return float(f"{ends[0]:.4g}"), float(f"{ends[1]:.4g}")
