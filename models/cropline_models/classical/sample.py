"""What every feature is computed from, and the counting that they share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.pictures import Bgr

Array: TypeAlias = NDArray[Any]
Figures: TypeAlias = dict[str, Any]
"""Named numbers. A name that holds an array stands for one numbered column an element."""

# Hue is counted from blue, so that its jump from 255 to 0 does not fall on red fruit.
_HUE_FROM_BLUE = np.dstack([np.roll(np.arange(256), -85), *[np.arange(256)] * 2]).astype(np.uint8)


@dataclass(frozen=True)
class Sample:
    """A picture and its item's mask, which is 255 on the item and never empty."""

    bgr: Bgr
    mask: Array
    space: str = "rgb"

    @cached_property
    def colours(self) -> Array:
        """The picture in its colour space, every channel from 0 to 255."""
        if self.space == "hsv":
            return cv2.LUT(cv2.cvtColor(self.bgr, cv2.COLOR_BGR2HSV_FULL), _HUE_FROM_BLUE)
        return cv2.cvtColor(self.bgr, cv2.COLOR_BGR2RGB)

    @cached_property
    def channels(self) -> dict[str, Array]:
        return dict(zip(self.space, cv2.split(self.colours), strict=True))

    @cached_property
    def grey(self) -> Array:
        return cv2.cvtColor(self.bgr, cv2.COLOR_BGR2GRAY)

    @cached_property
    def inner(self) -> Array:
        """The pixels whose eight neighbours are on the item too: its outline is no texture."""
        return cv2.erode(self.mask, np.ones((3, 3)), borderValue=(0,))


def neighbours(plane: Array, steps: tuple[tuple[int, int], ...]) -> list[Array]:
    """For each step down and across, every pixel's neighbour at that step."""
    rows, columns = plane.shape
    padded = cv2.copyMakeBorder(plane, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    return [padded[1 + y : 1 + y + rows, 1 + x : 1 + x + columns] for y, x in steps]


def shares(planes: list[Array], mask: Array, bins: list[int], tops: list[int]) -> Array:
    """The planes' joint histogram inside the mask, summing to one. Each runs from 0 to its top."""
    ranges = [end for top in tops for end in (0, top)]
    counts: Array = cv2.calcHist(planes, list(range(len(planes))), mask, bins, ranges).reshape(bins)
    return counts / max(float(counts.sum()), 1)
