"""Methods that find where the colour changes. Each gives uint8, in which 128 and up is an edge."""

from functools import cache

import cv2
import numpy as np

from cropline_models.measure.pixels import Array
from cropline_models.segmentation.subject import Subject, strongest

# Sobel's answer to a step, after the smoothing, for each level of the step's height.
SOBEL_GAIN = 2.5
# An edge is a step of this share of the contrast between item and backdrop.
EDGE_SHARE = 0.28


def sobel(subject: Subject) -> Array:
    across, down = (slope.astype(np.float32) for slope in _slopes(subject))
    magnitude = cv2.magnitude(across, down)
    return strongest(cv2.convertScaleAbs(magnitude, alpha=128 / _edge_slope(subject)))


def canny(subject: Subject) -> Array:
    slope = _edge_slope(subject)
    return cv2.Canny(*_slopes(subject), slope / 2, 1.5 * slope, L2gradient=True)


def fuzzy_edges(subject: Subject) -> Array:
    """If both slopes are zero the pixel is plain; if either is not, it is an edge."""
    gain = 64 / _edge_slope(subject)
    across, down = (strongest(cv2.convertScaleAbs(s, alpha=gain)) for s in _slopes(subject))
    # "And" is the lesser membership of zero, which is that of the steeper slope.
    return cv2.LUT(cv2.max(across, down), _fuzzy_answers())


@cache
def _fuzzy_answers() -> Array:
    """Mamdani's inference for each slope from 0 to 255. Zero is a Gaussian that halves at 64."""
    plain = 0.5 ** ((np.arange(256)[:, None] / 64) ** 2)
    answer = np.linspace(0, 1, 101)
    # Each rule clips its triangle; the answer is the centroid of their union.
    union = np.maximum(np.minimum(plain, 1 - answer), np.minimum(1 - plain, answer))
    centroid = union @ answer / union.sum(axis=1)
    return np.asarray(np.interp(centroid, centroid[[0, -1]], (0, 255)).round(), np.uint8)


def _slopes(subject: Subject) -> tuple[Array, Array]:
    smooth = cv2.GaussianBlur(subject.flat, (5, 5), 0)
    return cv2.Sobel(smooth, cv2.CV_16S, 1, 0), cv2.Sobel(smooth, cv2.CV_16S, 0, 1)


def _edge_slope(subject: Subject) -> float:
    return (
        SOBEL_GAIN * EDGE_SHARE * subject.threshold / 2
    )  # `flat` is at half the contrast's scale.
