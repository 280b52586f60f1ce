"""Finds the one item in a picture.

No single threshold suits every background, so several are tried on a thumbnail. The outline that
best follows real edges wins, which a shadow's does not. The full picture then places its edge.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from cropline_models.crop import require_bgr
from cropline_models.masks import Mask
from cropline_models.measure.edge import sharpened
from cropline_models.measure.judge import FULL_CHROMA, MIN_CELLS, MIN_CONTRAST, Judge
from cropline_models.measure.pixels import (
    Array,
    Box,
    box_of,
    filled,
    fitted,
    framed,
    grown,
    largest_part,
    opened,
    outlines_of,
    picked,
    reduced,
    shrunk,
    solidity,
)
from cropline_models.measure.shadow import tint_against, without_shadow
from cropline_models.pictures import Bgr

SEARCH_CELLS, SMALL_ITEM_CELLS, RIG_CELLS = 128, 512, 60
MAX_DETAIL_PX = 1280
LEVELS = (0.12, 0.25, 0.45, 0.7)  # Of the way from a channel's background to its peak.
OVEREXPOSED_LEVELS = (0.85, 0.95)
SEARCH_AGAIN_CELLS, MARGIN_CELLS = 36, 5
SAME_SHARE, MAX_BITE_SHARE = 0.04, 0.2
MIN_SHARE_OF_PLATE = 0.04
TIP_CELLS, LEAST_SIDE_CELLS = 6, 5
LAB_TO_DELTA_E = np.array([[0.39, 0, 0, 0], [0, 1, 0, -128], [0, 0, 1, -128]], np.float32)


class Found(NamedTuple):
    """`bgr` is the picture's `box`, shrunk if it is huge. `mask` has the size of `bgr`."""

    box: Box
    bgr: Bgr
    mask: Mask


def find_outline(bgr: Bgr) -> Mask | None:
    """Return 1 for each pixel of the item, stem included, in a uint8 BGR picture of any size.

    >>> bgr = cv2.rectangle(np.zeros((90, 90, 3), np.uint8), (20, 30), (59, 49), (0, 0, 200), -1)
    >>> int(find_outline(bgr).sum())
    800
    """
    if (found := find_item(bgr)) is None:
        return None
    mask = np.zeros(bgr.shape[:2], np.uint8)
    mask[found.box] = fitted(found.mask, mask[found.box])
    return mask


def find_item(bgr: Bgr) -> Found | None:
    require_bgr(bgr)
    rough = _search(bgr, SEARCH_CELLS)
    if rough is None and max(bgr.shape) > SMALL_ITEM_CELLS:
        rough = _search(bgr, SMALL_ITEM_CELLS)
    return None if rough is None else close_up(bgr, rough, search_again=True)


def close_up(bgr: Bgr, rough: Mask, *, search_again: bool = False) -> Found | None:
    """Cut out the item that a smaller mask shows roughly, and place its edge."""
    cells = box_of(rough, MARGIN_CELLS)
    rows, columns = (
        slice(round(span.start * pixels / count), round(span.stop * pixels / count))
        for span, pixels, count in zip(cells, bgr.shape, rough.shape, strict=False)
    )
    detail, mask = reduced(bgr[rows, columns], MAX_DETAIL_PX), rough[cells]
    if search_again and max(mask.shape) < min(SEARCH_AGAIN_CELLS, max(detail.shape) / 2):
        again = _search(detail, 2 * SEARCH_AGAIN_CELLS)
        mask = mask if again is None else again
    # The second pass takes its colours from nearer the edge, where a round fruit is darker.
    finer_px = 3 * max(mask.shape)
    mask = sharpened(detail, picked(reduced(detail, max(mask.shape)), mask), mask)
    if 1.5 * finer_px < max(detail.shape):
        thumbnail = reduced(detail, finer_px)
        mask = sharpened(detail, thumbnail, fitted(mask, thumbnail))
    return Found((rows, columns), detail, mask) if _has_body(mask) else None


def outline_against(bgr: Bgr, empty: Bgr) -> Mask | None:
    """Faster and surer, given the same place without the item, at any size."""
    small = reduced(bgr, RIG_CELLS)
    if min(small.shape[:2]) < LEAST_SIDE_CELLS:
        return None
    lab, behind = _lab(small), _lab(cv2.resize(empty, small.shape[1::-1]))
    tint = tint_against(lab, behind)[0]
    apart = cv2.magnitude(tint, lab[..., 0] - behind[..., 0])
    cuts = list(_cuts([tint, apart], LEVELS[1:2]))
    rough = _agreed(cuts)
    if rough is None:
        rough = _best(lab, behind, cuts)
    mask = None if rough is None else sharpened(bgr, small, rough)
    return mask if mask is not None and _has_body(mask) else None


