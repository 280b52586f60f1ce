"""Small operations on pictures and masks that measuring uses throughout."""

from functools import cache
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Box: TypeAlias = tuple[slice, slice]
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def reduced(picture: Array, side_px: int) -> Array:
    """Shrink until the longer side is at most `side_px`."""
    rows, columns = picture.shape[:2]
    scale = side_px / max(rows, columns)
    if scale >= 1:
        return picture
    size = max(round(columns * scale), 1), max(round(rows * scale), 1)
    # Area resizing is fast only by halves, and an even size keeps the picture's edges in place.
    while picture.shape[1] > 2 * size[0]:
        times = 2 ** int(np.log2(picture.shape[1] / size[0]))
        if picture.shape[1::-1] == (size[0] * times, size[1] * times):
            half = picture.shape[1] // 2, picture.shape[0] // 2
            picture = cv2.resize(picture, half, interpolation=cv2.INTER_AREA)
        else:
            picture = cv2.resize(picture, (size[0] * times, size[1] * times))
    return cv2.resize(picture, size)


def fitted(mask: Array, like: Array) -> Array:
    """Resize a mask of 0 and 1 to a picture, with a smooth edge."""
    if mask.shape == like.shape[:2]:
        return mask
    return cv2.threshold(cv2.resize(mask * 255, like.shape[1::-1]), 127, 1, cv2.THRESH_BINARY)[1]


def picked(labels: Array, like: Array) -> Array:
    return cv2.resize(labels, like.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def box_of(mask: Array, margin_px: int = 0) -> Box:
    x, y, width, height = cv2.boundingRect(mask)
    return widened((slice(y, y + height), slice(x, x + width)), margin_px, mask)


def widened(box: Box, margin_px: int, picture: Array) -> Box:
    rows, columns = (
        slice(max(span.start - margin_px, 0), min(span.stop + margin_px, limit))
        for span, limit in zip(box, picture.shape, strict=False)
    )
    return rows, columns


def outlines_of(mask: Array) -> list[Array]:
    """The outer boundary of each part, pixel by pixel."""
    return list(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])


def filled(outlines: list[Array], like: Array) -> Array:
    return cv2.drawContours(np.zeros(like.shape[:2], np.uint8), outlines, -1, (1,), cv2.FILLED)


def largest_part(mask: Array) -> Array:
    """With its holes filled."""
    return filled(sorted(outlines_of(mask), key=cv2.contourArea)[-1:], mask)


def solidity(outline: Array) -> float:
    """The share of its convex hull that it fills."""
    return cv2.contourArea(outline) / cv2.contourArea(cv2.convexHull(outline))


def opened(mask: Array) -> Array:
    """Without specks and hairs."""
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, CROSS)


def grown(mask: Array, by_px: int) -> Array:
    return cv2.dilate(mask, _square(by_px))


def shrunk(mask: Array, by_px: int) -> Array:
    return cv2.erode(mask, _square(by_px))


@cache
def _square(reach_px: int) -> Array:
    return np.ones((2 * reach_px + 1,) * 2, np.uint8)


def framed(mask: Array, by_px: int) -> Array:
    return cv2.copyMakeBorder(mask, by_px, by_px, by_px, by_px, cv2.BORDER_CONSTANT)


def depths(mask: Array) -> Array:
    """How far each pixel is from the outside, which includes all beyond the picture."""
    return cv2.distanceTransform(framed(mask, 1), cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]


def beyond_circle(centres: Array, radius_px: float) -> Array:
    """How far each pixel is from all that a circle covers as its middle moves over `centres`."""
    others = (centres == 0).view(np.uint8)
    return np.asarray(cv2.distanceTransform(others, cv2.DIST_L2, cv2.DIST_MASK_5) - radius_px)


def local_mean(picture: Array, mask: Array, side_px: int) -> Array:
    """The mean colour of the mask's pixels near each pixel. Black where there are none."""
    size = side_px, side_px
    shown = cv2.copyTo(picture, mask)
    sums = cv2.boxFilter(shown, cv2.CV_32F, size, normalize=False)
    counts = cv2.max(cv2.boxFilter(mask, cv2.CV_32F, size, normalize=False), 1)
    return cv2.divide(sums, cv2.merge([counts] * 3))
