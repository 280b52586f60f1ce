"""Trying the chosen settings, and the other usual ones, on labelled pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from cropline_models.importing.probing import Probe
from cropline_models.importing.settings import (
    SCALES,
    TIMM_CROP_PCT,
    Channels,
    CropRule,
    Settings,
    takes_levels,
)
from cropline_models.importing.source import Source
from cropline_models.importing.wrapping import Answer
from cropline_models.pictures import Bgr, map_pictures, read_picture
from cropline_models.progress import Progress

_FIRST_ROUND = 30
_FINALISTS = 5
_SQUARE_RATIO = 1.03
_COST_OF_A_CHANGE = 0.015  # In accuracy. Of two explanations as good, the simpler is likelier.


@dataclass(frozen=True)
class Trial:
    settings: Settings
    classes: tuple[str, ...]
    right: NDArray[np.bool_]
    """For each picture."""
    accuracy: float
    """The mean over the classes, so that a model gains nothing by naming only the commonest."""

    def changes(self, chosen: "Trial") -> dict[str, str]:
        """The options that differ."""
        mine, theirs = (
            each.settings.as_options() | {"classes": ",".join(each.classes)}
            for each in (self, chosen)
        )
        return {key: value for key, value in mine.items() if theirs.get(key) != value}


@dataclass(frozen=True)
class Trials:
    source: Source
    answer: Answer
    classes: tuple[str, ...]
    paths: Sequence[Path]
    """Class by class in turn, so that any first few hold every class."""
    labels: NDArray[np.intp]

    def run(
        self, chosen: Settings, others: Sequence[Settings], progress: Progress
    ) -> tuple[Trial, list[Trial]]:
        """The chosen settings, then the most promising others with the best first."""
        first_count = max(_FIRST_ROUND, 3 * len(set(self.labels.tolist())))
        first = self._guess(
            [chosen, *others], self.paths[:first_count], "Trying settings", progress
        )
        _, ranked = self._rank(first, chosen)
        finalists = list(dict.fromkeys(t.settings for t in ranked if t.settings != chosen))
        finalists = [chosen, *finalists[:_FINALISTS]]
        rest = self._guess(finalists, self.paths[first_count:], "Comparing the best", progress)
        return self._rank({each: first[each] + rest[each] for each in finalists}, chosen)

    def _guess(
        self, settings: Sequence[Settings], paths: Sequence[Path], stage: str, progress: Progress
    ) -> dict[Settings, list[int]]:
        probes = [Probe(self.source, each) for each in settings]

        def guess(path: Path) -> list[int]:
            picture = read_picture(path, 2 * settings[0].side_px)
            return [self._likeliest(*probe.run(picture, [self.answer.name])) for probe in probes]

        rows = list(map_pictures(guess, paths, stage, progress))
        return {each: [row[column] for row in rows] for column, each in enumerate(settings)}

    def _likeliest(self, values: NDArray[np.float32]) -> int:
        if self.answer.width == 1:
            return int(values.item() > (0.5 if self.answer.probabilities else 0))
        return int(values.argmax())

    def _rank(
        self, guesses: dict[Settings, list[int]], chosen: Settings
    ) -> tuple[Trial, list[Trial]]:
        labels = self.labels[: len(guesses[chosen])]
        weights = 1 / np.bincount(labels)[labels]
        trials = []
        for settings, outputs in guesses.items():
            shares = np.zeros((len(self.classes),) * 2)
            np.add.at(shares, (labels, np.array(outputs)), weights)
            for order in dict.fromkeys([tuple(range(len(shares))), _best_order(shares)]):
                right = np.array(order)[outputs] == labels
                names = tuple(self.classes[label] for label in order)
                trials.append(Trial(settings, names, right, float(np.average(right, 0, weights))))
        own, *others = trials
        others.sort(key=lambda t: _COST_OF_A_CHANGE * len(t.changes(own)) - t.accuracy)
        return own, others


def alternatives(source: Source, chosen: Settings, pictures: Sequence[Bgr]) -> list[Settings]:
    """Every other mix of usual settings that could matter for pictures like these."""
    channels = [chosen.channels] if chosen.grey else get_args(Channels)
    scales = dict.fromkeys([chosen.scale, *([] if takes_levels(source) else SCALES.values())])
    oblong = any(max(p.shape[:2]) > _SQUARE_RATIO * min(p.shape[:2]) for p in pictures)
    crops = [(rule, 1.0) for rule in (get_args(CropRule) if oblong else [chosen.crop])]
    crops.append((chosen.crop, chosen.crop_pct))
    if source.exporter in ("timm", "PyTorch"):
        crops.append(("centre" if oblong else chosen.crop, TIMM_CROP_PCT))
    every = (
        replace(chosen, channels=order, scale=scale, crop=rule, crop_pct=share)
        for order, scale, (rule, share) in product(channels, scales, dict.fromkeys(crops))
    )
    return [each for each in every if each != chosen]


def _best_order(shares: NDArray[np.float64]) -> tuple[int, ...]:
    """The class that each output seems to mean, from a table of classes by outputs."""
    meant: dict[int, int] = {}
    cells = sorted(np.argwhere(shares).tolist(), key=lambda c: (-shares[*c], c[0] != c[1]))
    for label, output in [*cells, *((same, same) for same in range(len(shares)))]:
        if output not in meant and label not in meant.values():
            meant[output] = label
    spare = (label for label in range(len(shares)) if label not in meant.values())
    return tuple(meant[output] if output in meant else next(spare) for output in range(len(shares)))
