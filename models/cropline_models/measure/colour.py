"""The colour of a mask's pixels. Definitions are in `names`."""

import math

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.pixels import Array, Box
from cropline_models.pictures import Bgr

SAMPLES = 1500
RED_HUES_DEG, GREEN_HUES_DEG = (-45, 50), (105, 200)
LEAST_CHROMA = 8  # Grey has no hue to speak of.
RGB_TO_XYZ = np.array([[41.24, 35.76, 18.05], [21.26, 71.52, 7.22], [1.93, 11.92, 95.05]])
HUNTER_A, HUNTER_B = 172.3, 67.2  # For daylight, D65.
LEVELS = np.arange(256.0)
LINEAR = np.where(LEVELS > 10.3, ((LEVELS / 255 + 0.055) / 1.055) ** 2.4, LEVELS / 3294.6)


def colour_of(
    bgr: Bgr, mask: Mask, *, matrix: Array | None = None, weights: Array | None = None
) -> dict[str, float]:
    """`matrix` corrects linear RGB, as a card gives it. `weights` is the skin in each pixel."""
    step = max(math.isqrt(cv2.countNonZero(mask.view(np.uint8)) // SAMPLES), 1)
    grid: Box = np.s_[step // 2 :: step, step // 2 :: step]
    inside = np.flatnonzero(mask[grid])
    if not len(inside):
        grid, inside = np.s_[:, :], np.flatnonzero(mask)
    pixels = bgr[grid].reshape(-1, 3).take(inside, axis=0)[None]
    if matrix is not None:
        pixels = corrected(pixels, matrix)
    shares = np.ones(len(inside)) if weights is None else weights[grid].take(inside).astype(float)
    shares /= shares.sum()
    _, a, b = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_BGR2Lab) - np.float32(128))
    chroma, hue_deg = (each.ravel() for each in cv2.cartToPolar(a, b, angleInDegrees=True))
    coloured = shares * (chroma >= LEAST_CHROMA)
    red = (hue_deg < RED_HUES_DEG[1]) | (hue_deg > 360 + RED_HUES_DEG[0])
    green = (hue_deg >= GREEN_HUES_DEG[0]) & (hue_deg < GREEN_HUES_DEG[1])
    greys = np.bincount(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY).ravel(), shares, 256)
    return {
        **mean_colour(*(shares @ pixels[0])[::-1].tolist()),
        "red_share": float(coloured @ red),
        "green_share": float(coloured @ green),
        **_spread(greys),
    }


def mean_colour(red: float, green: float, blue: float) -> dict[str, float]:
    """One sRGB colour, 0 to 255, in the other colour spaces."""
    linear = np.interp([red, green, blue], LEVELS, LINEAR)
    lightness, a, b = lab_of(linear).tolist()
    x, y, z = (RGB_TO_XYZ @ linear / RGB_TO_XYZ.sum(axis=1)).tolist()
    # In 1000a / (Lb) the roots of a and b cancel. The index is for peel, where b is well above 0.
    hunter_lb = 100 * math.sqrt(y) * HUNTER_B * max(y - z, 0.01 * y)
    return {
        "mean_red": red,
        "mean_green": green,
        "mean_blue": blue,
        "lightness": lightness,
        "a_star": a,
        "b_star": b,
        "hue_deg": (math.degrees(math.atan2(b, a)) + 90) % 360 - 90,
        "citrus_colour_index": 1000 * HUNTER_A * (x - y) / hunter_lb if y else 0.0,
    }


def lab_of(linear_rgb: Array) -> Array:
    """CIELAB under D65, along the last axis."""
    xyz = np.maximum(linear_rgb @ RGB_TO_XYZ.T / RGB_TO_XYZ.sum(axis=1), 0)
    roots = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.asarray(roots @ np.array([[0, 500, 0], [116, -500, 200], [0, 0, -200]]) - (16, 0, 0))


def corrected(bgr: Array, matrix: Array) -> Array:
    linear = LINEAR[bgr] @ matrix[::-1, ::-1].T
    return np.searchsorted((LINEAR[1:] + LINEAR[:-1]) / 2, linear).astype(np.uint8)


def _spread(greys: Array) -> dict[str, float]:
    offsets = LEVELS - greys @ LEVELS
    squares = offsets * offsets
    variance, present = float(greys @ squares), greys[greys > 0]
    even = variance < 1e-6
    return {
        "colour_deviation": math.sqrt(variance),
        "colour_skewness": 0.0 if even else float(greys @ (squares * offsets)) / variance**1.5,
        "colour_kurtosis": 0.0 if even else float(greys @ (squares * squares)) / variance**2,
        "colour_entropy": abs(float(present @ np.log2(present))),
    }
