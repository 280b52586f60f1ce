"""The backbone as an ONNX graph, with the statistics that describe a whole picture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from cropline_models.info import INPUT_NAME
from cropline_models.training.architecture import STEM, Block, Layer
from cropline_models.training.backbone import Weights
from cropline_models.training.graph import FEATURES_NAME, Graph, picture_model

MEANS_NAME = "means"

IMAGENET_MEAN_BGR = 255 * np.array([0.406, 0.456, 0.485], np.float32).reshape(1, 3, 1, 1)
IMAGENET_DEVIATION_BGR = 255 * np.array([0.225, 0.224, 0.229], np.float32).reshape(1, 3, 1, 1)
_SQUARINGS_BY_MAP = {"stride8": 3, "stride16": 4}
_MAX_PAIRED_CHANNELS = 48


class Trunk(Graph):
    """Its tensors `stride4`, `stride8` and `stride16` are the backbone's feature maps.

    `means` holds the channel means of its blocks, and `features` those and statistics of texture.
    """

    def __init__(self, weights: Weights, side_px: int, *, texture: bool = True) -> None:
        super().__init__(picture_model(side_px))
        self.side_px = side_px
        self._weights = weights
        self._means: list[tuple[str, int]] = []
        self._textures: list[tuple[str, int]] = []
        planes = self.add("Transpose", INPUT_NAME, perm=[0, 3, 1, 2])
        self.colour = self.add(
            "Sub", self.add("Cast", planes, to=TensorProto.FLOAT), IMAGENET_MEAN_BGR
        )
        # The swap to RGB and the scaling cost nothing once they are part of the kernel.
        kernel = weights.layers[STEM.name][0][:, ::-1] / IMAGENET_DEVIATION_BGR
        tensor = self.add("HardSwish", self._convolve(self.colour, STEM, kernel))
        stride, ends = STEM.stride, {}
        for block in weights.architecture.blocks:
            tensor, stride = self._block(tensor, block), stride * block.stride
            ends[stride] = tensor, block.outputs
        for stride in (4, 8, 16):
            (tensor, channels), map_px = ends[stride], -(-side_px // stride)
            name = self.name(tensor, f"stride{stride}", (1, channels, map_px, map_px))
            if texture:
                self._describe(name)
        self._join(self._means, MEANS_NAME)
        self._join([(MEANS_NAME, self.shapes[MEANS_NAME][1]), *self._textures], FEATURES_NAME)

    def _join(self, parts: list[tuple[str, int]], name: str) -> None:
        joined = self.add("Concat", *(self._flat(tensor) for tensor, _ in parts), axis=1)
        self.name(joined, name, (1, sum(count for _, count in parts)))

    def _block(self, source: str, block: Block) -> str:
        layers, tensor = block.layers, source
        if "expand" in layers:
            tensor = self.add(block.activation, self._convolve(tensor, layers["expand"]))
        tensor = self.add(block.activation, self._convolve(tensor, layers["filter"]))
        if "squeeze" in layers:
            means = self.add("GlobalAveragePool", tensor)
            self._means.append((means, block.expanded))  # The block needs them, so they are free.
            gate = self._convolve(means, layers["squeeze"])
            gate = self._convolve(self.add("Relu", gate), layers["excite"])
            tensor = self.add("Mul", tensor, self.add("HardSigmoid", gate, alpha=1 / 6, beta=0.5))
        tensor = self._convolve(tensor, layers["project"])
        keeps_shape = block.stride == 1 and block.inputs == block.outputs
        return self.add("Add", tensor, source) if keeps_shape else tensor

    def _describe(self, name: str) -> None:
        _, channels, rows, columns = self.shapes[name]
        flat = self.add("Reshape", name, np.array([channels, rows * columns], np.int64))
        mean = self.add("ReduceMean", flat, axes=[1])
        centred = self.add("Sub", flat, mean)
        squares = self.add("ReduceSumSquare", centred, axes=[1])
        self._textures += [(mean, channels), (self.add("ReduceMax", flat, axes=[1]), channels)]
        if name not in _SQUARINGS_BY_MAP or channels > _MAX_PAIRED_CHANNELS:
            variance = self.add("Div", squares, np.array(rows * columns, float))
            self._textures.append((self.add("Sqrt", variance), channels))
            return
        # The covariance, with its weak directions lifted as by a matrix root, but far cheaper.
        total = self.add("Add", self.add("ReduceSum", squares), np.array(1e-6))
        share = self.add("Div", self.add("Gemm", centred, centred, transB=1), total)
        rest = self.add("Sub", np.eye(channels), share)
        for _ in range(_SQUARINGS_BY_MAP[name]):
            rest = self.add("MatMul", rest, rest)
        upper = np.flatnonzero(np.triu(np.ones((channels, channels)))).astype(np.int64)
        pairs = self.add("GatherElements", self._flat(rest), upper[None], axis=1)
        # Repeated, so that the strength of the texture weighs against its many directions.
        strength = self.add("Expand", self.add("Log", total), np.array([1, 16], np.int64))
        self._textures += [(pairs, len(upper)), (strength, 16)]

    def _flat(self, tensor: str) -> str:
        return self.add("Flatten", tensor, axis=0)

    def _convolve(self, source: str, layer: Layer, kernel: NDArray[Any] | None = None) -> str:
        own_kernel, bias = self._weights.layers[layer.name]
        return self.add(
            "Conv",
            source,
            own_kernel if kernel is None else kernel,
            bias,
            kernel_shape=layer.shape[2:],
            strides=[layer.stride] * 2,
            pads=[layer.shape[2] // 2] * 4,
            group=layer.shape[0] if layer.depthwise else 1,
        )
