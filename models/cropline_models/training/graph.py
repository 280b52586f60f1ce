"""The quick recipe as an ONNX graph: backbone, texture statistics, linear head."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from cropline_models.info import INPUT_NAME, OUTPUT_NAME
from cropline_models.training.architecture import BLOCKS, MAP_BY_BLOCK, STEM, Block, Layer
from cropline_models.training.backbone import Weights

IR_VERSION = 8
OPSET = 17
FEATURES_NAME = "features"

_IMAGENET_MEAN_BGR = 255 * np.array([0.406, 0.456, 0.485], np.float32).reshape(1, 3, 1, 1)
_IMAGENET_DEVIATION_BGR = 255 * np.array([0.225, 0.224, 0.229], np.float32).reshape(1, 3, 1, 1)
_COVARIANCE_MAPS = ("stride8", "stride16")


class Graph:
    """Takes one uint8 BGR picture. Its tensors `stride4`, `stride8` and `stride16` are the
    backbone's feature maps, `features` their statistics, and `logits` the head's output."""

    def __init__(self, weights: Weights, side_px: int) -> None:
        self.side_px = side_px
        self._weights = weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._input = helper.make_tensor_value_info(
            INPUT_NAME, TensorProto.UINT8, [1, side_px, side_px, 3]
        )
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._features: list[str] = []
        self.feature_count = 0
        tensor, map_px = self._stem(), -(-side_px // STEM.stride)
        for block in BLOCKS:
            tensor, map_px = self._block(tensor, block), -(-map_px // block.stride)
            if name := MAP_BY_BLOCK.get(block.name):
                self._describe(self._name(tensor, name, (1, block.outputs, map_px, map_px)))
        joined = self._add("Concat", *self._features, axis=1)
        self._name(joined, FEATURES_NAME, (1, self.feature_count))

    def add_head(self, mean: NDArray[Any], kernel: NDArray[Any], bias: NDArray[Any]) -> None:
        """`logits = (features - mean) @ kernel + bias`."""
        # Folding the mean into the bias would cancel large numbers in single precision.
        centred = self._add("Sub", FEATURES_NAME, mean.astype(np.float32))
        logits = self._add("Gemm", centred, kernel.astype(np.float32), bias.astype(np.float32))
        self._name(logits, OUTPUT_NAME, (1, len(bias)))

    def to_bytes(self, *outputs: str, metadata: Mapping[str, str] | None = None) -> bytes:
        described = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, self._shapes[name])
            for name in outputs
        ]
        model = helper.make_model(
            helper.make_graph(self._nodes, "cropline", [self._input], described, self._constants),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="cropline",
        )
        helper.set_model_props(model, dict(metadata or {}))
        return bytes(model.SerializeToString())

    def _stem(self) -> str:
        planes = self._add("Transpose", INPUT_NAME, perm=[0, 3, 1, 2])
        centred = self._add(
            "Sub", self._add("Cast", planes, to=TensorProto.FLOAT), _IMAGENET_MEAN_BGR
        )
        # The swap to RGB and the scaling cost nothing once they are part of the kernel.
        kernel = self._weights.layers[STEM.name][0][:, ::-1] / _IMAGENET_DEVIATION_BGR
        return self._add("HardSwish", self._convolve(centred, STEM, kernel))

    def _block(self, source: str, block: Block) -> str:
        layers, tensor = block.layers, source
        if "expand" in layers:
            tensor = self._add(block.activation, self._convolve(tensor, layers["expand"]))
        tensor = self._add(block.activation, self._convolve(tensor, layers["filter"]))
        if "squeeze" in layers:
            means = self._add("GlobalAveragePool", tensor)
            self._keep(means, block.expanded)  # The block needs them anyway, so they are free.
            gate = self._convolve(means, layers["squeeze"])
            gate = self._convolve(self._add("Relu", gate), layers["excite"])
            tensor = self._add("Mul", tensor, self._add("HardSigmoid", gate, alpha=1 / 6, beta=0.5))
        tensor = self._convolve(tensor, layers["project"])
        keeps_shape = block.stride == 1 and block.inputs == block.outputs
        return self._add("Add", tensor, source) if keeps_shape else tensor

    def _describe(self, name: str) -> None:
        """Keep the statistics of a feature map that describe its colour and texture."""
        _, channels, rows, columns = self._shapes[name]
        flat = self._add("Reshape", name, np.array([channels, rows * columns], np.int64))
        mean = self._add("ReduceMean", flat, axes=[1])
        self._keep(mean, channels)
        self._keep(self._add("ReduceMax", flat, axes=[1]), channels)
        centred = self._add("Sub", flat, mean)
        if name in _COVARIANCE_MAPS:
            square = self._add("Gemm", centred, centred, transB=1, alpha=1 / (rows * columns))
            upper = np.flatnonzero(np.triu(np.ones((channels, channels)))).astype(np.int64)
            pairs = self._add("Gather", self._add("Flatten", square, axis=0), upper, axis=1)
            root = self._add("Sqrt", self._add("Abs", pairs))
            self._keep(self._add("Mul", self._add("Sign", pairs), root), len(upper))
        else:
            variance = self._add("ReduceMean", self._add("Mul", centred, centred), axes=[1])
            self._keep(self._add("Sqrt", variance), channels)

    def _keep(self, tensor: str, count: int) -> None:
        self._features.append(self._add("Flatten", tensor, axis=0))
        self.feature_count += count

    def _convolve(self, source: str, layer: Layer, kernel: NDArray[Any] | None = None) -> str:
        own_kernel, bias = self._weights.layers[layer.name]
        return self._add(
            "Conv",
            source,
            own_kernel if kernel is None else kernel,
            bias,
            kernel_shape=layer.shape[2:],
            strides=[layer.stride] * 2,
            pads=[layer.shape[2] // 2] * 4,
            group=layer.shape[0] if layer.depthwise else 1,
        )

    def _name(self, tensor: str, name: str, shape: tuple[int, ...]) -> str:
        self._nodes.append(helper.make_node("Identity", [tensor], [name]))
        self._shapes[name] = shape
        return name

    def _add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self._constants.append(numpy_helper.from_array(value, f"c{len(self._constants)}"))
            names.append(value if isinstance(value, str) else self._constants[-1].name)
        output = f"t{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output
