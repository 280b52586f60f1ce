"""Where the backbone's weights come from: the model hub, a folder, or a seed."""

import hashlib
import os
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from cropline_models.errors import InputError
from cropline_models.progress import Progress
from cropline_models.training.architecture import Layer, all_layers

REPOSITORY = "timm/mobilenetv3_small_100.lamb_in1k"
REVISION = "76b303ec28c466e9df37f4745dfb7aef20ab87ae"
SHA256 = "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697"
FILE_NAME = "model.safetensors"

_DOWNLOAD_LIMIT_S = 300
_NORM_EPSILON = 1e-5
_REMEDY = (
    f"Get https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE_NAME} "
    "and name its folder with --backbone DIR."
)

Floats = NDArray[np.float32]


class HubUnreachable(InputError):
    """The weights are not cached, and the model hub did not deliver them."""


@dataclass(frozen=True)
class Weights:
    """Each layer's kernel and bias, with batch normalisation folded in."""

    source: str
    layers: Mapping[str, tuple[Floats, Floats]]


def choose_weights(choice: str | None, progress: Progress) -> Weights:
    """What `--backbone` asks for: the hub's weights by default, `random`, or a folder's."""
    if choice is not None:
        return random_weights() if choice == "random" else folder_weights(choice)
    progress("Fetching weights", 0, 1)
    weights = hub_weights(_DOWNLOAD_LIMIT_S)
    progress("Fetching weights", 1, 1)
    return weights


def hub_weights(timeout_s: float | None = None) -> Weights:
    """The pinned ImageNet weights, from the hub's cache or else downloaded within `timeout_s`."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # These three are read at import.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def download() -> None:
        try:
            downloaded.set_result(hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION))
        except Exception as error:
            downloaded.set_exception(error)

    path = try_to_load_from_cache(REPOSITORY, FILE_NAME, revision=REVISION)
    if not isinstance(path, str):
        downloaded: Future[str] = Future()
        # The hub's client retries for minutes and can't be interrupted; a daemon can be left.
        threading.Thread(target=download, name="hub download", daemon=True).start()
        try:
            path = downloaded.result(timeout_s)
        except Exception as error:  # The types vary with the hub client's HTTP library.
            raise HubUnreachable(
                f"the model hub can't be reached ({type(error).__name__}). {_REMEDY}"
            ) from error
    if _sha256(Path(path)) != SHA256:
        raise InputError(f"{Path(path).resolve()} is damaged. Delete it and try again.")
    return folder_weights(path)


def folder_weights(path: str | os.PathLike[str]) -> Weights:
    """The weights of timm's `mobilenetv3_small_100`: a safetensors file, or its folder."""
    file = Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file} does not exist. {_REMEDY}")
    try:
        tensors = load_file(file)
        layers = {layer.name: _fold(layer, tensors) for layer in all_layers()}
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{file} does not hold the weights of MobileNetV3-small ({error}). {_REMEDY}"
        ) from None
    digest = _sha256(file)
    return Weights(f"{REPOSITORY}@{REVISION}" if digest == SHA256 else f"sha256:{digest}", layers)


def random_weights(seed: int = 0) -> Weights:
    """Untrained weights: enough for easy pictures, in tests and where there is no network."""
    random = np.random.default_rng(seed)
    layers = {}
    for layer in all_layers():
        kernel = random.normal(0, np.sqrt(2 / np.prod(layer.shape[1:])), layer.shape)
        layers[layer.name] = kernel.astype(np.float32), np.zeros(layer.shape[0], np.float32)
    return Weights(f"random:{seed}", layers)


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


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
