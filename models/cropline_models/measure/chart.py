"""Finds the grid of a 24-patch colour card in a picture, whichever way round it lies."""

from typing import NamedTuple

import cv2
import numpy as np

from cropline_models.measure.pixels import Array, reduced
from cropline_models.pictures import Bgr

SEARCH_PX = 800
EVEN_LEVELS = 14
LEAST_SQUARES, MOST_SQUARES = 8, 400


class Grid(NamedTuple):
    to_picture: Array  # A homography from column and row numbers to pixels.
    places: Array  # The column and row of each patch that was found.

    def pixels(self, places: Array) -> Array:
        flat = np.asarray(places, float).reshape(1, -1, 2)
        return cv2.perspectiveTransform(flat, self.to_picture).reshape(places.shape)

    def covered(self, like: Array, margin: float) -> Array:
        """A mask of the grid and so many patches' pitch around it."""
        (left, top), (right, bottom) = self.places.min(0) - margin, self.places.max(0) + margin
        corners = self.pixels(
            np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        )
        return cv2.fillConvexPoly(
            np.zeros(like.shape[:2], np.uint8), corners.astype(np.int32), (1,)
        )


def find_grid(bgr: Bgr) -> Grid | None:
    small = reduced(bgr, SEARCH_PX)
    middles = _squares(small)
    if not LEAST_SQUARES <= len(middles) <= MOST_SQUARES:
        return None
    middles = (middles + 0.5) * (bgr.shape[1] / small.shape[1]) - 0.5
    apart = np.linalg.norm(middles[:, None] - middles, axis=2)
    seed = int(np.sort(apart)[:, 1:5].sum(axis=1).argmin())
    across = middles[apart[seed].argsort()[1]] - middles[seed]
    to_picture = np.array([[across[0], -across[1], 0], [across[1], across[0], 0], [0, 0, 1]])
    to_picture[:2, 2] = middles[seed]
    # The grid grows outwards from one patch, and learns the card's slant as it goes.
    for reach in (1, 2, 3, 5):
        places = cv2.perspectiveTransform(middles[None], np.linalg.inv(to_picture))[0]
        whole = places.round()
        fits = (np.abs(places - whole).max(axis=1) < 0.3) & (np.abs(whole).max(axis=1) <= reach)
        if fits.sum() >= 6:
            fitted = cv2.findHomography(whole[fits], middles[fits])[0]
            if fitted is not None and np.linalg.matrix_rank(fitted) == 3:
                to_picture = fitted
    return Grid(to_picture, whole[fits].astype(int)) if fits.sum() >= LEAST_SQUARES else None


def without_chart(bgr: Bgr) -> Bgr:
    """Paint over a colour card, so that it is not taken for the item."""
    if (grid := find_grid(bgr)) is None:
        return bgr
    card = grid.covered(bgr, 1.2) > 0
    behind = bgr[::8, ::8][~card[::8, ::8]]
    painted = bgr.copy()
    painted[card] = np.median(behind, axis=0) if len(behind) else 0
    return painted


def _squares(bgr: Array) -> Array:
    """The middles of the even squares of the commonest size."""
    steps = cv2.morphologyEx(cv2.medianBlur(bgr, 5), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    even = cv2.inRange(steps, (0, 0, 0), (EVEN_LEVELS,) * 3)
    found = []
    for outline in cv2.findContours(even, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        middle, sides, _ = cv2.minAreaRect(outline)
        area = cv2.contourArea(outline)
        # A hole's outline runs the other way round.
        solid = cv2.contourArea(outline, oriented=True) < 0
        if solid and area > max(25, 0.82 * sides[0] * sides[1]) and max(sides) < 1.5 * min(sides):
            found.append((*middle, area))
    if not found:
        return np.zeros((0, 2))
    table = np.array(found[: 4 * MOST_SQUARES])
    alike = np.abs(np.log(table[:, 2:] / table[:, 2])) < 0.45
    return np.asarray(table[alike[alike.sum(axis=1).argmax()], :2])
