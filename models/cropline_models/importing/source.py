"""Another tool's ONNX file, and what it says about itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import onnx
from onnx import TensorProto

from cropline_models.errors import InputError
from cropline_models.info import METADATA_KEY
from cropline_models.limits import MAX_MODEL_BYTES
from cropline_models.reading import read_bytes
from cropline_models.runtime import Session
from cropline_models.training.graph import parts_of

_MIN_OPSET = 10
_INPUT_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.UINT8)

Exporter = Literal["Ultralytics", "timm", "PyTorch", "Keras", "ONNX"]


@dataclass(frozen=True)
class Source:
    path: Path
    model: onnx.ModelProto
    session: Session
    exporter: Exporter
    input_type: int
    input_shape: tuple[int | None, ...]
    """Without the batch. None where any length will do."""
    logit_outputs: set[str]
    """Those that are known not to be probabilities."""


def read_source(path: Path) -> Source:
    content = read_bytes(path, MAX_MODEL_BYTES, "Export a smaller model.")
    try:
        return _read(path, _parse(content))
    except InputError as error:
        raise InputError(f"{path} {error}") from None


def _read(path: Path, model: onnx.ModelProto) -> Source:
    if any(
        isinstance(part, TensorProto) and (part.data_location or part.external_data)
        for part in parts_of(model)
    ):
        raise InputError(
            "keeps its weights in another file, and a model must be one file. Export it again "
            "without external data; in PyTorch, with external_data=False."
        )
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if METADATA_KEY in metadata:
        raise InputError("is a cropline model already. Use it as it is.")
    opset = max((o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), default=0)
    if opset < _MIN_OPSET:
        raise InputError(f"has opset {opset}, and the least is {_MIN_OPSET}. Export it with 17.")
    if any("Random" in node.op_type for node in model.graph.node):
        raise InputError(
            "draws random numbers, so it would fail its self-test. Export it without its layers "
            "for augmentation; in Keras, as keras.Model(x, model(x, training=False))."
        )
    input_type, input_shape = _tidy_input(model)
    logit_outputs = set(_expose_logits(model.graph))
    try:
        session = Session(model.SerializeToString())
    except Exception as error:  # onnxruntime's errors share no other base class.
        raise InputError(
            f"can't be run: {reason(error)} Export it again, with opset 17 and standard operators."
        ) from None
    exporter = _exporter(model, metadata.get("author"), input_shape)
    return Source(path, model, session, exporter, input_type, input_shape, logit_outputs)


def _exporter(
    model: onnx.ModelProto, author: str | None, shape: tuple[int | None, ...]
) -> Exporter:
    if author == "Ultralytics":
        return "Ultralytics"
    if model.producer_name != "pytorch":
        return "Keras" if model.producer_name in ("tf2onnx", "keras2onnx") else "ONNX"
    if shape[2] == 3:  # Keras on PyTorch keeps its channels last.
        return "Keras"
    return "timm" if model.graph.input[0].name == "input0" else "PyTorch"


def _parse(content: bytes) -> onnx.ModelProto:
    try:
        model = onnx.load_from_string(content)
    except Exception:  # The error is protobuf's, and differs between its back ends.
        model = onnx.ModelProto()
    if not model.graph.node or not model.graph.output:
        raise InputError("is cut short, or not an ONNX file. Export the model as ONNX.")
    return model


def _tidy_input(model: onnx.ModelProto) -> tuple[int, tuple[int | None, ...]]:
    """Leave the picture as the only input, where weights are listed too, and describe it."""
    weights = {tensor.name for tensor in model.graph.initializer}
    for listed in [each for each in model.graph.input if each.name in weights]:
        model.graph.input.remove(listed)
    model.ir_version = max(model.ir_version, 4)  # Earlier versions demand that list.
    tensors = [each.type.tensor_type for each in model.graph.input]
    if len(tensors) != 1 or len(tensors[0].shape.dim) != 4:
        inputs = ", ".join(map(onnx.helper.printable_value_info, model.graph.input)) or "nothing"
        raise InputError(f"takes {inputs}, not one batch of pictures. Name a picture classifier.")
    if tensors[0].elem_type not in _INPUT_TYPES:
        raise InputError("takes neither floats nor uint8. Export it with a float input.")
    batch, *shape = (dim.dim_value if dim.dim_value > 0 else None for dim in tensors[0].shape.dim)
    if batch not in (1, None):
        raise InputError(f"takes {batch} pictures at once. Export it with a batch size of 1.")
    return tensors[0].elem_type, tuple(shape)


def _expose_logits(graph: onnx.GraphProto) -> Iterator[str]:
    """Drop a final softmax or sigmoid, which rounds all sure answers to the same one."""
    makers = {name: node for node in graph.node for name in node.output}
    used = [name for node in graph.node for name in node.input]
    for output in graph.output:
        node, readers = makers.pop(output.name, None), 0
        while node and node.op_type == "Identity":
            node, readers = makers.pop(node.input[0], None), 1
        if node and node.op_type in ("Softmax", "Sigmoid") and used.count(*node.output) == readers:
            node.op_type = "Identity"
            del node.attribute[:]
            yield output.name


def reason(error: Exception) -> str:
    """One of onnxruntime's errors as a short sentence."""
    return " ".join(str(error).split(" : ")[-1].split())[:300].rstrip(".") + "."
