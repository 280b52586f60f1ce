"""Methods that divide the picture into connected regions. Each gives a number for every pixel."""

import math

import cv2
import numpy as np

from cropline_models.measure.pixels import Array
from cropline_models.segmentation.parting import basins, flooded
from cropline_models.segmentation.subject import Subject, disc

OUTSIDE, INSIDE = 1, 2
# Against the contrast that divides item from backdrop: the colours that one region may span.
GROWING_SHARE, SPLITTING_SHARE, MERGING_SHARE = 0.25, 0.12, 0.25
SEED_STEP_PX = 6
LARGEST_SQUARE_PX = 64


def seeds(subject: Subject) -> Array:
    """OUTSIDE and INSIDE where that is plain to see, as a person would mark it; 0 elsewhere."""
    contrast, threshold, margin = subject.contrast, subject.threshold, disc(subject.side_px / 320)
    outside = cv2.erode((contrast < 0.6 * threshold).view(np.uint8), margin)
    inside = cv2.erode((contrast > 1.2 * threshold).view(np.uint8), margin)
    return np.asarray(OUTSIDE * outside + INSIDE * inside, np.int32)


def watershed(subject: Subject) -> Array:
    """Flood from the seeds, then part what touches."""
    items = (flooded(subject.flat, seeds(subject)) == INSIDE).view(np.uint8)
    largest_px = cv2.distanceTransform(items, cv2.DIST_L2, 3).max()
    return np.where(items, 1 + basins(items, max(largest_px / 3, subject.side_px / 64)), 0)


def region_growing(subject: Subject) -> Array:
    """Each seed not yet reached takes in its neighbours of nearly its own colour."""
    smooth = cv2.medianBlur(subject.flat, 3)
    labels = np.zeros(smooth.shape[:2], np.int32)
    taken = np.zeros(np.add(labels.shape, 2), np.uint8)
    tolerance = (GROWING_SHARE * subject.threshold,) * 3
    flags = 4 | 1 << 8 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY
    # The flattest go first, since a seed on an edge has the colour of neither side.
    rough = cv2.morphologyEx(subject.contrast, cv2.MORPH_GRADIENT, disc(2))
    rough = rough[::SEED_STEP_PX, ::SEED_STEP_PX]
    rows, columns = np.unravel_index(np.argsort(rough, axis=None, kind="stable"), rough.shape)
    for label, (y, x) in enumerate((SEED_STEP_PX * np.column_stack([rows, columns])).tolist(), 1):
        if not labels[y, x]:
            grown = cv2.floodFill(smooth, taken, (x, y), 0, tolerance, tolerance, flags)
            left, top, width, height = grown[3]
            box = np.s_[top : top + height, left : left + width]
            labels[box][(taken[1:-1, 1:-1][box] > 0) & (labels[box] == 0)] = label
    labels = flooded(smooth, labels)  # For the pixels that no seed took.
    return np.where(labels, labels, cv2.dilate(labels.astype(np.uint16), disc(1)))


def split_and_merge(subject: Subject) -> Array:
    squares = quadtree(subject.flat, SPLITTING_SHARE * subject.threshold)
    return merged(squares, subject.flat, MERGING_SHARE * subject.threshold)


def quadtree(channels: Array, max_deviation: float) -> Array:
    """Quarter every square until no channel's standard deviation in it is above the limit."""
    rows, columns = channels.shape[:2]
    padding = (0, -rows % LARGEST_SQUARE_PX), (0, -columns % LARGEST_SQUARE_PX), (0, 0)
    values = np.pad(channels, padding, "edge").astype(np.float32)
    pixels = np.arange(values[..., 0].size).reshape(values.shape[:2])
    labels, side = np.full_like(pixels, -1), LARGEST_SQUARE_PX
    while side:
        size = values.shape[1] // side, values.shape[0] // side
        mean, square = (
            cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (values, values**2)
        )
        uniform = (square - mean**2).max(axis=2) <= max_deviation**2 + (side == 1)
        squares = np.where(uniform, pixels[::side, ::side], -1).repeat(side, 0).repeat(side, 1)
        labels, side = np.where(labels < 0, squares, labels), side // 2
    return np.unique(labels[:rows, :columns], return_inverse=True)[1].reshape(rows, columns)


def merged(labels: Array, channels: Array, max_distance: float) -> Array:
    """Join neighbours, the most alike first, while their mean colours are near enough."""
    from scipy.cluster.hierarchy import DisjointSet

    pairs, (means, sizes) = neighbours(labels), mean_colours(labels, channels)
    distances = np.linalg.norm(means[pairs[:, 0]] - means[pairs[:, 1]], axis=1)
    groups, colours, counts = DisjointSet(range(len(means))), means.tolist(), sizes.tolist()
    for first, second in pairs[np.argsort(distances, kind="stable")].tolist():
        a, b = groups[first], groups[second]
        if math.dist(colours[a], colours[b]) <= max_distance and groups.merge(a, b):
            share = counts[b] / (counts[a] + counts[b])
            colour = [p + share * (q - p) for p, q in zip(colours[a], colours[b], strict=True)]
            colours[groups[a]], counts[groups[a]] = colour, counts[a] + counts[b]
    return np.array([groups[label] for label in range(len(means))])[labels]


def side_by_side(values: Array) -> tuple[Array, Array]:
    """The values at the two ends of every edge of the pixel grid: across, then down."""
    first, second = (values[:, :-1], values[:-1]), (values[:, 1:], values[1:])
    shape = -1, *values.shape[2:]
    return (
        np.concatenate([each.reshape(shape) for each in first]),
        np.concatenate([each.reshape(shape) for each in second]),
    )


def neighbours(labels: Array) -> Array:
    """Each pair of regions that touch, once."""
    first, second = side_by_side(labels.astype(np.int64))
    count = labels.max() + 1
    keys = np.unique(
        (np.minimum(first, second) * count + np.maximum(first, second))[first != second]
    )
    return np.column_stack(np.divmod(keys, count))


def mean_colours(labels: Array, channels: Array) -> tuple[Array, Array]:
    """Each region's mean of every channel, and its pixels."""
    sizes = np.bincount(labels.ravel())
    sums = [np.bincount(labels.ravel(), plane.ravel()) for plane in cv2.split(channels)]
    return np.column_stack(sums) / np.maximum(sizes, 1)[:, None], sizes
