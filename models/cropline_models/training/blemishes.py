"""Painting made-up blemishes on good pictures, to show a network what "out of place" looks like."""

from typing import cast

import cv2
import numpy as np

from cropline_models.pictures import Bgr
from cropline_models.training.ridge import Floats

_COUNT = 6
_RADII = (0.008, 0.09)  # Of the picture's side.
_BROWN_GAINS_BGR = np.array([0.5, 0.4, 0.55])
_LEAST_CHANGE_LEVELS = 25


def paint(square: Bgr, random: np.random.Generator) -> tuple[Bgr, Floats]:
    """The picture with blemishes, and how much of each pixel they cover, from 0 to 1."""
    side_px = len(square)
    painted, cover = square.astype(np.float32), np.zeros(square.shape[:2], np.float32)
    for _ in range(_COUNT):
        radius_px = side_px * np.exp(random.uniform(*np.log(_RADII)))
        reach_px = int(2.5 * radius_px) + 2
        # Mostly near the middle, where the item is.
        top, left = (random.beta(2.5, 2.5, 2) * (side_px - 2 * reach_px)).astype(int)
        box = np.s_[top : top + 2 * reach_px, left : left + 2 * reach_px]
        shape = _shape(2 * reach_px, radius_px, random)
        change = _recolour(painted[box], random) - painted[box]
        if np.average(np.abs(change).max(axis=2), weights=shape + 1e-9) >= _LEAST_CHANGE_LEVELS:
            painted[box] += change * shape[..., None]
            cover[box] = np.maximum(cover[box], shape)
    return cast(Bgr, painted.round().astype(np.uint8)), cover


def _shape(box_px: int, radius_px: float, random: np.random.Generator) -> Floats:
    """From a round spot to a scratch, with a ragged edge that is sharp or soft."""
    down, across = np.indices((box_px, box_px)) - box_px / 2
    angle, stretch = random.uniform(0, np.pi), 1 + 1.2 * random.random() ** 2
    along = (across * np.cos(angle) + down * np.sin(angle)) / stretch
    aside = (down * np.cos(angle) - across * np.sin(angle)) * stretch
    ragged = _noise(box_px, 6, random) * random.uniform(0, 0.3)
    inside = 1 + ragged - np.hypot(along, aside) / radius_px
    return np.asarray((0.5 + inside * random.uniform(1.5, 8)).clip(0, 1), np.float32)


def _recolour(part: Floats, random: np.random.Generator) -> Floats:
    """Mostly darker and browner, as rot and scab are; else pale as mould, or of any colour."""
    kind = random.random()
    if kind < 0.6:
        colour = part * (_BROWN_GAINS_BGR * random.uniform(0.75, 1.25, 3)) ** random.uniform(0.4, 3)
    else:
        plain = random.uniform(0, 255, 3) if kind < 0.85 else random.uniform(0.85, 1, 3) * 220
        colour = part + random.uniform(0.4, 1) * (plain - part)
    grain = _noise(len(part), len(part) // 3 + 1, random) * random.uniform(0, 0.15)
    return np.asarray((colour * (1 + grain[..., None])).clip(0, 255), np.float32)


def _noise(side_px: int, cells: int, random: np.random.Generator) -> Floats:
    return cast(Floats, cv2.resize(random.standard_normal((cells, cells), "f"), (side_px, side_px)))
