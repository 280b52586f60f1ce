"""Where the backbone's weights come from: the model hub, a folder, or a seed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from cropline_models.errors import InputError
from cropline_models.progress import Progress
from cropline_models.training.architecture import LARGE, SMALL, Architecture, Layer
from cropline_models.training.hub import DOWNLOAD_LIMIT_S, FILE_NAME, sha256_of

_NORM_EPSILON = 1e-5

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Weights:
    """Each layer's kernel and bias, with batch normalisation folded in."""

    source: str
    architecture: Architecture
    layers: Mapping[str, tuple[Floats, Floats]]
    unfolded: Mapping[str, Floats]
    """As timm names them, for fine-tuning."""


def choose_weights(choice: str | None, progress: Progress, large: bool = False) -> Weights:
    """What `--backbone` asks for: the hub's weights by default, `random`, or a folder's."""
    architecture = LARGE if large else SMALL
    if choice == "random":
        return random_weights(0, architecture)
    if choice is not None:
        return folder_weights(choice, architecture)
    progress("Fetching weights", 0, 1)
    weights = hub_weights(DOWNLOAD_LIMIT_S, architecture)
    progress("Fetching weights", 1, 1)
    return weights


def hub_weights(timeout_s: float | None = None, architecture: Architecture = SMALL) -> Weights:
    """The pinned ImageNet weights, from the hub's cache or else downloaded within `timeout_s`."""
    return folder_weights(architecture.pretrained.fetch(timeout_s), architecture)


def folder_weights(path: str | os.PathLike[str], usual: Architecture = SMALL) -> Weights:
    """The weights of either of timm's MobileNetV3s: a safetensors file, or its folder."""
    file = Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file} does not exist. {usual.pretrained.remedy}")
    try:
        tensors, digest = load_file(file), sha256_of(file)
        architecture = LARGE if "blocks.3.3.conv_dw.weight" in tensors else SMALL
        repository, revision, sha256, _ = architecture.pretrained
        source = f"{repository}@{revision}" if digest == sha256 else f"sha256:{digest}"
        return fold_weights(source, architecture, tensors)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{file} does not hold the weights of MobileNetV3 ({error}). {usual.pretrained.remedy}"
        ) from None


def fold_weights(source: str, architecture: Architecture, tensors: Mapping[str, Floats]) -> Weights:
    layers = {layer.name: _fold(layer, tensors) for layer in architecture.layers}
    return Weights(source, architecture, layers, tensors)


def random_weights(seed: int = 0, architecture: Architecture = SMALL) -> Weights:
    """Untrained weights: enough for easy pictures, in tests and where there is no network."""
    random = np.random.default_rng(seed)
    layers = {}
    for layer in architecture.layers:
        kernel = random.normal(0, np.sqrt(2 / np.prod(layer.shape[1:])), layer.shape)
        layers[layer.name] = kernel.astype(np.float32), np.zeros(layer.shape[0], np.float32)
    return Weights(f"random:{seed}", architecture, layers, {})


def _fold(layer: Layer, tensors: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    kernel = tensors[f"{layer.name}.weight"].astype(np.float32)
    if kernel.shape != layer.shape:
        raise ValueError(f"{layer.name} has shape {kernel.shape}, not {layer.shape}")
    if layer.norm is None:
        return kernel, tensors[f"{layer.name}.bias"].astype(np.float32)
    gain, bias, mean, variance = (
        tensors[f"{layer.norm}.{part}"].astype(np.float32)
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    scale = gain / np.sqrt(variance + np.float32(_NORM_EPSILON))
    return kernel * scale[:, None, None, None], bias - mean * scale
