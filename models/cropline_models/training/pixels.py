"""Classifying each place in a picture from the feature maps above it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cropline_models.pictures import Bgr
from cropline_models.runtime import Session
from cropline_models.training.graph import Graph
from cropline_models.training.perceptron import Layers
from cropline_models.training.ridge import Floats

_STACK_NAME = "stack"


class Pixels:
    """`maps` name a graph's feature maps, from coarse to fine. The finest sets the grid."""

    def __init__(self, graph: Graph, maps: Sequence[str]) -> None:
        self._maps = maps
        self._shapes = [graph.shapes[name] for name in maps]
        self.grid_px = self._shapes[-1][-1]
        self.width = sum(shape[1] for shape in self._shapes)
        reader = graph.copy()
        stack = maps[0]
        for name, before, shape in zip(maps[1:], self._shapes, self._shapes[1:], strict=False):
            stack = reader.add("Concat", enlarge(reader, stack, before, shape), name, axis=1)
        reader.name(stack, _STACK_NAME, (1, self.width, self.grid_px, self.grid_px))
        self._session = Session(reader.to_bytes(_STACK_NAME))

    def read(self, square: Bgr, places: NDArray[np.intp] | slice) -> Floats:
        """A row for each place, counted along the rows of the grid."""
        stack = self._session.run(square[None], _STACK_NAME)
        return stack.reshape(self.width, -1)[:, places].T

    def add_network(self, graph: Graph, layers: Layers) -> str:
        """The first layer runs before the enlarging, on far fewer places, to the same effect."""
        (kernel, bias), *later = layers
        parts = np.split(kernel, np.cumsum([shape[1] for shape in self._shapes])[:-1])
        tensor = graph.add("Conv", self._maps[0], parts[0].T[..., None, None], bias)
        for index, name in enumerate(self._maps[1:], 1):
            coarse = enlarge(graph, tensor, self._shapes[index - 1], self._shapes[index])
            tensor = graph.add(
                "Add", graph.add("Conv", name, parts[index].T[..., None, None]), coarse
            )
        for kernel, bias in later:
            tensor = graph.add("Conv", graph.add("Relu", tensor), kernel.T[..., None, None], bias)
        return tensor


def enlarge(graph: Graph, tensor: str, shape: Sequence[int], wanted: Sequence[int]) -> str:
    if (factor := wanted[-1] / shape[-1]) == 1:
        return tensor
    # A strided convolution centres a cell on its first pixel, not its middle.
    return graph.add(
        "Resize",
        tensor,
        "",
        np.array([1, 1, factor, factor]),
        mode="linear",
        coordinate_transformation_mode="asymmetric",
    )
