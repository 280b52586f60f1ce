"""Classifying each place in a picture from the feature maps above it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cropline_models.pictures import Bgr
from cropline_models.runtime import Session
from cropline_models.training.graph import Graph
from cropline_models.training.perceptron import Layers
from cropline_models.training.ridge import Floats


class Pixels:
    """`maps` name a graph's feature maps, from coarse to fine. The finest sets the grid."""

    def __init__(self, graph: Graph, maps: Sequence[str]) -> None:
        self._maps = maps
        self._shapes = [graph.shapes[name] for name in maps]
        self.grid_px = self._shapes[-1][-1]
        self._session = Session(graph.to_bytes(*maps))

    def read(self, square: Bgr, places: NDArray[np.intp]) -> Floats:
        """A row for each place, counted along the rows of the grid."""
        where = np.array(np.divmod(places, self.grid_px)) / self.grid_px
        maps = self._session.run_all(square[None], self._maps)
        return np.vstack([_between_cells(planes[0], where) for planes in maps]).T

    def add_network(self, graph: Graph, layers: Layers) -> str:
        """The first layer runs before the enlarging, on far fewer places, to the same effect."""
        (kernel, bias), *later = layers
        parts = np.split(kernel, np.cumsum([shape[1] for shape in self._shapes])[:-1])
        tensor = graph.add("Conv", self._maps[0], parts[0].T[..., None, None], bias)
        for index, name in enumerate(self._maps[1:], 1):
            coarse = _enlarge(graph, tensor, self._shapes[index - 1], self._shapes[index])
            tensor = graph.add(
                "Add", graph.add("Conv", name, parts[index].T[..., None, None]), coarse
            )
        for kernel, bias in later:
            tensor = graph.add("Conv", graph.add("Relu", tensor), kernel.T[..., None, None], bias)
        return tensor


def _between_cells(planes: Floats, where: NDArray[np.float64]) -> Floats:
    """What `_enlarge` would give at these shares of the height and width, and only there."""
    last = planes.shape[-1] - 1
    (down, across), first = np.modf(where * (last + 1))
    top, left = first.astype(np.intp)
    upper, lower = (
        planes[:, row, left] * (1 - across) + planes[:, row, (left + 1).clip(max=last)] * across
        for row in (top, (top + 1).clip(max=last))
    )
    return np.asarray(upper * (1 - down) + lower * down, np.float32)


def _enlarge(graph: Graph, tensor: str, shape: Sequence[int], wanted: Sequence[int]) -> str:
    factor = wanted[-1] / shape[-1]
    # A strided convolution centres a cell on its first pixel, not its middle.
    return graph.add(
        "Resize",
        tensor,
        "",
        np.array([1, 1, factor, factor]),
        mode="linear",
        coordinate_transformation_mode="asymmetric",
    )
