"""Optional clean-up of a picture, before its features are computed."""

from collections.abc import Callable

import cv2
import numpy as np

from cropline_models.classical.sample import Array
from cropline_models.measure.pixels import filled

FIBRE_WIDTH_PX = 7
FIBRE_LENGTH_PX = 24
FIBRE_CONTRAST = 25
# A fibre, however it bends, has far more outline than a spot of its area.
FIBRE_MAX_CIRCULARITY = 0.25


def remove_hairs(bgr: Array) -> Array:
    """Paint over long, thin lines that are darker or lighter than both their sides."""
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (FIBRE_WIDTH_PX,) * 2)
    fibres: Array = np.zeros_like(grey)
    for hat in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT):
        thin = (cv2.morphologyEx(grey, hat, disc) >= FIBRE_CONTRAST).view(np.uint8)
        outlines, _ = cv2.findContours(thin, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        fibres |= thin & filled([each for each in outlines if _is_fibre(each)], thin)
    return cv2.inpaint(bgr, cv2.dilate(fibres, np.ones((3, 3))), 2, cv2.INPAINT_NS)


def median(bgr: Array) -> Array:
    """Remove specks of noise."""
    return cv2.medianBlur(bgr, 3)


def top_hat(bgr: Array) -> Array:
    """Level out light that changes more slowly than a quarter of the picture."""
    square = np.ones((max(bgr.shape[:2]) // 4 | 1,) * 2, np.uint8)

    def level(lightness: Array) -> Array:
        detail = cv2.morphologyEx(lightness, cv2.MORPH_TOPHAT, square)
        return cv2.convertScaleAbs(detail, beta=lightness.mean() - detail.mean())

    return _on_lightness(bgr, level)


def equalise(bgr: Array) -> Array:
    """Contrast-limited adaptive histogram equalisation."""
    return _on_lightness(bgr, cv2.createCLAHE(2.0, (4, 4)).apply)


CLEAN_UPS = {"hairs": remove_hairs, "median": median, "top-hat": top_hat, "equalise": equalise}
"""In the order in which they are applied."""


def _is_fibre(outline: Array) -> bool:
    if max(cv2.boundingRect(outline)[2:]) < FIBRE_LENGTH_PX:
        return False
    circularity = 4 * np.pi * cv2.contourArea(outline) / cv2.arcLength(outline, True) ** 2
    return bool(circularity <= FIBRE_MAX_CIRCULARITY)


def _on_lightness(bgr: Array, change: Callable[[Array], Array]) -> Array:
    lightness, *colour = cv2.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb))
    return cv2.cvtColor(cv2.merge([change(lightness), *colour]), cv2.COLOR_YCrCb2BGR)
