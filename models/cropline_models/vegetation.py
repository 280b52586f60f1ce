"""Tells living plants from soil, straw and stones by colour alone.

The tests are ratios between the channels, so they hold alike in sun and in shade.
"""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.crop import require_bgr
from cropline_models.pictures import Bgr

# Excess green, 2G - R - B, leaning towards the blue-green of waxy leaves and away from straw.
EXCESS_GREEN = np.array([-0.7, 2, -1.3], np.float32)
# Its least share of R + G + B: for a sure plant pixel, and for one beside it.
SURE_SHARE, LIKELY_SHARE = 0.095, 0.045
# Noise has colour too, where it is nearly black.
NOISE_LEVELS = 5
# Glare adds white to a leaf, which lowers its share but leaves its excess.
GLARE_SHARE, GLARE_LEVELS = 0.02, 26
# How far the soil's own tint, or a wrong white balance, may move those shares.
MAX_CAST = 0.035
# Straw and yellow soil have excess green as well, but they are redder than they are green.
# R may exceed G by this much of G - B, which is a hue of about 56 or 48 degrees.
SURE_YELLOW, LIKELY_YELLOW = 0.07, 0.25
GREEN_TO_BLUE = 0.92
NEIGHBOURHOOD = np.ones((5, 5), np.uint8)


def find_vegetation(bgr: Bgr) -> NDArray[np.bool_]:
    """Return True for each pixel of a uint8 BGR picture that shows a green plant.

    >>> find_vegetation(np.full((8, 8, 3), (40, 120, 60), np.uint8)).all().item()
    True
    """
    mask = cv2.resize(half_size_mask(bgr), bgr.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return cast(NDArray[Any], cv2.threshold(mask, 0, 1, cv2.THRESH_BINARY)[1]).view(np.bool_)


def half_size_mask(bgr: Bgr) -> Bgr:
    """Return 255 for plants. Cameras and JPEG hold colour at half size, so nothing is lost."""
    require_bgr(bgr)
    size = max(bgr.shape[1] // 2, 1), max(bgr.shape[0] // 2, 1)
    half = cv2.resize(bgr, size)  # At one half, this is the mean of four pixels.
    cast_share = _cast_of(half)
    sure = cv2.bitwise_or(
        _passing(half, SURE_SHARE + cast_share, SURE_YELLOW),
        _passing(half, GLARE_SHARE + cast_share, 0, GLARE_LEVELS),
    )
    likely = _passing(half, LIKELY_SHARE + cast_share, LIKELY_YELLOW)
    # Three of nine keeps a blade of grass, and drops a speck.
    seeds = cv2.threshold(cv2.blur(sure, (3, 3)), 70, 255, cv2.THRESH_BINARY)[1]
    return cast(Bgr, cv2.bitwise_and(cv2.dilate(seeds, NEIGHBOURHOOD), likely))


def _cast_of(bgr: NDArray[Any]) -> float:
    """The share of excess green in the ground."""
    sample = bgr[:: len(bgr) // 15 + 1, :: bgr.shape[1] // 20 + 1].reshape(-1, 3).astype(np.float32)
    shares = np.sort(sample @ EXCESS_GREEN / (sample.sum(axis=1) + 3))
    ground = shares[: np.searchsorted(shares, 2 * MAX_CAST)]
    if len(ground) < len(shares) / 3:
        return 0.0  # Too little shows, and it may be pale leaves.
    return min(max(float(ground[len(ground) // 2]), -MAX_CAST), MAX_CAST)


def _passing(
    bgr: NDArray[Any], share: float, yellow: float, levels: int = NOISE_LEVELS
) -> NDArray[Any]:
    tests = np.array(
        [
            [*(EXCESS_GREEN - share), -levels],
            [-yellow, 1 + yellow, -1, 0],
            [-GREEN_TO_BLUE, 1, 0, 0],
        ],
        np.float32,
    )
    return cv2.inRange(cv2.transform(bgr, tests), (1, 1, 1), (255, 255, 255))
