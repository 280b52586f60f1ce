"""Features of the item's form, and of the spots on it."""

import math
from typing import cast

import cv2
import numpy as np

from cropline_models.classical.sample import Array, Figures, Sample, shares
from cropline_models.measure.names import FIGURES
from cropline_models.measure.shape import shape_of
from cropline_models.measure.spots import HALO, NORMAL, SPOT, find_regions, spot_figures
from cropline_models.pictures import Bgr

HOG_SIDE_PX = 64
HOG_CELL_PX = 16
HOG_ANGLES = 9
SPOTS_SIDE_PX = 128  # The search slows with every speck.
LOBE = (0.05, 0.95)


def hu(sample: Sample) -> Figures:
    """Hu's seven invariant moments of the grey item, each brought to the first one's degree."""
    moments = cv2.HuMoments(cv2.moments((sample.grey & sample.mask) / 255)).ravel()
    degrees = np.array([1, 2, 2, 2, 4, 3, 4])
    return {"moment": np.sign(moments) * np.abs(moments) ** (1 / degrees)}


def hog(sample: Sample) -> Figures:
    """Histograms of oriented gradients over the item's box: 4 by 4 cells, in blocks of 2 by 2."""
    # OpenCV 5 has dropped HOG, and a station has no scikit-image.
    x, y, width, height = cv2.boundingRect(sample.mask)
    item: Array = (sample.grey & sample.mask)[y : y + height, x : x + width]
    small = cv2.resize(item, (HOG_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA)
    across, down = (cv2.Sobel(small, cv2.CV_64F, *order, ksize=1) for order in ((1, 0), (0, 1)))
    angle = (np.degrees(np.arctan2(down, across)) % 180 * HOG_ANGLES / 180).astype(int)
    row, column = np.indices(small.shape) // HOG_CELL_PX
    side = HOG_SIDE_PX // HOG_CELL_PX
    places = ((row * side + column) * HOG_ANGLES + angle).ravel()
    cells = np.bincount(places, np.hypot(across, down).ravel(), side * side * HOG_ANGLES)
    windows = np.lib.stride_tricks.sliding_window_view(
        cells.reshape(side, side, -1), (2, 2, HOG_ANGLES)
    )
    blocks = windows.reshape((side - 1) ** 2, -1)
    return {"gradient": (blocks / (np.linalg.norm(blocks, axis=1, keepdims=True) + 1e-5)).ravel()}


def shape(sample: Sample) -> Figures:
    """Grading's shape descriptors. A picture has no scale, so sizes are left out."""
    figures = shape_of(sample.mask // np.uint8(255))
    return {name: value for name, value in figures.items() if not FIGURES[name].unit}


def spots(sample: Sample) -> Figures:
    """The spots' number and share, and where each region's colours begin, peak and end."""
    sample = _close_crop(sample)
    regions = find_regions(sample.bgr, sample.mask // np.uint8(255))
    measured, area = spot_figures(regions), cv2.countNonZero(sample.mask)
    figures: Figures = {
        "count": measured["spot_count"],
        "share": measured["diseased_share"],
        "largest_share": measured["largest_spot_mm2"] / area,
        "halo_share": measured["halo_area_mm2"] / area,
    }
    for name, label in (("normal", NORMAL), ("spot", SPOT), ("halo", HALO)):
        region = (regions == label).view(np.uint8)
        figures[f"{name}_grey"] = cv2.mean(sample.grey, region)[0]
        for colour, plane in zip(("blue", "green", "red"), cv2.split(sample.bgr), strict=True):
            weights = shares([plane], region, [256], [256])
            begin, end = ((weights.cumsum() >= share).argmax() for share in LOBE)
            lobe = {"begin": begin, "peak": weights.argmax(), "end": end}
            figures |= {f"{name}_{colour}_{key}": level for key, level in lobe.items()}
    return figures


def _close_crop(sample: Sample) -> Sample:
    x, y, width, height = cv2.boundingRect(sample.mask)
    scale = min(SPOTS_SIDE_PX / max(width, height), 1)
    size = [math.ceil(scale * length) for length in (width, height)]
    bgr, mask = (
        cv2.resize(each[y : y + height, x : x + width], size) for each in (sample.bgr, sample.mask)
    )
    return Sample(cast(Bgr, bgr), (mask > 0) * np.uint8(255))
