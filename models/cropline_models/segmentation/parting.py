"""Parts touching fruit by a watershed between the cores of their outline."""

from itertools import pairwise

import cv2
import numpy as np

from cropline_models.measure.pixels import Array
from cropline_models.segmentation.subject import disc, solid

# Two fruit that touch have a waist at most this wide, against the slimmer of the two.
WAIST_RATIO = 0.6
# So near its end, a fruit is at most this high. The two halves of one, left by a band of rot that
# has the belt's colour, face each other at their full height.
END_SHARE, END_HEIGHT = 0.06, 0.85


def basins(mask: Array, min_radius_px: float) -> Array:
    """Number, from 1, the lobes of a uint8 mask that hold a disc of this radius. The rest is 0."""
    body = solid(mask)
    depth = cv2.distanceTransform(body, cv2.DIST_L2, cv2.DIST_MASK_5)
    markers = np.zeros(body.shape, np.int32)
    unclaimed = np.where(depth == cv2.dilate(depth, disc(2)), depth, 0)
    count = 0
    while (peak := cv2.minMaxLoc(unclaimed))[1] >= max(min_radius_px, 1):
        _, radius_px, _, (x, y) = peak
        level_px = WAIST_RATIO * radius_px
        _, cores = cv2.connectedComponents((depth >= level_px).view(np.uint8))
        core = cores == cores[y, x]
        unclaimed[core] = 0
        if depth[core].max() <= radius_px:  # Otherwise it is a shoulder of a larger lobe.
            # Grown back nearly to the outline, a large lobe has no advantage over a small one.
            away_px = cv2.distanceTransform((~core).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
            count += 1
            markers[(away_px < level_px - 1) | core] = count
    return flooded(cv2.merge([body] * 3), markers) * body if count > 1 else body * np.int32(count)


def flooded(channels: Array, markers: Array) -> Array:
    """OpenCV's watershed, with 0 for the dams between basins, and no dam round the picture."""
    padded = [cv2.copyMakeBorder(a, 1, 1, 1, 1, cv2.BORDER_REPLICATE) for a in (channels, markers)]
    return np.maximum(cv2.watershed(*padded)[1:-1, 1:-1], 0)


def in_single_file(labels: Array, overlap_px: float) -> list[tuple[int, int, int]]:
    """Return each basin's label, left and right, from the left.

    Return none unless all have the ends of a fruit, and a jet could take one without the next.
    """
    spans = []
    for label in range(1, labels.max() + 1):
        heights = np.count_nonzero(labels == label, axis=0)
        columns = np.flatnonzero(heights)
        if not len(columns):
            return []
        left, right = int(columns[0]), int(columns[-1]) + 1
        inset = round(END_SHARE * (right - left))
        ends = [left + inset] * (left > 0) + [right - 1 - inset] * (right < len(heights))
        if (heights[ends] > END_HEIGHT * heights.max()).any():
            return []
        spans.append((label, left, right))
    spans.sort(key=lambda span: span[1])
    abreast = any(a[2] - b[1] > overlap_px for a, b in pairwise(spans))
    return [] if abreast else spans
