"""Where the results go."""

from pathlib import Path

from cropline_models.files import check_writable


def report_path(model: Path) -> Path:
    return model.with_suffix(".report.html")


def check_output(model: Path) -> None:
    """Make the model's folder, and refuse a path that could not be written after training."""
    check_writable(model, ".onnx")
    check_writable(report_path(model), ".html")
