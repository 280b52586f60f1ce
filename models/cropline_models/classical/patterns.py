"""Texture as histograms of how each pixel differs from its neighbours, channel by channel."""

import math

import cv2
import numpy as np

from cropline_models.classical.sample import Array, Figures, Sample, neighbours, shares

RING = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
BINS = 32

# Fruit lies at any angle, so a pattern and its turned copies count as one. That leaves 36.
_LEAST_TURN = [min((code * 257 >> turn) % 256 for turn in range(8)) for code in range(256)]
_PATTERN_OF_CODE = np.unique(_LEAST_TURN, return_inverse=True)[1].astype(np.uint8)
# Coarser still: the length of a pattern's one arc, or 9 if it has several.
_ARC_OF_CODE = np.array(
    [c.bit_count() if (c ^ (c * 257 >> 1) % 256).bit_count() <= 2 else 9 for c in range(256)],
    np.uint8,
)


def lbp(sample: Sample) -> Figures:
    """Local binary patterns: which of the eight neighbours are at least as bright."""
    figures = {}
    for name, plane in sample.channels.items():
        patterns = _encode([other >= plane for other in neighbours(plane, RING)], _PATTERN_OF_CODE)
        figures[name] = shares([patterns], sample.inner, [36], [36])
    return figures


def clbp(sample: Sample) -> Figures:
    """Completed LBP: the joint histogram of centre, pattern of signs and pattern of magnitudes.

    A centre or a magnitude counts if it is at least the item's mean.
    """
    figures = {}
    for name, plane in sample.channels.items():
        ring = neighbours(plane, RING)
        gaps = [cv2.absdiff(other, plane) for other in ring]
        mean_gap = np.mean([cv2.mean(gap, sample.inner)[0] for gap in gaps])
        parts = [
            (plane >= math.ceil(cv2.mean(plane, sample.inner)[0])).view(np.uint8),
            _encode([other >= plane for other in ring], _ARC_OF_CODE),
            _encode([gap >= math.ceil(mean_gap) for gap in gaps], _ARC_OF_CODE),
        ]
        figures[name] = shares(parts, sample.inner, [2, 10, 10], [2, 10, 10]).ravel()
    return figures


def unser(sample: Sample) -> Figures:
    """Histograms of the sum and the difference of each pixel and its diagonal neighbour."""
    return {
        f"{name}_{part}": _histogram(values, sample.inner, part)
        for name, plane in sample.channels.items()
        for part, values in _sum_and_difference(plane, (1, 1)).items()
    }


def isadh(sample: Sample) -> Figures:
    """Improved sum and difference histograms: across, and then down over both results."""
    return {
        f"{name}_{across}_{down}": _histogram(values, sample.inner, across + down)
        for name, plane in sample.channels.items()
        for across, halfway in _sum_and_difference(plane, (0, 1)).items()
        for down, values in _sum_and_difference(halfway, (1, 0)).items()
    }


def _encode(flags: list[Array], table: Array) -> Array:
    codes = sum(flag.view(np.uint8) * (1 << bit) for bit, flag in enumerate(flags))
    return cv2.LUT(np.asarray(codes), table)


def _sum_and_difference(plane: Array, step: tuple[int, int]) -> dict[str, Array]:
    """The sum is halved and the difference has no sign, so that both stay within a byte."""
    (other,) = neighbours(plane, (step,))
    return {"sum": cv2.addWeighted(plane, 0.5, other, 0.5, 0), "diff": cv2.absdiff(plane, other)}


def _histogram(values: Array, mask: Array, part: str) -> Array:
    """Most differences are small, so their bins widen as they grow."""
    fine = shares([values], mask, [256], [256])
    starts = np.arange(16) ** 2 if "diff" in part else np.arange(0, 256, 256 // BINS)
    return np.add.reduceat(fine, starts)
