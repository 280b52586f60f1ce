"""The features of many pictures, each computed once."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from cropline_models.classical.extraction import READ_SIDE_PX, Preparation
from cropline_models.classical.features import columns_of, compute
from cropline_models.classical.sample import Array
from cropline_models.errors import InputError
from cropline_models.pictures import map_pictures, read_picture
from cropline_models.progress import Progress, quiet

MAX_PICTURES = 10_000
PLAIN_CONTRAST = 4.5  # Fruit and leaves on a table give 7 to 15, and field pictures about 2.
_SAMPLED_PICTURES = 48


@dataclass(frozen=True)
class Survey:
    rows: dict[str, Array]
    """For each feature, pictures by columns."""
    feature_ms: dict[str, float]
    preparation_ms: float

    def table(self, features: Iterable[str]) -> Array:
        return np.hstack([self.rows[name] for name in features])

    def ms(self, features: Iterable[str]) -> float:
        """Processor time from a decoded picture to these features."""
        return self.preparation_ms + sum(self.feature_ms[name] for name in features)


def columns(features: Iterable[str]) -> tuple[str, ...]:
    return tuple(column for name in features for column in columns_of(name))


def survey(
    paths: Sequence[Path],
    features: Iterable[str],
    preparation: Preparation,
    progress: Progress = quiet,
) -> Survey:
    if len(paths) > MAX_PICTURES:
        raise InputError(
            f"there are {len(paths)} pictures, and the limit is {MAX_PICTURES}. Use a sample."
        )
    rows = {name: np.empty((len(paths), len(columns_of(name))), np.float32) for name in features}

    def work(path: Path) -> tuple[list[Array], Array]:
        picture, vectors = read_picture(path, READ_SIDE_PX), []
        thread_times_s = [time.thread_time()]
        sample = preparation(picture)
        thread_times_s.append(time.thread_time())
        for name in rows:
            vectors.append(compute(name, sample))
            thread_times_s.append(time.thread_time())
        return vectors, 1000 * np.diff(thread_times_s)

    cv2.setNumThreads(1)  # The pictures fill the cores, and a thread's time is then all the time.
    spent_ms = []
    for index, (vectors, ms) in enumerate(
        map_pictures(work, paths, "Computing features", progress)
    ):
        spent_ms.append(ms)
        for table, vector in zip(rows.values(), vectors, strict=True):
            table[index] = vector
    preparation_ms, *feature_ms = np.median(spent_ms, axis=0).tolist()
    return Survey(rows, dict(zip(rows, feature_ms, strict=True)), preparation_ms)


def choose_preparation(paths: Sequence[Path], mask: str, clean: Iterable[str]) -> Preparation:
    """`auto` takes the item if these pictures have a plain background, else the whole picture.

    It is one choice for all of them, since features of an item and of a scene don't compare.
    """
    preparation = Preparation("item" if mask == "auto" else mask, tuple(clean))
    if mask != "auto":
        return preparation
    sampled = paths[:: -(-len(paths) // _SAMPLED_PICTURES)]
    plain = np.median(list(map_pictures(_contrast, sampled, "Finding items"))) >= PLAIN_CONTRAST
    return preparation if plain else replace(preparation, mask="whole")


def _contrast(path: Path) -> float:
    """How far the item's colour lies from the background's, against the background's own spread."""
    sample = Preparation()(read_picture(path, READ_SIDE_PX))
    lab, behind = cv2.cvtColor(sample.bgr, cv2.COLOR_BGR2Lab), ~sample.mask
    if not behind.any():
        return 0
    mean, spread = (each.ravel() for each in cv2.meanStdDev(lab, mask=behind))
    return float(np.max(np.abs(cv2.mean(lab, sample.mask)[:3] - mean) / (spread + 1)))
