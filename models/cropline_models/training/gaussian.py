"""How far a vector lies from those seen in training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropline_models.training.graph import Graph
from cropline_models.training.ridge import Floats

_MAX_ROWS = 8192
_SPREAD_FLOOR = 0.05  # Of the median; keeps a feature that never varied from deciding alone.


def some_pictures(table: Floats, among: NDArray[np.intp] | None = None) -> Floats:
    """Enough of a table of pictures by showings by features to show how its rows vary."""
    among = np.arange(len(table)) if among is None else among
    chosen = np.random.default_rng(0).permutation(among)[: _MAX_ROWS // table.shape[1]]
    return np.asarray(table[chosen])


def principal_axes(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """About the `count` directions in which centred rows vary most, and the variance along each."""
    axes: NDArray[Any] = np.random.default_rng(0).standard_normal((rows.shape[1], count), "f")
    for _ in range(3):
        axes = np.linalg.qr(rows.T @ (rows @ axes))[0]
    along = rows @ axes
    variances, turn = np.linalg.eigh(along.T @ along / len(rows))
    return axes @ turn, variances.clip(0)


class Gaussian:
    """A variance for each of a few axes, and one for all other directions."""

    def __init__(self, table: Floats, axis_count: int) -> None:
        rows = table.reshape(-1, width := table.shape[-1])
        self._mean, deviation = rows.mean(axis=0), rows.std(axis=0)
        varied = deviation[deviation > 0]
        scale = deviation + _SPREAD_FLOOR * (np.median(varied) if varied.size else 1)
        standard = (rows - self._mean) / scale
        count = max(1, min(axis_count, len(table) // 2, width // 2))
        axes, variances = principal_axes(standard, count)
        total = float(np.square(standard).sum()) / len(rows)
        rest = max(total - float(variances.sum()), 1e-3 * total, 1e-6) / max(width - count, 1)
        self._scale = (1 / (scale * np.sqrt(rest * width))).astype(np.float32)
        # What the wider spread along each axis forgives of the whole length.
        self._forgiven = (axes * np.sqrt(1 - rest / variances.clip(rest))).astype(np.float32)

    def distance(self, vectors: Floats) -> Floats:
        """Mahalanobis's, which is about 1 for the vectors that were fitted."""
        scaled = (vectors - self._mean) * self._scale
        squares = np.square(scaled).sum(axis=-1) - np.square(scaled @ self._forgiven).sum(axis=-1)
        return np.asarray(np.sqrt(np.abs(squares)), np.float32)

    def add_distance(self, graph: Graph, vector: str) -> str:
        """The same in a graph, from shape (1, width) to (1, 1). These nodes suit any opset."""
        scaled = graph.add("Mul", graph.add("Sub", vector, self._mean), self._scale)
        along = graph.add("MatMul", scaled, self._forgiven)
        whole, forgiven = (graph.add("Gemm", v, v, np.zeros(1), transB=1) for v in (scaled, along))
        return graph.add("Sqrt", graph.add("Abs", graph.add("Sub", whole, forgiven)))


def held_out_distances(
    table: Floats, among: NDArray[np.intp], folds: NDArray[np.intp], axis_count: int
) -> Floats:
    """For some pictures, by showings: the distance from a Gaussian of those in other folds."""
    distances = np.empty((len(among), table.shape[1]), np.float32)
    for fold in np.unique(folds):
        gaussian = Gaussian(some_pictures(table, among[folds != fold]), axis_count)
        inside = np.flatnonzero(folds == fold)
        for part in np.array_split(inside, 1 + len(inside) // 256):
            distances[part] = gaussian.distance(table[among[part]])
    return distances
