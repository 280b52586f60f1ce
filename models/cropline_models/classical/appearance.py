"""The few numbers by which every classical model knows a foreign item.

Its own features would not do: shape can't tell a stone from an apple, and among hundreds of bins a
change of colour is lost.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cropline_models.classical.extraction import READ_SIDE_PX, SIDE_PX, Extractor, Preparation
from cropline_models.classical.sample import Array
from cropline_models.classical.survey import columns
from cropline_models.pictures import map_pictures, read_picture
from cropline_models.progress import Progress
from cropline_models.training.augment import showings

FEATURES = ("colour-moments-hsv", "glcm-rgb")
COLUMNS = (
    *(f"colour-moments-hsv.{channel}_mean" for channel in "hsv"),
    *(f"glcm-rgb.g_{statistic}" for statistic in ("homogeneity", "entropy")),
)


def appearances(paths: Sequence[Path], preparation: Preparation, progress: Progress) -> Array:
    """Pictures by showings by `COLUMNS`: as it is, and as it might be on a line."""
    extract, seeds = Extractor(FEATURES, preparation), {path: n for n, path in enumerate(paths)}

    def work(path: Path) -> list[Array]:
        picture, seed = read_picture(path, READ_SIDE_PX), seeds[path]
        altered = showings(picture, SIDE_PX, 1, seed, first=2 * (seed % 4) + 1)
        return [extract(each) for each in (picture, *altered)]

    table = np.array(list(map_pictures(work, paths, "Learning what is familiar", progress)))
    return table[..., [columns(FEATURES).index(name) for name in COLUMNS]]
