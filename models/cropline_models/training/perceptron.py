"""A small network that classifies rows, trained with numpy alone."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cropline_models.training.ridge import Floats

Layers = list[tuple[Floats, Floats]]
"""Kernels and biases, with a ReLU between each and the next."""

_BATCH, _SAMPLE = 512, 20_000
_RATE, _DECAY = 0.01, 0.2


def fit_perceptron(
    rows: NDArray[Any], labels: NDArray[Any], widths: Sequence[int], steps: int
) -> Layers:
    """The last of `widths` is the number of classes. AdamW, on the cross-entropy."""
    random = np.random.default_rng(0)
    sample = random.choice(rows, _SAMPLE).astype(np.float32)
    mean, scale = sample.mean(axis=0), 1 / (sample.std(axis=0) + 1e-3)
    layers = [
        (random.standard_normal((a, b), "f") * np.float32(a**-0.5), np.zeros(b, np.float32))
        for a, b in pairwise([rows.shape[1], *widths])
    ]
    weights = [part for layer in layers for part in layer]
    speeds, powers = ([np.zeros_like(part) for part in weights] for _ in range(2))
    for step in range(steps):
        batch = random.integers(len(rows), size=_BATCH)
        gradients = _gradients(layers, (rows[batch] - mean) * scale, labels[batch])
        rate = _RATE * min((step + 1) / 100, 1 - step / steps)
        for part, speed, power, gradient in zip(weights, speeds, powers, gradients, strict=True):
            speed += 0.1 * (gradient - speed)
            power += 0.01 * (gradient * gradient - power)
            part -= rate * (speed / np.sqrt(power + 1e-16) + _DECAY * part)
    kernel, bias = layers[0][0] * scale[:, None], layers[0][1]
    return [(kernel, bias - mean @ kernel), *layers[1:]]


def _gradients(layers: Layers, rows: Floats, labels: NDArray[Any]) -> list[Floats]:
    inputs = [rows]
    for kernel, bias in layers[:-1]:
        inputs.append(np.maximum(inputs[-1] @ kernel + bias, 0))
    logits = inputs[-1] @ layers[-1][0] + layers[-1][1]
    error = np.exp(logits - logits.max(axis=1, keepdims=True))
    error /= error.sum(axis=1, keepdims=True)
    error[np.arange(len(rows)), labels] -= 1
    gradients: list[Floats] = []
    for (kernel, _), given in zip(layers[::-1], inputs[::-1], strict=True):
        gradients[:0] = given.T @ error, error.sum(axis=0)
        if given is not rows:
            error = (error @ kernel.T) * (given > 0)
    return gradients


def difference(layers: Layers) -> Layers:
    """From a network of two classes, one that gives the log-odds of the second."""
    *hidden, (kernel, bias) = layers
    return [*hidden, (np.diff(kernel), np.diff(bias))]
