"""Where the results go."""

import tempfile
from pathlib import Path

from cropline_models.errors import InputError


def report_path(model: Path) -> Path:
    return model.with_suffix(".report.html")


def check_output(model: Path) -> None:
    """Make the model's folder, and refuse a path that could not be written after training."""
    if model.suffix.lower() != ".onnx":
        raise InputError(f"{model} does not end in .onnx. Name the model like -o lemons.onnx.")
    for path in (model, report_path(model)):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the model another name with -o.")
        try:
            path.resolve().parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise InputError(
                f"{path} can't be written: {error.strerror}. Choose another folder with -o."
            ) from None
