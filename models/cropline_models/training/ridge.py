"""Ridge regression, with exact leave-one-group-out predictions from a single decomposition."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_CHUNK_ROWS = 2048


class Ridge:
    """Takes a table of pictures by showings by features, and overwrites it to save memory.

    Targets are pictures by outputs. A penalty is in units that suit any size of table.
    """

    def __init__(self, features: Floats, groups: NDArray[np.intp]) -> None:
        _, self._showings, width = features.shape
        rows = features.reshape(-1, width)
        self.mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        rows -= self.mean
        scatter = np.zeros((width, width))
        for chunk in _chunks(rows):
            scatter += chunk.T @ chunk
        deviation = np.sqrt(scatter.diagonal() / len(rows))
        # The floor keeps rounding noise in a constant feature from being blown up.
        scale = deviation + 1e-3 * np.median(deviation) + 1e-6
        spread, axes = np.linalg.eigh(scatter / np.outer(scale, scale))
        self._spread = spread.clip(0).astype(np.float32)
        self._axes = (axes / scale[:, None]).astype(np.float32)
        for chunk in _chunks(rows):
            chunk[:] = chunk @ self._axes
        self._rotated = features
        order = np.argsort(groups, kind="stable")
        self._members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)

    def fit(self, targets: Floats, penalty: float) -> tuple[Floats, Floats]:
        """The kernel and bias with which `(features - mean) @ kernel + bias` predicts."""
        weights = self._correlation(targets) / self._damped(penalty)[:, None]
        return self._axes @ weights, targets.mean(axis=0)

    def held_out(self, targets: Floats, penalty: float) -> Floats:
        """Pictures by showings by outputs, each from a fit without the picture's whole group."""
        pictures, showings, width = self._rotated.shape
        bias, damped = targets.mean(axis=0), self._damped(penalty)
        weights = self._correlation(targets) / damped[:, None]
        expected = np.repeat(targets[:, None], showings, axis=1)
        residuals = expected - bias
        residuals -= (self._rotated.reshape(-1, width) @ weights).reshape(residuals.shape)
        shrink = 1 / np.sqrt(damped)
        for members in self._members:
            # The last column stands for the bias, so that `part @ part.T` is the hat matrix.
            part = np.full((len(members) * showings, width + 1), (pictures * showings) ** -0.5, "f")
            np.multiply(self._rotated[members].reshape(-1, width), shrink, out=part[:, :-1])
            left_out = _leave_out(part, residuals[members].reshape(len(part), -1))
            residuals[members] = left_out.reshape(len(members), showings, -1)
        return np.asarray(expected - residuals, np.float32)

    def _damped(self, penalty: float) -> Floats:
        return self._spread + np.float32(penalty * self._showings * len(self._spread))

    def _correlation(self, targets: Floats) -> Floats:
        centred = np.repeat(targets - targets.mean(axis=0), self._showings, axis=0)
        return np.asarray(centred.T @ self._rotated.reshape(len(centred), -1)).T


def _leave_out(part: Floats, residuals: Floats) -> NDArray[np.floating]:
    """Solve `(I - part @ part.T) @ x = residuals`, in whichever dimension is smaller."""
    rows, columns = part.shape
    if rows <= columns:
        return np.linalg.solve(np.eye(rows) - part @ part.T, residuals)
    return residuals + part @ np.linalg.solve(np.eye(columns) - part.T @ part, part.T @ residuals)


def _chunks(rows: Floats) -> Iterator[Floats]:
    return (rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS))
