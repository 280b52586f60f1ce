"""Ridge regression, with exact leave-one-group-out predictions from a single decomposition."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_CHUNK_ROWS = 2048


class Ridge:
    """Regresses on `embed(features)`, for a table of pictures by showings by features.

    The table is overwritten, to save memory. Targets are pictures by outputs. A penalty is in
    units that suit any size of table.
    """

    def __init__(
        self, features: Floats, groups: NDArray[np.intp], embed: Callable[[Floats], Floats]
    ) -> None:
        _, self._showings, self._width = features.shape
        rows = features.reshape(-1, self._width)
        total = sum(embed(chunk).sum(axis=0, dtype=np.float64) for chunk in _chunks(rows))
        self._mean = np.asarray(total / len(rows), np.float32)
        spread, axes = _decompose(rows, lambda chunk: embed(chunk) - self._mean)
        # The weakest axes, which the penalty would silence anyway, make way so that the rest fit.
        self._spread, self._axes = spread[-self._width :], axes[:, -self._width :]
        for chunk in _chunks(rows):
            chunk[:, : len(self._spread)] = (embed(chunk) - self._mean) @ self._axes
        self._rotated = features[:, :, : len(self._spread)]
        order = np.argsort(groups, kind="stable")
        self._members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)

    def fit(self, targets: Floats, penalty: float) -> tuple[Floats, Floats]:
        """The kernel and bias with which `embed(features) @ kernel + bias` predicts."""
        kernel = self._axes @ (self._correlation(targets) / self._damped(penalty)[:, None])
        return kernel, targets.mean(axis=0) - self._mean @ kernel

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
        return self._spread + np.float32(penalty * self._showings * self._width)

    def _correlation(self, targets: Floats) -> Floats:
        centred = np.repeat(targets - targets.mean(axis=0), self._showings, axis=0)
        return np.asarray(centred.T @ self._rotated.reshape(len(centred), -1)).T


def _decompose(rows: Floats, embed: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """The scatter along each axis, rising, and the axes; in whichever dimension is smaller."""
    width = embed(rows[:1]).shape[1]
    if len(rows) < width:
        embedded = embed(rows)
        spread, turn = np.linalg.eigh(embedded @ embedded.T)
        kept = spread > 1e-6 * spread[-1]
        return spread[kept], embedded.T @ (turn[:, kept] / np.sqrt(spread[kept]))
    scatter = np.zeros((width, width), np.float32)
    for embedded in map(embed, _chunks(rows)):
        scatter += embedded.T @ embedded
    spread, axes = np.linalg.eigh(scatter)
    return spread.clip(0), axes


def _leave_out(part: Floats, residuals: Floats) -> NDArray[np.floating]:
    """Solve `(I - part @ part.T) @ x = residuals`, in whichever dimension is smaller."""
    rows, columns = part.shape
    if rows <= columns:
        return np.linalg.solve(np.eye(rows) - part @ part.T, residuals)
    return residuals + part @ np.linalg.solve(np.eye(columns) - part.T @ part, part.T @ residuals)


def _chunks(rows: Floats) -> Iterator[Floats]:
    return (rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS))
