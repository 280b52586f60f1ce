"""Texture as a few named statistics."""

import cv2
import numpy as np

from cropline_models.classical.sample import Array, Figures, Sample, neighbours, shares

GLCM_LEVELS = 64
RUN_LEVELS = 16
WINDOWS_PX = (2, 4, 8, 16, 32)
MIN_EDGE = 12
ANGLES = 16


def glcm(sample: Sample) -> Figures:
    """Statistics of each channel's co-occurrence matrix, pooled over the four directions."""
    figures: Figures = {}
    levels = np.arange(GLCM_LEVELS)
    apart = np.abs(levels[:, None] - levels)
    for name, plane in sample.channels.items():
        pairs = sum(
            shares([plane, other], sample.inner, [GLCM_LEVELS] * 2, [256] * 2)
            for other in neighbours(plane, ((0, 1), (1, 1), (1, 0), (1, -1)))
        )
        matrix = (pairs + np.transpose(pairs)) / 8
        centred = levels - matrix.sum(axis=0) @ levels
        variance, seen = matrix.sum(axis=0) @ centred**2, matrix[matrix > 0]
        statistics = {
            "contrast": np.sum(matrix * apart**2),
            "dissimilarity": np.sum(matrix * apart),
            "homogeneity": np.sum(matrix / (1 + apart**2)),
            "energy": np.sqrt(seen @ seen),
            "correlation": centred @ matrix @ centred / variance if variance > 1e-9 else 1,
            "entropy": -seen @ np.log(seen),
        }
        figures |= {f"{name}_{key}": value for key, value in statistics.items()}
    return figures


def run_length(sample: Sample) -> Figures:
    """Statistics of each channel's runs of one level, pooled over rows and columns."""
    figures: Figures = {}
    longest = max(sample.mask.shape)
    for name, plane in sample.channels.items():
        numbered = (plane // (256 // RUN_LEVELS) + 1) & sample.mask
        runs = _run_matrix(numbered, longest) + _run_matrix(cv2.transpose(numbered), longest)
        by_level, by_length = runs.sum(axis=1) / runs.sum(), runs.sum(axis=0) / runs.sum()
        level, length = np.arange(1, len(by_level) + 1), np.arange(1, len(by_length) + 1)
        statistics = {
            "short_runs": by_length @ length**-2.0,
            "long_runs": by_length @ length**2,
            "runs_a_pixel": 1 / (by_length @ length),
            "low_levels": by_level @ level**-2.0,
            "high_levels": by_level @ level**2,
            "level_uniformity": by_level @ by_level,
            "length_uniformity": by_length @ by_length,
        }
        figures |= {f"{name}_{key}": value for key, value in statistics.items()}
    return figures


def tamura(sample: Sample) -> Figures:
    """Tamura's coarseness, contrast and directionality, of the grey picture."""
    weights, levels = shares([sample.grey], sample.mask, [256], [256]), np.arange(256)
    variance, fourth = (weights @ (levels - weights @ levels) ** power for power in (2, 4))
    return {
        "coarseness_px": _coarseness_px(sample),
        "contrast": variance / fourth**0.25 if variance > 1e-9 else 0,
        "directionality": _directionality(sample),
    }


def _run_matrix(plane: Array, longest: int) -> Array:
    """Counts of the runs along rows, by level from 1 and by length from 1. Level 0 is left out."""
    line = cv2.copyMakeBorder(plane, 0, 0, 1, 1, cv2.BORDER_CONSTANT).ravel()
    ends = np.flatnonzero(line[1:] != line[:-1])
    levels = line.take(ends[1:]).astype(np.uint16)
    lengths: Array = np.diff(ends.astype(np.uint16))  # Places wrap round, but differences hold.
    ranges = [1, RUN_LEVELS + 1, 1, longest + 1]
    return cv2.calcHist([levels[None], lengths[None]], [0, 1], None, [RUN_LEVELS, longest], ranges)


def _coarseness_px(sample: Sample) -> float:
    """The mean size of the window that differs most from the one beside it."""
    strongest: Array = np.zeros_like(sample.grey)
    best_px = strongest
    grey = np.where(sample.mask, sample.grey, np.uint8(cv2.mean(sample.grey, sample.mask)[0]))
    for size in WINDOWS_PX:
        half = size // 2
        means = cv2.blur(grey, (size, size))
        padded = cv2.copyMakeBorder(means, half, half, half, half, cv2.BORDER_REPLICATE)
        across, down = padded[half:-half], padded[:, half:-half]
        change = cv2.max(
            cv2.absdiff(across[:, size:], across[:, :-size]), cv2.absdiff(down[size:], down[:-size])
        )
        best_px = cv2.max(best_px, (change >= strongest) * np.uint8(size))
        strongest = cv2.max(strongest, change)
    return cv2.mean(best_px, sample.mask)[0]


def _directionality(sample: Sample) -> float:
    """1 where all edges run one way, and 0 where they run every way."""
    across, down = (cv2.Sobel(sample.grey, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    strength, angle = cv2.cartToPolar(across, down, angleInDegrees=True)
    edges = (strength >= MIN_EDGE) & sample.inner
    weights = shares([angle], edges, [2 * ANGLES], [360]).reshape(2, ANGLES).sum(axis=0)
    spread = ((np.arange(ANGLES) - weights.argmax() + ANGLES / 2) % ANGLES - ANGLES / 2) ** 2
    return max(0.0, float(weights.sum() - weights @ spread / spread.mean()))
