"""What the linear head sees: the features, and their likeness to some training pictures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropline_models.training.gaussian import principal_axes, some_pictures
from cropline_models.training.graph import Graph
from cropline_models.training.ridge import Floats

_WIDE_AXES, _AXES = 256, 64
_MAX_LANDMARKS = 768
_SHARPNESS = 0.4
_LIKENESS_WEIGHT = 5.0  # Against that of all the features together.


class Embedding:
    """A Gaussian kernel on landmarks lets the head bend, at the cost of two small products.

    No label is used, so held-out scores stay honest.
    """

    def __init__(self, table: Floats) -> None:
        sample = some_pictures(table)
        self._mean, deviation = sample.mean(axis=(0, 1)), sample.std(axis=(0, 1))
        # The floor keeps rounding noise in a constant feature from being blown up.
        self._scale = 1 / (deviation + 1e-3 * np.median(deviation) + 1e-6)
        sample -= self._mean
        sample *= self._scale
        self._axes = _steady_axes(sample)
        self._landmarks = sample[:_MAX_LANDMARKS].mean(axis=1) @ self._axes
        spread, turn = np.linalg.eigh(self._likeness(self._landmarks).astype(np.float64))
        weight = np.sqrt(_LIKENESS_WEIGHT * len(self._mean) / spread.clip(1e-3))
        self._mixing = (turn * weight).astype(np.float32)

    def __call__(self, rows: Floats) -> Floats:
        standard = (rows - self._mean) * self._scale
        return np.hstack([standard, self._likeness(standard @ self._axes) @ self._mixing])

    def add_head(self, graph: Graph, features: str, kernel: Floats, bias: Floats) -> str:
        """`self(features) @ kernel + bias`."""
        direct, by_likeness = np.split(kernel, [len(self._mean)])
        # Folding the mean into the bias would cancel large numbers in single precision.
        standard = graph.add("Mul", graph.add("Sub", features, self._mean), self._scale)
        place = graph.add("MatMul", standard, self._axes)
        lengths = np.square(self._landmarks).sum(axis=1)
        apart = graph.add("Gemm", place, self._landmarks.T, -lengths, alpha=2.0)
        nearness = graph.add("Sub", apart, graph.add("ReduceSumSquare", place))
        straight = graph.add("Gemm", standard, direct, bias)
        return graph.add("Gemm", graph.add("Exp", nearness), self._mixing @ by_likeness, straight)

    def _likeness(self, places: Floats) -> Floats:
        lengths = np.square(places).sum(axis=1)[:, None] + np.square(self._landmarks).sum(axis=1)
        return np.asarray(np.exp(2 * places @ self._landmarks.T - lengths), np.float32)


def _steady_axes(standard: Floats) -> Floats:
    """The directions in which pictures differ most, and showings of one picture least."""
    rows = standard.reshape(-1, standard.shape[2])
    axes, _ = principal_axes(rows, min(_WIDE_AXES, *rows.shape))
    along: NDArray[Any] = (rows @ axes).reshape(*standard.shape[:2], -1)
    centres = along.mean(axis=1)
    wobble = (along - centres[:, None]).reshape(len(rows), -1)
    spread, turn = np.linalg.eigh(wobble.T @ wobble / len(rows))
    steadying = turn / np.sqrt(spread.clip(0) + 0.1 * spread.mean() + 1e-6)
    centres = centres @ steadying
    chosen = steadying @ np.linalg.eigh(centres.T @ centres)[1][:, -_AXES:]
    length = np.square(along @ chosen).sum(axis=2).mean()
    return np.asarray(axes @ chosen * np.sqrt(_SHARPNESS / (length + 1e-6)), np.float32)
