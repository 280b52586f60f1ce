"""What the scene looks like without its items."""

from collections.abc import Sequence

import cv2
import numpy as np

from cropline_models.pictures import Bgr
from cropline_models.segmentation.subject import Array

GRID = 32
OUTLIER_LEVELS = np.array([40, 6, 6])  # Y, Cr and Cb. Further from the fit, a pixel counts less.
ROUNDS, STIFFNESS = 4, 0.05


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


def median_frame(frames: Sequence[Bgr]) -> Bgr:
    """The empty scene, if items move and cover no place in half of the frames."""
    middle = len(frames) // 2
    return np.array(np.partition(np.stack(frames), middle, axis=0)[middle], np.uint8)
