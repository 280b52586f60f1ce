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
from cropline_models.training.architecture import Layer, all_layers
from cropline_models.training.hub import DOWNLOAD_LIMIT_S, FILE_NAME, HubFile, sha256_of

BACKBONE = HubFile(
    "timm/mobilenetv3_small_100.lamb_in1k",
    "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
    "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
    "--backbone",
)

_NORM_EPSILON = 1e-5

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Weights:
    """Each layer's kernel and bias, with batch normalisation folded in."""

    source: str
    layers: Mapping[str, tuple[Floats, Floats]]
    unfolded: Mapping[str, Floats]
    """As timm names them, for fine-tuning."""


def choose_weights(choice: str | None, progress: Progress) -> Weights:
    """What `--backbone` asks for: the hub's weights by default, `random`, or a folder's."""
    if choice is not None:
        return random_weights() if choice == "random" else folder_weights(choice)
    progress("Fetching weights", 0, 1)
    weights = hub_weights(DOWNLOAD_LIMIT_S)
    progress("Fetching weights", 1, 1)
    return weights


def hub_weights(timeout_s: float | None = None) -> Weights:
    """The pinned ImageNet weights, from the hub's cache or else downloaded within `timeout_s`."""
    return folder_weights(BACKBONE.fetch(timeout_s))


def folder_weights(path: str | os.PathLike[str]) -> Weights:
    """The weights of timm's `mobilenetv3_small_100`: a safetensors file, or its folder."""
    file = Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file} does not exist. {BACKBONE.remedy}")
    try:
        digest = sha256_of(file)
        pinned = f"{BACKBONE.repository}@{BACKBONE.revision}"
        return fold_weights(
            pinned if digest == BACKBONE.sha256 else f"sha256:{digest}", load_file(file)
        )
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{file} does not hold the weights of MobileNetV3-small ({error}). {BACKBONE.remedy}"
        ) from None


def fold_weights(source: str, tensors: Mapping[str, Floats]) -> Weights:
    return Weights(source, {layer.name: _fold(layer, tensors) for layer in all_layers()}, tensors)


def random_weights(seed: int = 0) -> Weights:
    """Untrained weights: enough for easy pictures, in tests and where there is no network."""
    random = np.random.default_rng(seed)
    layers = {}
    for layer in all_layers():
        kernel = random.normal(0, np.sqrt(2 / np.prod(layer.shape[1:])), layer.shape)
        layers[layer.name] = kernel.astype(np.float32), np.zeros(layer.shape[0], np.float32)
    return Weights(f"random:{seed}", layers, {})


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
