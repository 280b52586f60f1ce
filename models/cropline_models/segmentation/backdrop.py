"""What a picture would show without its items, or an item without its defects."""

from collections.abc import Sequence

import cv2
import numpy as np

from cropline_models.measure.pixels import Array
from cropline_models.pictures import Bgr

GRID = 32
OUTLIER_LEVELS = np.array([40, 6, 6])  # Y, Cr and Cb. Further from the fit, a pixel counts less.
ROUNDS, STIFFNESS = 4, 0.05
# Skin may be this much darker or lighter than usual, by the item's curve alone.
SHADING = 0.6, 1.4
BLACK = np.array([0, 128, 128])


def backdrop_from_border(ycrcb: Array) -> Array:
    """Fit a quadratic to the picture's border, since light and lens both darken the corners."""
    cells = cv2.resize(ycrcb, (GRID, GRID), interpolation=cv2.INTER_NEAREST_EXACT).astype(float)
    x, y = np.meshgrid(*[np.linspace(-1, 1, GRID)] * 2)
    terms = np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], axis=2)
    border = np.maximum(abs(x), abs(y)) == 1
    usual = np.median(cells[border], axis=0)
    fit = np.broadcast_to(usual, cells.shape)
    for _ in range(ROUNDS):
        misses = (((cells - fit)[border] / OUTLIER_LEVELS) ** 2).sum(axis=1, keepdims=True)
        weighted = terms[border] / (1 + misses) ** 2
        normal = weighted.T @ terms[border] + STIFFNESS * np.eye(6)
        fit = usual + terms @ np.linalg.solve(normal, weighted.T @ (cells[border] - usual))
    return cv2.resize(fit.round().clip(0, 255).astype(np.uint8), ycrcb.shape[1::-1])


def sound_skin(ycrcb: Array, item: Array) -> Array:
    """The item's usual colour, under as much light and glare as would explain each pixel."""
    step = max(min(item.shape) // 40, 1)
    sample = ycrcb[::step, ::step][item[::step, ::step] > 0]
    usual = np.median(sample if len(sample) else ycrcb[item > 0], axis=0) - BLACK
    light = (np.arange(256) / max(usual[0], 1)).clip(*SHADING)
    by_brightness = (BLACK + light[:, None] * usual).round().clip(0, 255).astype(np.uint8)
    # Glare adds white, so in a bright pixel only the strength of its colour tells the light.
    along = usual[0] * usual[1:] / max(usual[1:] @ usual[1:], 1)
    by_colour = cv2.transform(ycrcb, np.array([[0, *along, -along @ BLACK[1:]]]))
    brightness = ycrcb[..., 0]
    bright = brightness > usual[0]
    lit = np.where(bright, np.minimum(by_colour, brightness), brightness)
    skin = cv2.LUT(cv2.merge([lit] * 3), by_brightness[None])
    np.copyto(skin[..., 0], brightness, where=bright)
    return skin


def median_frame(frames: Sequence[Bgr]) -> Bgr:
    """The empty scene, if items move and cover no place in half of the frames."""
    middle = len(frames) // 2
    return np.array(np.partition(np.stack(frames), middle, axis=0)[middle], np.uint8)
