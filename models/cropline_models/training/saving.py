"""Where the results go."""

from pathlib import Path

from onnx import ModelProto

from cropline_models.files import check_writable, keep_previous, write_atomically
from cropline_models.info import ModelInfo


def report_path(model: Path) -> Path:
    return model.with_suffix(".report.html")


def check_output(model: Path) -> None:
    """Make the model's folder, and refuse a path that could not be written after training."""
    check_writable(model, ".onnx")
    check_writable(report_path(model), ".html")


def save_model(output: Path, graph: ModelProto, info: ModelInfo) -> ModelInfo:
    """Keep the model that this replaces, which a line may depend on, and say so in the notes."""
    notes = [] if info.demo else keep_previous(output)
    write_atomically(output, graph.SerializeToString())
    return info.model_copy(update={"notes": (*info.notes, *notes)})
