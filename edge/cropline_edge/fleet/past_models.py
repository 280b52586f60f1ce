"""Finds the model that judged a past item, so that a report can draw what it saw."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cropline_edge.config.load import load_draft
from cropline_edge.fleet.model_store import FOLDER_NAME
from cropline_edge.fleet.recipes import read_recipe, recipe_paths
from cropline_models.errors import InputError
from cropline_models.loading import parse_model
from cropline_models.model import Model


def past_model(sha256: str, data_dir: Path, config_path: Path | None) -> Model | None:
    """Another model's marks would not explain the verdict, so only the very file will do."""
    for path in _model_files(data_dir, config_path):
        with suppress(OSError, InputError):
            if hashlib.sha256(onnx := path.read_bytes()).hexdigest() == sha256:
                return parse_model(onnx)
    return None


def _model_files(data_dir: Path, config_path: Path | None) -> Iterator[Path]:
    yield from data_dir.glob("*.onnx")
    yield from data_dir.glob(f"{FOLDER_NAME}/*.onnx")
    if config_path is None:
        return
    with suppress(InputError):
        config = load_draft(config_path)
        yield config.model.path
        for path in recipe_paths(config.station.recipes_dir):
            with suppress(InputError):
                if own := read_recipe(path).file.model:
                    yield own
