"""Tells a stem end or a calyx from a blemish, in one view and with no model.

It takes a sign: a stem, green sepals, a star or a scar. A plain dark patch stays a blemish.
"""

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.pixels import Array, filled, grown, outlines_of
from cropline_models.measure.scars import find_scar
from cropline_models.measure.spots import HALO, NORMAL, SPOT
from cropline_models.measure.stems import green_in
from cropline_models.pictures import Bgr

STEM_END, SCAR = 4, 5
# Shares of the fruit's diameter.
SMALLEST_END, LARGEST_END, LARGEST_SEPALS, STEM_REACH = 0.04, 0.33, 0.6, 0.06
SEPALS = slice(4, 7)
MIN_STAR_DEPTH = 0.12
_BEARINGS = np.linspace(-np.pi, np.pi, 40, endpoint=False)


def mark_stem_ends(bgr: Bgr, regions: Mask, stems_px: list[Array]) -> None:
    """Turn the spots that are stem ends into STEM_END or SCAR, and green peel into NORMAL."""
    outlines = outlines_of((regions == SPOT).view(np.uint8))
    diameter_px = np.sqrt(4 * cv2.countNonZero(regions) / np.pi)
    outlines = [each for each in outlines if _across_px(each) >= SMALLEST_END * diameter_px]
    if not outlines:
        return
    green = green_in(bgr)
    green_skin = cv2.mean(green, (regions == NORMAL).view(np.uint8))[0] > 85
    has_end = False
    for outline in outlines:
        x, y, width, height = cv2.boundingRect(outline)
        box = np.s_[y : y + height, x : x + width]
        spot = filled([outline - (x, y)], regions[box])
        size = _across_px(outline) / diameter_px
        leafy = not green_skin and cv2.mean(green[box], spot)[0] > 110
        at_stem = any(
            cv2.pointPolygonTest(outline, stem.tolist(), True) > -STEM_REACH * diameter_px
            for stem in stems_px
        )
        if (size <= LARGEST_SEPALS and leafy) or (
            size <= LARGEST_END and (at_stem or _is_star(outline))
        ):
            regions[box][spot > 0] = STEM_END
            has_end = True
        elif leafy:
            regions[box][(spot & green[box]) > 0] = NORMAL
    if has_end:
        _clear_halo(regions, STEM_END, diameter_px)
    elif (scar := find_scar(bgr, regions, diameter_px)) is not None:
        regions[(filled([scar], regions) > 0) & (regions == SPOT)] = SCAR
        _clear_halo(regions, SCAR, diameter_px)


def _clear_halo(regions: Mask, end: int, diameter_px: float) -> None:
    near = grown((regions == end).view(np.uint8), round(STEM_REACH * diameter_px))
    regions[(regions == HALO) & (near > 0)] = NORMAL


def _across_px(outline: Array) -> float:
    return float(np.sqrt(4 * (cv2.contourArea(outline) + len(outline) / 2) / np.pi))


def _is_star(outline: Array) -> bool:
    """Sepals make four to six even points. A blemish may be ragged, but not so regularly."""
    points = outline[:, 0] - outline[:, 0].mean(axis=0)
    if len(points) < 20:
        return False
    # Seen from the side a star is squashed, so it is made round first.
    spreads, axes = np.linalg.eigh(points.T @ points)
    if spreads[0] < 0.1 * spreads[1]:
        return False
    x, y = (points @ axes / np.sqrt(spreads)).T
    radii = np.interp(_BEARINGS, np.arctan2(y, x), np.hypot(x, y), period=2 * np.pi)
    waves = np.abs(np.fft.rfft(radii))
    points_wave = waves[SEPALS].max()
    return bool(
        2 * points_wave > MIN_STAR_DEPTH * waves[0]
        and points_wave**2 > 0.6 * (waves[1:] ** 2).sum()
    )
