"""Works out a colour correction from a picture of a grey card or a 24-patch colour card."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from cropline_models.errors import InputError
from cropline_models.measure.chart import Grid, find_grid
from cropline_models.measure.colour import LINEAR, RGB_TO_XYZ, lab_of
from cropline_models.measure.pixels import Array, reduced
from cropline_models.pictures import Bgr

# X-Rite's sRGB values for the ColorChecker Classic, from dark skin to black.
CLASSIC_RGB = np.frombuffer(
    bytes.fromhex(
        "735244 c29682 627a9d 576c43 8580b1 67bdaa d67e2c 505ba6 c15a63 5e3c6c 9dbc40 e0a32e"
        "383d96 469449 af363c e7c71f bb5695 0885a1 f3f3f2 c8c8c8 a0a0a0 7a7a79 555555 343434"
    ),
    np.uint8,
).reshape(4, 6, 3)
LEAST_PATCHES = 18
MAX_MEAN_DELTA_E, MAX_DELTA_E, MAX_GREY_DELTA_E = 5.0, 12.0, 2.5
LEAST_GAIN, MOST_GAIN, MOST_CAST = 0.4, 2.0, 3.0
LEAST_LIGHT_SHARE = 0.7
CLIPPED_LEVEL = 254
LUMINANCE = RGB_TO_XYZ[1] / 100
REACH = 6  # Patches are sampled this far from the one that the grid starts at.


class Correction(NamedTuple):
    matrix: Array  # For linear RGB.
    residual_delta_e: float  # The mean colour difference that is left on the card.


def from_colour_card(bgr: Bgr) -> Correction:
    """Refuse a bad fit, with a message that goes on from the picture's name."""
    if (grid := find_grid(bgr)) is None:
        raise InputError(
            "shows no 24-patch colour card, or too little of one. Show all of it, evenly lit, "
            "across at least a fifth of the picture."
        )
    fits = [_fit(seen, known) for seen, known in _placings(_samples(bgr, grid), grid)]
    if not fits:
        raise InputError(
            f"shows under {LEAST_PATCHES} of the card's 24 patches; the others are cut off or "
            "overexposed. Show all of the card, or lower the exposure."
        )
    matrix, errors = min(fits, key=lambda fit: fit[1].mean())
    if errors.mean() > MAX_MEAN_DELTA_E or errors.max() > MAX_DELTA_E:
        raise InputError(
            f"fits a 24-patch card badly: ΔE {errors.mean():.1f} on average and {errors.max():.1f} "
            "at worst. Part of it is in shadow, in glare or cut off. Show all of it, evenly lit."
        )
    if _in_shadow(bgr, grid):
        raise InputError("shows the card in shadow, or on something dark. Light it like the rest.")
    return _checked(matrix, errors)


def from_grey_card(bgr: Bgr, reflectance: float = 0.18) -> Correction:
    """The card must cover the middle fifth of the picture, each way."""
    rows, columns = (slice(2 * side // 5, 3 * side // 5 + 1) for side in bgr.shape[:2])
    cells = reduced(bgr[rows, columns], 8).reshape(-1, 3)[:, ::-1]
    if cells.max() >= CLIPPED_LEVEL:
        raise InputError("is overexposed in its middle. Lower the exposure.")
    seen = LINEAR[cells]
    gains = reflectance / np.maximum(seen.mean(axis=0), 1e-6)
    if gains.max() > MOST_CAST * gains.min():
        raise InputError(
            "is not grey in its middle. Cover the middle of the picture with the card."
        )
    errors = np.linalg.norm(lab_of(seen * gains) - lab_of(np.full(3, reflectance)), axis=1)
    if errors.mean() > MAX_GREY_DELTA_E or errors.max() > 2 * MAX_GREY_DELTA_E:
        raise InputError(
            f"is uneven in its middle, by up to ΔE {errors.max():.1f}. The card is in shadow, or "
            "does not cover the middle fifth of the picture. Move it, and light it evenly."
        )
    return _checked(np.diag(gains), errors)


def _checked(matrix: Array, errors: Array) -> Correction:
    gain = float(LUMINANCE @ matrix.sum(axis=1))
    if gain > MOST_GAIN:
        raise InputError(
            f"shows the card {gain:.1f} times too dark. Take it out of the shadow, or raise the "
            "exposure."
        )
    if gain < LEAST_GAIN:
        raise InputError(
            f"shows the card {1 / gain:.1f} times too bright. Lower the exposure, and check that "
            "it is the right card."
        )
    return Correction(matrix, round(float(errors.mean()), 2))


def _in_shadow(bgr: Bgr, grid: Grid) -> bool:
    """A shadow over all of the card leaves a perfect fit, but it darkens what is around it too."""
    step = max(bgr.shape) // 200 + 1
    light = LINEAR[bgr[::step, ::step]] @ LUMINANCE[::-1]
    near, card = (grid.covered(bgr, margin)[::step, ::step] > 0 for margin in (1.8, 1.2))
    around, elsewhere = light[near & ~card], light[~near]
    if not len(around) or len(elsewhere) < light.size / 10:
        return False
    return bool(np.median(around) < LEAST_LIGHT_SHARE * np.median(elsewhere))


def _samples(bgr: Bgr, grid: Grid) -> Array:
    """Linear RGB at each row and column of the grid; NaN if it is cut off or overexposed."""
    steps, within = np.arange(-REACH, REACH + 1), np.linspace(-0.2, 0.2, 7)
    places = np.dstack(np.meshgrid(steps, steps))[:, :, None] + list(product(within, within))
    x, y = np.moveaxis(grid.pixels(places).clip(-1, max(bgr.shape)).round().astype(int), -1, 0)
    inside = ((x >= 0) & (y >= 0) & (x < bgr.shape[1]) & (y < bgr.shape[0])).all(axis=2)
    rgb = bgr[y % bgr.shape[0], x % bgr.shape[1], ::-1]
    usable = inside & (np.median(rgb, axis=2).max(axis=2) < CLIPPED_LEVEL)
    return np.where(usable[..., None], LINEAR[rgb].mean(axis=2), np.nan)


def _placings(samples: Array, grid: Grid) -> Iterator[tuple[Array, Array]]:
    """Each way that the card could lie on the grid, as the colours seen and the true ones."""
    columns, rows = (grid.places + REACH).T
    for quarters, top, left in product(range(4), range(REACH + 1), range(REACH + 1)):
        known = np.rot90(LINEAR[CLASSIC_RGB], quarters)
        bottom, right = top + known.shape[0], left + known.shape[1]
        on_card = (rows >= top) & (rows < bottom) & (columns >= left) & (columns < right)
        seen = samples[top:bottom, left:right]
        usable = ~np.isnan(seen[..., 0])
        if on_card.mean() > 0.5 and usable.sum() >= LEAST_PATCHES:
            yield seen[usable], known[usable]


def _fit(seen: Array, known: Array) -> tuple[Array, Array]:
    # The eye, and CIELAB, make more of an error in a dark colour.
    weights = (known @ LUMINANCE)[:, None] ** (-2 / 3)
    matrix = np.linalg.lstsq(seen * weights, known * weights, rcond=None)[0].T
    return matrix, np.linalg.norm(lab_of(seen @ matrix.T) - lab_of(known), axis=1)
