"""Random views of a picture for fine-tuning. None shifts its hue."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.pictures import Bgr

_ZOOMS = (0.55, 1.05)
_MAX_CHANGE = 0.25


def random_frame(random: np.random.Generator) -> NDArray[np.float64]:
    """A 2x3 map from a view to its picture, both of which run from -1 to 1."""
    angle = (random.integers(4) + random.integers(2) * random.uniform(-0.5, 0.5)) * np.pi / 2
    zoom, aspect = random.uniform(*_ZOOMS), np.exp(random.uniform(-0.15, 0.15))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * zoom * np.array([aspect * random.choice([-1, 1]), 1 / aspect])
    return np.column_stack([linear, random.uniform(-1, 1, 2) * max(1 - zoom, 0.03)])


def view_of(
    square: Bgr, frame: NDArray[np.float64], side_px: int, random: np.random.Generator
) -> Bgr:
    linear = frame[:, :2] * len(square) / side_px
    shift = (frame[:, 2] + 1) * len(square) / 2 - 0.5 - linear.sum(axis=1) * (side_px - 1) / 2
    view = cv2.warpAffine(
        square,
        np.column_stack([linear, shift]),
        (side_px, side_px),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )
    saturation, contrast, exposure = 1 + random.uniform(-_MAX_CHANGE, _MAX_CHANGE, 3)
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * contrast * exposure
    lift = np.full(3, np.mean(cv2.mean(view)[:3]) * (1 - contrast) * exposure)
    return cast(Bgr, cv2.transform(view, np.column_stack([mixing, lift])))
