"""Running the backbone over the training pictures."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cropline_models.pictures import Bgr, map_pictures, read_picture
from cropline_models.progress import Progress
from cropline_models.runtime import Session
from cropline_models.training.augment import MAX_SHOWINGS, showings
from cropline_models.training.graph import FEATURES_NAME
from cropline_models.training.trunk import Trunk

_MAX_ROWS = 100_000  # About 1 GB. A set that large has less need of augmented copies.

Extract = Callable[[Sequence[Path], Trunk, Progress], NDArray[np.float32]]


def showing_count(pictures: int) -> int:
    return min(max(_MAX_ROWS // pictures, 2), MAX_SHOWINGS)


def picture_features(
    session: Session, picture: Bgr, side_px: int, count: int, seed: int, name: str = FEATURES_NAME
) -> NDArray[np.float32]:
    """A table of showings by features."""
    # Trimming helps a head that knows the classes. One that knows only good items needs outlines.
    shown = showings(picture, side_px, count, seed, trim=name == FEATURES_NAME)
    return np.array([session.run(square[None], name)[0] for square in shown])


def extract_features(
    paths: Sequence[Path], trunk: Trunk, progress: Progress, name: str = FEATURES_NAME, of: int = 0
) -> NDArray[np.float32]:
    """A table of pictures by showings by the values of the named tensor.

    `of` is the number of all pictures, if these are only some.
    """
    session, side_px = Session(trunk.to_bytes(name)), trunk.side_px
    count = showing_count(of or len(paths))

    def extract(index: int) -> NDArray[np.float32]:
        picture = read_picture(paths[index], 2 * side_px)
        return picture_features(session, picture, side_px, count, index, name)

    rows = map_pictures(extract, range(len(paths)), "Reading pictures", progress)
    return np.fromiter(rows, np.dtype((np.float32, (count, trunk.shapes[name][1]))), len(paths))
