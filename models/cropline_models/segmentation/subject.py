"""A picture as every method sees it: by how each pixel differs from the backdrop.

That is why one setting serves light and dark backdrops, and why the same method can go on to find
defects: the item's own skin is then the backdrop.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from cropline_models.measure.pixels import Array, filled, outlines_of

# The contrast of a pixel that differs by just the limit. No threshold goes below it, so that noise
# on an empty belt is never an item.
UNIT = 24
# Against a known empty scene, this is an item for sure. Contrast stops here, or a bright fruit
# would raise the threshold above a dull one.
SURE = 3 * UNIT
_SPECK = np.ones((2, 2), np.uint8)


@dataclass(frozen=True)
class Subject:
    """Both pictures are uint8 YCrCb of one size. `limits` is the least difference that counts."""

    picture: Array
    backdrop: Array
    limits: tuple[int, int, int]
    ceiling: int = 255

    @cached_property
    def contrast(self) -> Array:
        """uint8, with UNIT at the limit."""
        difference = cv2.absdiff(self.picture, self.backdrop)
        scaled = cv2.transform(difference, np.diag(UNIT / np.array(self.limits)))
        return np.minimum(strongest(scaled), self.ceiling)

    @cached_property
    def flat(self) -> Array:
        """Three uint8 channels that are 128 at the backdrop, and UNIT / 2 from it at the limit."""
        halved = cv2.addWeighted(self.picture, 0.5, self.backdrop, -0.5, 128)
        gains = UNIT / np.array(self.limits)
        return cv2.transform(halved, np.column_stack([np.diag(gains), 128 * (1 - gains)]))

    @cached_property
    def threshold(self) -> float:
        """The contrast that best divides item from backdrop."""
        return otsu_threshold(self.contrast)

    @property
    def side_px(self) -> int:
        return int(max(self.picture.shape[:2]))


def otsu_threshold(contrast: Array) -> float:
    return max(cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)[0], UNIT)


def strongest(channels: Array) -> Array:
    first, second, third = cv2.split(channels)
    return cv2.max(cv2.max(first, second), third)


def differences(picture: Array, other: Array, limits: tuple[int, int, int]) -> Array:
    """Return 255 where the pictures differ, without single specks of noise."""
    return despeckled(cv2.bitwise_not(cv2.inRange(cv2.absdiff(picture, other), (0, 0, 0), limits)))


def despeckled(mask: Array) -> Array:
    # An even kernel shifts the picture, so the second step shifts it back.
    return cv2.dilate(cv2.erode(mask, _SPECK, anchor=(0, 0)), _SPECK, anchor=(1, 1))


def solid(mask: Array) -> Array:
    """Return 1 inside the outlines of a uint8 mask, holes included."""
    return filled(outlines_of(mask), mask)


def disc(radius_px: float) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * max(round(radius_px), 1) + 1,) * 2)