def _has_body(mask: Mask) -> bool:
    return cv2.countNonZero(shrunk(framed(mask, 1), 2)) > 0


def _agreed(cuts: list[Array]) -> Mask | None:
    """Where both cuts show the same plump outline, as they mostly do, nothing needs judging."""
    if len(cuts) < 2 or cv2.norm(cuts[0], cuts[1], cv2.NORM_L1) > SAME_SHARE * cuts[0].size:
        return None
    outline = max(outlines_of(cuts[0]), key=len)
    area = cv2.contourArea(outline)
    plump = area >= MIN_CELLS and solidity(outline) >= 1 - SAME_SHARE
    return filled([outline], cuts[0]) if plump and area > cuts[0].size / 4 else None


def _search(bgr: Bgr, cells: int) -> Mask | None:
    lab = _lab(reduced(bgr, cells))
    if min(lab.shape[:2]) < LEAST_SIDE_CELLS or (rough := _stands_out(lab)) is None:
        return None
    # What stands out may be a plate, a sheet of paper or a belt, with the item on it.
    inside = shrunk(rough, 2)
    rim = cv2.mean(lab, inside - shrunk(inside, 3))[:3]
    oblong = rough.sum() > (1 - SAME_SHARE) * math.prod(cv2.minAreaRect(cv2.findNonZero(rough))[1])
    if (oblong or math.hypot(*rim[1:]) < MIN_CONTRAST) and inside.any():
        item = _stands_out(np.where(inside[..., None], lab, np.array(rim, np.float32)))
        if item is not None and not (grown(item, 1) & ~inside).any():
            large = item.sum() > MIN_SHARE_OF_PLATE * rough.sum()
            colourful = math.hypot(*cv2.mean(lab, item)[1:3]) > FULL_CHROMA
            belt = oblong and (rough.any(axis=0).all() or rough.any(axis=1).all())
            return item if belt or (large and colourful) else rough
    return rough


def _stands_out(lab: Array) -> Mask | None:
    lightness, a, b = cv2.split(lab)
    # The corners are background even where the item fills the picture.
    down, across = (max(side // 10, 1) for side in lightness.shape)
    corners = lab[np.r_[:down, -down:0]][:, np.r_[:across, -across:0]]
    behind = np.median(corners.reshape(-1, 3), axis=0)
    lighter, redder, yellower = lightness - behind[0], a - behind[1], b - behind[2]
    tint = cv2.magnitude(redder, yellower)
    channels = [tint, cv2.magnitude(tint, lighter), yellower, lighter, yellower + lighter]
    cuts = chain(_cuts(channels, LEVELS), _cuts(channels[-2:], OVEREXPOSED_LEVELS))
    return _best(lab, behind, cuts)


def _lab(bgr: Array) -> Array:
    return cv2.transform(cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab).astype(np.float32), LAB_TO_DELTA_E)


def _cuts(channels: list[Array], levels: Iterable[float]) -> Iterator[Array]:
    for channel in channels:
        peak = cv2.minMaxLoc(cv2.blur(channel, (5, 5)))[1]
        for level in levels if peak >= MIN_CONTRAST else ():
            yield (channel > level * peak).view(np.uint8)


def _best(lab: Array, behind: Array, cuts: Iterable[Array]) -> Mask | None:
    judge = Judge(lab)
    best_score, best = 0.0, None
    for cut in cuts:
        outlines = outlines_of(opened(cut))
        for outline in sorted(outlines, key=len)[-3:]:
            if (score := judge.score(outline)) > best_score:
                best_score, best = score, (cut, outline)
    if best is None:
        return None
    cut, outline = best
    body = filled([outline], cut)
    if lit := without_shadow(body, lab, behind, judge):
        cut, body = cut & lit.cells, lit.body
    # Rot that has the background's colour takes a bite out of the outline.
    hull = filled([cv2.convexHull(cv2.findNonZero(body))], cut)
    bitten = SAME_SHARE < hull.sum() / body.sum() - 1 < MAX_BITE_SHARE
    if bitten and judge.score(outlines_of(hull)[0]) > 1.1 * best_score:
        return hull
    return largest_part(body | (cut & grown(body, TIP_CELLS)))
