"""A small network that finds places which good items don't have, learnt from painted blemishes."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.pictures import map_pictures, read_picture
from cropline_models.progress import Progress
from cropline_models.training.augment import one_showing
from cropline_models.training.blemishes import paint
from cropline_models.training.perceptron import difference, fit_perceptron
from cropline_models.training.pixels import Pixels
from cropline_models.training.ridge import Floats
from cropline_models.training.trunk import Trunk

_CLEAN_PLACES, _PAINTED_PLACES = 250, 40
_WIDTHS, _STEPS_A_SHOWING = (32, 2), 3


class Spotter:
    """Holds clean and painted places from so many showings of good pictures."""

    def __init__(
        self, trunk: Trunk, good: Sequence[Path], showings: int, progress: Progress
    ) -> None:
        self._pixels = Pixels(trunk, ["stride16", "stride8", "stride4"])
        self._side_px, self._steps = trunk.side_px, _STEPS_A_SHOWING * showings
        self.shape = (1, 1, self._pixels.grid_px, self._pixels.grid_px)
        chosen = np.resize(np.random.default_rng(0).permutation(len(good)), showings)
        seeded = list(enumerate(good[index] for index in chosen.tolist()))
        parts = list(map_pictures(self._read, seeded, "Painting blemishes", progress))
        self._rows, self._pictures = np.vstack(parts), chosen.repeat([len(p) for p in parts])
        self._painted = np.concatenate([np.arange(len(p)) >= _CLEAN_PLACES for p in parts])

    def add_to(self, trunk: Trunk, without: NDArray[np.bool_] | None = None) -> str:
        """Fit it, `without` some pictures. The tensor is each place's log-odds of a blemish."""
        kept = slice(None) if without is None else ~without[self._pictures]
        layers = fit_perceptron(self._rows[kept], self._painted[kept] * 1, _WIDTHS, self._steps)
        raw = self._pixels.add_network(trunk, difference(layers))
        return trunk.add("AveragePool", raw, kernel_shape=[2, 2], pads=[0, 0, 1, 1])

    def _read(self, seeded: tuple[int, Path]) -> Floats:
        random, pixels = np.random.default_rng(seeded[0]), self._pixels
        picture = read_picture(seeded[1], 2 * self._side_px)
        square = one_showing(picture, self._side_px, int(random.integers(2**31)))
        clean = pixels.read(square, random.integers(pixels.grid_px**2, size=_CLEAN_PLACES))
        blemished, cover = paint(square, random)
        stride_px = self._side_px // pixels.grid_px
        inside = (cover[::stride_px, ::stride_px] > 0.5).astype(np.float32)
        if not inside.any():
            return clean
        # A small blemish gets as many rows as a large one.
        odds = (inside / (cv2.blur(inside, (7, 7)) + 1e-6)).ravel().astype(float)
        places = random.choice(len(odds), _PAINTED_PLACES, p=odds / odds.sum())
        return np.vstack([clean, pixels.read(blemished, places)])
