"""Divide-and-link (Gómez, Zarrazola, Yáñez and Montero, 2015), and its fuzzy boundary."""

from collections.abc import Iterable

import cv2
import numpy as np

from cropline_models.measure.pixels import Array
from cropline_models.segmentation.regions import side_by_side
from cropline_models.segmentation.subject import Subject

# Against the contrast between item and backdrop: the colour step that divides, level by level.
LEVEL_SHARES = (0.6, 0.45, 0.33, 0.24, 0.17, 0.12)


def divide_and_link(subject: Subject) -> Array:
    """Levels by rows by columns: a region's number for each pixel, from coarse to fine."""
    smooth = cv2.medianBlur(subject.flat, 3)
    return levels_of(smooth, [share * subject.threshold for share in LEVEL_SHARES])


def fuzzy_boundary(subject: Subject) -> Array:
    return boundary_of(divide_and_link(subject))


def boundary_of(levels: Array) -> Array:
    """The share of the levels, as 0 to 255, that part a pixel from the next across or down."""
    parted = np.zeros(levels.shape, bool)
    parted[:, :, :-1] = levels[:, :, :-1] != levels[:, :, 1:]
    parted[:, :-1] |= levels[:, :-1] != levels[:, 1:]
    return np.asarray((255 * parted.mean(axis=0)).round(), np.uint8)


def levels_of(channels: Array, thresholds: Iterable[float]) -> Array:
    """Each level divides the regions of the one before, at a lower threshold."""
    shape = channels.shape[:2]
    pixels = shape[0] * shape[1]
    ends = np.stack(side_by_side(np.arange(pixels).reshape(shape)))
    steps = np.linalg.norm(np.subtract(*side_by_side(channels.astype(np.float32))), axis=1)
    order = np.argsort(steps, kind="stable")
    ends, steps, levels = ends[:, order], steps[order], []
    for threshold in thresholds:
        sides = _two_sides(pixels, ends, links=int(np.searchsorted(steps, threshold)))
        kept = sides[ends[0]] == sides[ends[1]]
        ends, steps = ends[:, kept], steps[kept]
        levels.append(_components(pixels, *ends).reshape(shape))
    return np.stack(levels)


def _two_sides(pixels: int, ends: Array, links: int) -> Array:
    """Put each pixel on one of two sides. The edges come by rising step; the first are links.

    A spanning forest takes the divisions first, from the greatest, and then the links, from the
    least. Its divisions join opposite sides, and its links the same side.
    """
    from scipy.sparse import coo_matrix, csgraph

    divisions = ends.shape[1] - links
    turns = np.concatenate([divisions + 1 + np.arange(links), np.arange(divisions, 0, -1)])
    forest = csgraph.minimum_spanning_tree(coo_matrix((turns, ends), (pixels, pixels))).tocoo()
    # With a copy of each pixel for either side, a tree falls into its two possible assignments.
    crossing = pixels * (forest.data <= divisions)
    copies = _components(
        2 * pixels,
        np.concatenate([forest.row, forest.row + pixels]),
        np.concatenate([forest.col + crossing, forest.col + pixels - crossing]),
    )
    return np.asarray(copies[:pixels] < copies[pixels:])


def _components(nodes: int, first: Array, second: Array) -> Array:
    from scipy.sparse import coo_matrix, csgraph

    graph = coo_matrix((np.ones(len(first), bool), (first, second)), (nodes, nodes))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1])
