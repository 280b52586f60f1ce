"""Running the backbone over the training pictures."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cropline_models.pictures import Bgr, read_picture
from cropline_models.progress import Progress
from cropline_models.runtime import Session
from cropline_models.training.augment import MAX_SHOWINGS, showings
from cropline_models.training.graph import FEATURES_NAME, Graph

_MAX_ROWS = 100_000  # About 1 GB. A set that large has less need of augmented copies.
_MAX_THREADS = 8  # Each may hold a decoded photograph.


Extract = Callable[[Sequence[Path], Graph, Progress], NDArray[np.float32]]


def showing_count(pictures: int) -> int:
    return min(max(_MAX_ROWS // pictures, 2), MAX_SHOWINGS)


def picture_features(
    session: Session, picture: Bgr, side_px: int, count: int, seed: int
) -> NDArray[np.float32]:
    """A table of showings by features."""
    shown = showings(picture, side_px, count, seed)
    return np.array([session.run(square[None], FEATURES_NAME)[0] for square in shown])


def extract_features(
    paths: Sequence[Path], graph: Graph, progress: Progress
) -> NDArray[np.float32]:
    """A table of pictures by showings by features."""
    session = Session(graph.to_bytes(FEATURES_NAME))
    count = showing_count(len(paths))
    features = np.empty((len(paths), count, graph.feature_count), np.float32)

    def extract(index: int) -> None:
        picture = read_picture(paths[index])
        features[index] = picture_features(session, picture, graph.side_px, count, seed=index)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for done, _ in enumerate(pool.map(extract, range(len(paths))), 1):
            progress("Reading pictures", done, len(paths))
    return features
