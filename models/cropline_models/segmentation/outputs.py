"""What each kind of output says about the item, and how to show it."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from cropline_models.measure.pixels import Array
from cropline_models.segmentation.hierarchy import boundary_of
from cropline_models.segmentation.regions import mean_colours
from cropline_models.segmentation.subject import Subject, disc


class Output(NamedTuple):
    item: Callable[[Array, Subject], Array]  # True for the pixels that stand out from the backdrop.
    drawing: Callable[[Array], Array]  # uint8, grey or BGR.


def _regions_that_stand_out(labels: Array, subject: Subject) -> Array:
    contrasts = mean_colours(labels, subject.contrast)[0][:, 0]
    return np.asarray((contrasts > subject.threshold).take(labels))


def _enclosed(edges: Array, subject: Subject) -> Array:
    """Close small gaps, and judge the regions between the edges. An edge's pixels go one by one."""
    walls = cv2.dilate((edges >= 128).view(np.uint8), disc(subject.side_px / 320))
    _, labels = cv2.connectedComponents(1 - walls, connectivity=4)
    on_wall = subject.contrast > subject.threshold
    return np.where(walls, on_wall, _regions_that_stand_out(labels, subject))


def _coloured(labels: Array) -> Array:
    colours = np.random.default_rng(0).integers(40, 256, (labels.max() + 1, 3), np.uint8)
    return np.asarray(colours[labels])


def _nested(levels: Array) -> Array:
    """The middle level's regions, with each border the darker the sooner it appears."""
    shade = 1 - boundary_of(levels)[..., None] / 255
    return np.asarray(_coloured(levels[len(levels) // 2]) * shade, np.uint8)


MASK = Output(lambda mask, _: mask, lambda mask: mask * np.uint8(255))
EDGES = Output(_enclosed, lambda edges: edges)
REGIONS = Output(_regions_that_stand_out, _coloured)
LEVELS = Output(lambda levels, subject: _regions_that_stand_out(levels[-1], subject), _nested)
