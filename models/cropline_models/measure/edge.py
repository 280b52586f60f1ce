"""Places a rough outline's edge to the pixel."""

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.pixels import (
    fitted,
    grown,
    largest_part,
    local_mean,
    picked,
    shrunk,
)
from cropline_models.pictures import Bgr

REACH_CELLS = 2
NEAR_CELLS = 7
MIN_STEP_LEVELS = 18


def sharpened(bgr: Bgr, thumbnail: Bgr, rough: Mask) -> Mask:
    """Give each pixel near the edge to the side whose colour, just there, it is nearer to.

    `rough` has the thumbnail's size. The halfway colour marks the true edge whatever the blur.
    """
    core, outside = shrunk(rough, 1), 1 - grown(rough, 1)
    inner = local_mean(thumbnail, core, NEAR_CELLS)
    outer = local_mean(thumbnail, outside, NEAR_CELLS)
    near_core, near_outside = (grown(each, NEAR_CELLS // 2) for each in (core, outside))
    # A stem or a tip is too thin to have a core.
    if cv2.countNonZero(rough & ~near_core):
        cv2.copyTo(local_mean(thumbnail, rough, NEAR_CELLS), 1 - near_core, inner)
    step = inner - outer
    ones = np.ones((1, 3), np.float32)
    distinct = cv2.transform(step * step, ones) > MIN_STEP_LEVELS**2
    halfway = cv2.transform(step * (inner + outer), ones / 2)
    band = (grown(rough, REACH_CELLS) - shrunk(rough, REACH_CELLS)) & near_outside & distinct

    mask, (rows, columns) = fitted(rough, bgr).copy(), rough.shape
    height, width = mask.shape
    pixels = np.flatnonzero(picked(band.view(np.uint8), bgr).view(np.bool_))
    y, x = np.divmod(pixels, width)
    cell_rows = ((np.arange(height) + 0.5) * (rows / height)).astype(int) * columns
    cells = cell_rows.take(y) + ((np.arange(width) + 0.5) * (columns / width)).astype(int).take(x)
    colours = bgr.reshape(-1, 3).take(pixels, axis=0)
    along = (step.reshape(-1, 3).take(cells, axis=0) * colours) @ ones[0]
    mask.ravel()[pixels] = along > halfway.take(cells)
    return largest_part(mask)
