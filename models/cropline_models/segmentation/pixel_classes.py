"""Methods that judge each pixel by its own colour."""

import cv2
import numpy as np

from cropline_models.measure.pixels import Array
from cropline_models.segmentation.subject import (
    UNIT,
    Subject,
    despeckled,
    differences,
    otsu_threshold,
    strongest,
)

CLUSTERS = 4
SAMPLE_PIXELS = 4000
# Entropy favours the wider class, so with even bins it would cut a shaded fruit in two.
KAPUR_BINS = (31 * np.cbrt(np.arange(256) / 255)).round().astype(int)
MAX_ROUNDS, SETTLED_LEVELS = 40, 0.1
# Excess blue, green and red: twice the channel's share of the pixel, less the other two.
EXCESS = 3 * np.eye(3) - 1
# Added to each channel, since noise has colour too where it is nearly black.
DARK_LEVELS = 16


def background(subject: Subject) -> Array:
    return differences(subject.picture, subject.backdrop, subject.limits) > 0


def otsu(subject: Subject) -> Array:
    return _above(subject.contrast, subject.threshold)


def kapur(subject: Subject) -> Array:
    pixels = cv2.calcHist([subject.contrast], [0], None, [256], [0, 256]).ravel()
    last_bin = kapur_threshold(np.bincount(KAPUR_BINS, pixels))
    return _above(subject.contrast, max(np.flatnonzero(last_bin >= KAPUR_BINS)[-1], UNIT))


def kapur_threshold(counts: Array) -> int:
    """The last level of the lower class, such that the two classes' entropies sum to the most."""
    below = np.cumsum(counts)
    above = below[-1] - below
    sums = np.cumsum(counts * np.log(np.maximum(counts, 1)))
    levels = np.flatnonzero((below > 0) & (above > 0))
    below, above, lower, upper = below[levels], above[levels], sums[levels], sums[-1] - sums[levels]
    entropy = np.log(below) - lower / below + np.log(above) - upper / above
    return int(levels[entropy.argmax()]) if len(levels) else 0


def adaptive(subject: Subject) -> Array:
    # The window must be wider than an item, or its middle would be no different from the mean.
    window_px = subject.side_px | 1
    above_mean = cv2.adaptiveThreshold(
        subject.contrast, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, window_px, -UNIT // 4
    )
    return _above(subject.contrast * above_mean, UNIT)


def colour_index(subject: Subject) -> Array:
    """Shares of red, green and blue are the same in light and in shade."""
    (shares, total), (usual, usual_total) = _shares(subject.picture), _shares(subject.backdrop)
    change = cv2.multiply(cv2.transform(shares - usual, EXCESS), total + usual_total)
    # In levels now. One level of Cr or Cb moves an index by about 3.5, and both totals are in it.
    index = strongest(cv2.convertScaleAbs(change, alpha=UNIT / (3.5 * sum(subject.limits[1:]))))
    index = np.minimum(index, subject.ceiling)
    return _above(index, otsu_threshold(index))


def _shares(ycrcb: Array) -> tuple[Array, Array]:
    bgr = cv2.cvtColor(ycrcb, cv2.COLOR_YCrCb2BGR).astype(np.float32) + DARK_LEVELS
    total = cv2.transform(bgr, np.ones((3, 3)))
    return cv2.divide(bgr, total), total


def k_means(subject: Subject) -> Array:
    sample, start = _sample(subject)
    until = cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, MAX_ROUNDS, SETTLED_LEVELS
    clusters = min(CLUSTERS, len(sample))
    start = start.clip(max=clusters - 1)[:, None]
    centres = cv2.kmeans(sample, clusters, start, until, 1, cv2.KMEANS_USE_INITIAL_LABELS)[2]
    return _nearest(subject, centres)


def fuzzy_c_means(subject: Subject) -> Array:
    sample, start = _sample(subject)
    centres = np.array([sample[start == cluster].mean(axis=0) for cluster in np.unique(start)])
    return _nearest(subject, fuzzy_centres(sample, centres))  # The nearest has most membership.


def fuzzy_centres(points: Array, centres: Array) -> Array:
    """Bezdek's iteration, with a fuzziness of 2."""
    for _ in range(MAX_ROUNDS):
        weights = memberships(points, centres) ** 2
        before, centres = centres, weights @ points / weights.sum(axis=1, keepdims=True)
        if np.abs(centres - before).max() < SETTLED_LEVELS:
            break
    return centres


def memberships(points: Array, centres: Array) -> Array:
    """Centres by points; each column sums to 1."""
    nearness = 1 / np.maximum(((points - centres[:, None]) ** 2).sum(axis=2), 1e-9)
    return np.asarray(nearness / nearness.sum(axis=0))


def _sample(subject: Subject) -> tuple[Array, Array]:
    """Some pixels, and a first cluster for each by its contrast, so that runs repeat exactly."""
    pixels = subject.contrast.size
    chosen = np.random.default_rng(0).choice(pixels, min(SAMPLE_PIXELS, pixels), replace=False)
    contrast = subject.contrast.ravel()[chosen].astype(np.int32)
    start = contrast * CLUSTERS // (contrast.max() + 1)
    return subject.flat.reshape(-1, 3)[chosen].astype(np.float32), start


def _nearest(subject: Subject, centres: Array) -> Array:
    points = subject.flat.reshape(-1, 3).astype(np.float32)
    centres = centres.astype(np.float32)
    nearest = ((centres**2).sum(axis=1) / 2 - points @ centres.T).argmin(axis=1)
    return np.asarray(nearest.reshape(subject.contrast.shape))


def _above(contrast: Array, threshold: float) -> Array:
    return despeckled((contrast > threshold).view(np.uint8)) > 0
