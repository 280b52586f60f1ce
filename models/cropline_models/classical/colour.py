"""Features of colour."""

import cv2
import numpy as np

from cropline_models.classical.sample import Array, Figures, Sample, neighbours, shares

# 64 colours, as in the papers. In HSV most go to hue, which shade leaves alone.
LEVELS = {"rgb": (4, 4, 4), "hsv": (16, 2, 2)}
COLOURS = 64
COHERENT_SHARE = 0.01


def gch(sample: Sample) -> Figures:
    """Global colour histogram."""
    palette = _quantise(sample.colours, sample.space)
    return {"colour": shares([palette], sample.mask, [COLOURS], [COLOURS])}


def ccv(sample: Sample) -> Figures:
    """Colour coherence vector: each colour's share in large patches, and in small ones."""
    palette = _quantise(cv2.blur(sample.colours, (3, 3)), sample.space)
    # At twice the size there is room for a link between like neighbours, so one pass does it.
    inside = sample.inner > 0
    linked = np.zeros((2 * len(inside), 2 * inside.shape[1]), np.uint8)
    linked[::2, ::2] = inside
    linked[::2, 1:-1:2] = (palette[:, 1:] == palette[:, :-1]) & inside[:, 1:] & inside[:, :-1]
    linked[1:-1:2, ::2] = (palette[1:] == palette[:-1]) & inside[1:] & inside[:-1]
    patches = cv2.connectedComponents(linked)[1][::2, ::2].astype(np.intp)
    large = np.bincount(patches.ravel()) >= COHERENT_SHARE * np.count_nonzero(inside)
    coherent = large.take(patches).view(np.uint8)
    table = shares([coherent, palette], sample.inner, [2, COLOURS], [2, COLOURS])
    return {"coherent": table[1], "scattered": table[0]}


def bic(sample: Sample) -> Figures:
    """Border and interior: each colour's share beside another colour, and amid its own."""
    palette = _quantise(sample.colours, sample.space)
    beside = neighbours(palette, ((0, 1), (1, 0), (0, -1), (-1, 0)))
    interior = np.logical_and.reduce([palette == other for other in beside]).view(np.uint8)
    table = shares([interior, palette], sample.inner, [2, COLOURS], [2, COLOURS])
    return {"border": table[0], "interior": table[1]}


def colour_moments(sample: Sample) -> Figures:
    """Each channel's mean, deviation, and the cube root of its third central moment."""
    figures, levels = {}, np.arange(256)
    for name, plane in sample.channels.items():
        weights = shares([plane], sample.mask, [256], [256])
        mean = weights @ levels
        figures[f"{name}_mean"] = mean
        figures[f"{name}_deviation"] = np.sqrt(weights @ (levels - mean) ** 2)
        figures[f"{name}_skew"] = np.cbrt(weights @ (levels - mean) ** 3)
    return figures


def _quantise(colours: Array, space: str) -> Array:
    """Each pixel's number among the colours. The first channel counts most."""
    levels = np.array(LEVELS[space])
    table = np.arange(256)[:, None] * levels // 256 * (COLOURS // levels.cumprod())
    first, second, third = cv2.split(cv2.LUT(colours, table[None].astype(np.uint8)))
    return np.asarray(first + second + third)
