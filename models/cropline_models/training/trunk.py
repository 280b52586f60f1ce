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
        # Colours stay interleaved, as one plane three times as wide, which spares a transpose.
        rows = self.add("Reshape", INPUT_NAME, np.array([1, 1, side_px, 3 * side_px], np.int64))
        mean = np.tile(IMAGENET_MEAN_BGR.ravel(), side_px)
        self._plane = self.add("Sub", self.add("Cast", rows, to=TensorProto.FLOAT), mean)
        # The swap to RGB and the scaling cost nothing once they are part of the kernel.
        kernel, bias = weights.layers[STEM.name]
        stem = self.filter_colours(kernel[:, ::-1] / IMAGENET_DEVIATION_BGR, bias)
        tensor = self.stem = self.add("HardSwish", stem)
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

    def filter_colours(self, kernel: NDArray[Any], bias: NDArray[Any]) -> str:
        """Convolve the BGR picture, less its usual mean, at stride 2 with a border of 1."""
        count, _, rows, columns = kernel.shape
        interleaved = kernel.transpose(0, 2, 3, 1).reshape(count, 1, rows, 3 * columns)
        return self.add("Conv", self._plane, interleaved, bias, strides=[2, 6], pads=[1, 3, 1, 3])

    def _block(self, source: str, block: Block) -> str:
        layers, tensor = block.layers, source
        if "expand" in layers:
            tensor = self.add(block.activation, self._convolve(tensor, layers["expand"]))
        tensor = self.add(block.activation, self._convolve(tensor, layers["filter"]))
        gate = None
        if "squeeze" in layers:
            means = self.add("GlobalAveragePool", tensor)
            self._means.append((means, block.expanded))  # The block needs them, so they are free.
            gate = self._convolve(means, layers["squeeze"])
            gate = self._convolve(self.add("Relu", gate), layers["excite"])
            gate = self.add("HardSigmoid", gate, alpha=1 / 6, beta=0.5)
        tensor = self._convolve(tensor, layers["project"], gate)
        keeps_shape = block.stride == 1 and block.inputs == block.outputs
        return self.add("Add", tensor, source) if keeps_shape else tensor

    def _describe(self, name: str) -> None:
        _, channels, rows, columns = self.shapes[name]
        flat = self.add("Reshape", name, np.array([1, channels, rows * columns], np.int64))
        mean = self.add("ReduceMean", flat, axes=[2])
        centred = self.add("Sub", flat, mean)
        most = self.add("ReduceMax", flat, axes=[2], keepdims=0)
        self._textures += [(self._flat(mean), channels), (most, channels)]
        if name not in _SQUARINGS_BY_MAP or channels > _MAX_PAIRED_CHANNELS:
            squares = self.add("Mul", centred, centred)
            variance = self.add("ReduceMean", squares, axes=[2], keepdims=0)
            self._textures.append((self.add("Sqrt", variance), channels))
            return
        # The covariance, with its weak directions lifted as by a matrix root, but far cheaper.
        gram = self.add("MatMul", centred, self.add("Transpose", centred, perm=[0, 2, 1]))
        diagonal = np.eye(channels).reshape(1, -1)
        total = self.add("Gemm", self._flat(gram), diagonal, np.array([1e-6]), transB=1)
        rest = self.add("Sub", np.eye(channels), self.add("Div", gram, total))
        for _ in range(_SQUARINGS_BY_MAP[name]):
            rest = self.add("MatMul", rest, rest)
        upper = np.flatnonzero(np.triu(np.ones((channels, channels)))).astype(np.int64)
        pairs = self.add("GatherElements", self._flat(rest), upper[None], axis=1)
        # Repeated, so that the strength of the texture weighs against its many directions.
        strength = self.add("Expand", self.add("Log", total), np.array([1, 16], np.int64))
        self._textures += [(pairs, len(upper)), (strength, 16)]

    def _join(self, parts: list[tuple[str, int]], name: str) -> None:
        joined = self._flat(self.add("Concat", *(tensor for tensor, _ in parts), axis=1))
        self.name(joined, name, (1, sum(count for _, count in parts)))

    def _flat(self, tensor: str) -> str:
        return self.add("Flatten", tensor, axis=0)

    def _convolve(self, source: str, layer: Layer, gate: str | None = None) -> str:
        """`gate` scales the source's channels, by way of the kernel, which is smaller."""
        kernel, bias = self._weights.layers[layer.name]
        return self.add(
            "Conv",
            source,
            self.add("Mul", kernel, gate) if gate else kernel,
            bias,
            kernel_shape=layer.shape[2:],
            strides=[layer.stride] * 2,
            pads=[layer.shape[2] // 2] * 4,
            group=layer.shape[0] if layer.depthwise else 1,
        )
