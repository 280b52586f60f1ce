"""Measures of light and sharpness that depend little on what the picture shows."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from cropline_models.pictures import Bgr

MODEL_SIDE_PX = 192
FINE_PX, COARSE_PX = 0.8, 3.0
# Keeps noise on a dark belt from counting as a change.
DARK_LEVEL = 10
LIGHT_GRID = (32, 24)


def light_change(before: Bgr, after: Bgr) -> float:
    """Return by what fraction the colour that changed most did so, over most of the picture."""
    now, first = (
        cv2.resize(each, LIGHT_GRID, interpolation=cv2.INTER_NEAREST) + np.float32(DARK_LEVEL)
        for each in (after, before)
    )
    ratios = np.sort((now / first).reshape(-1, 3).T)
    return float(np.abs(ratios[:, ratios.shape[1] // 2] - 1).max())


def blur_px(bgr: Bgr) -> float:
    """Estimate how wide the strongest edges are, in the pixels that a model sees.

    Further blur weakens a sharp edge much, and a soft one little. For a step blurred by s, the
    sum of the gradient's fourth power goes as s to the power of -3.
    """
    square = cv2.resize(bgr, (MODEL_SIDE_PX, MODEL_SIDE_PX))
    # In grey, a red fruit on a blue belt has hardly any outline.
    grey = square[..., int(cv2.meanStdDev(square)[1].argmax())].astype(np.float32)
    strengths = []
    for sigma_px in FINE_PX, COARSE_PX:
        soft = cv2.GaussianBlur(grey, (0, 0), sigma_px)
        gradient = cv2.magnitude(*(cv2.Sobel(soft, -1, dx, 1 - dx) for dx in (0, 1)))
        strengths.append(cv2.norm(gradient * gradient, cv2.NORM_L2SQR) + 1e-6)
    ratio = max((strengths[0] / strengths[1]) ** (2 / 3), 1.01)
    return math.sqrt(max((COARSE_PX**2 - ratio * FINE_PX**2) / (ratio - 1), 0))


def typical_blur_px(blurs_px: Iterable[float]) -> float:
    """Some fruit have soft outlines, but only a bad lens makes the sharpest ones soft too."""
    return float(np.percentile(list(blurs_px), 20))
