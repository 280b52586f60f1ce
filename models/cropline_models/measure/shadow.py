"""Tells an item from its shadow, which dims the background's colour along with its lightness."""

from typing import NamedTuple

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.judge import Judge
from cropline_models.measure.pixels import Array, filled, opened, outlines_of, solidity

DARKEST_SHADOW = 0.33
SHADOW_TINTS = 3, 6, 12  # In ΔE. Light from the fruit colours its shadow.
LEAST_SHADOW_SHARE, MOST_SHADOW_SHARE = 0.04, 0.55  # Of the item with its shadow.
LEAST_SCORE_SHARE = 0.55
LEAST_SOLIDITY, SOLIDITY_SLACK = 0.9, 0.01


class Lit(NamedTuple):
    body: Mask
    cells: Mask  # All that are no shadow, a thin stem's included.


def tint_against(lab: Array, behind: Array) -> tuple[Array, Array]:
    """How far each colour is from that of the dimmed background, and how dim it is."""
    dimming = np.minimum((lab[..., 0] + 16) / (behind[..., 0] + 16), 1)
    return cv2.magnitude(*(lab[..., n] - dimming * behind[..., n] for n in (1, 2))), dimming


def without_shadow(body: Mask, lab: Array, behind: Array, judge: Judge) -> Lit | None:
    """A hard shadow has as good an edge as the item. Return None if the body has no such part.

    Grey rot has a shadow's colour too, but what it leaves of the body has a bite out of it.
    """
    tint, dimming = tint_against(lab, behind)
    (whole,) = outlines_of(body)
    area, least_solidity = cv2.contourArea(whole), solidity(whole) - SOLIDITY_SLACK
    best_score, best = LEAST_SCORE_SHARE * judge.score(whole), None
    for limit in SHADOW_TINTS:
        cells = ((tint > limit) | (dimming < DARKEST_SHADOW)).view(np.uint8)
        for outline in outlines_of(opened(body & cells)):
            if (
                LEAST_SHADOW_SHARE < 1 - cv2.contourArea(outline) / area < MOST_SHADOW_SHARE
                and solidity(outline) > max(least_solidity, LEAST_SOLIDITY)
                and (score := judge.score(outline)) > best_score
            ):
                best_score, best = score, Lit(filled([outline], body), cells)
    return best
