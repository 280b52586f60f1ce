"""Training on masks: a small network labels each pixel, and the diseased share is the score."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.info import HEAT_NAME, MASK_NAME, OUTPUT_NAME
from cropline_models.masked_data import SOUND, MaskedData
from cropline_models.masks import DEFECT, ITEM, NAMES, Mask, enlarge_labels, mask_scores, overlaps
from cropline_models.pictures import Bgr, map_pictures
from cropline_models.progress import Progress
from cropline_models.runtime import Session
from cropline_models.training.architecture import STEM
from cropline_models.training.augment import MAX_SHOWINGS, showing_with_mask
from cropline_models.training.backbone import Weights
from cropline_models.training.finish import Fitted
from cropline_models.training.foreign import Familiar
from cropline_models.training.perceptron import Layers, fit_perceptron
from cropline_models.training.pixels import Pixels
from cropline_models.training.plan import MIN_ITEMS, Plan
from cropline_models.training.trunk import MEANS_NAME, Trunk

SIDE_PX = 384
_MAPS = ["context", "stride8", "stride4", "stride2"]
_SHOWINGS, _PLACES = 800, 800
_WIDTHS, _STEPS = (32, 16, len(NAMES)), 12_000
_FOLDS, _HELD_OUT_SHOWINGS = 3, 4
_NEAR_PX, _CONTEXT_CELLS = 17, 7
_SHARPNESS = 4.0  # Many pixels that are each a little doubtful must not add up to a defect.
_LEAST_SHARE, _EVEN_SHARE, _GAIN = 1e-4, 3e-3, 1.5


def fit_masks(plan: Plan, data: MaskedData, weights: Weights, progress: Progress) -> Fitted:
    paths, folds = plan.paths, plan.by_picture(plan.folds(_FOLDS))
    pixels = Pixels(_trunk(weights), _MAPS)
    rows, labels, pictures = _places(pixels, paths, data, progress)

    def segmenter(kept: NDArray[np.bool_]) -> Trunk:
        layers = fit_perceptron(rows[kept], labels[kept], _WIDTHS, _STEPS)
        return _add_outputs(_trunk(weights), pixels, layers)

    sessions = {}
    for done, fold in enumerate(np.unique(folds)):
        progress("Fitting", done, _FOLDS)
        sessions[fold] = Session(segmenter(folds[pictures] != fold).to_bytes(MEANS_NAME))
    trunk = segmenter(np.ones(len(rows), bool))
    progress("Fitting", _FOLDS, _FOLDS)

    def hold_out(index: int) -> tuple[Any, ...]:
        return _score(sessions[folds[index]], *data.read(paths[index]), seed=index)

    scored = map_pictures(hold_out, range(len(paths)), "Scoring held-out pictures", progress)
    logits, clean_logits, means, overlap = map(np.array, zip(*scored, strict=True))
    if len(set(plan.good_and_bad(plan.groups)[0])) < MIN_ITEMS:
        note = "With so few good items, the clean parts of all items stand in for them."
        clean = [replace(item, label=SOUND) for item in plan.items]
        plan = replace(
            plan, items=[*plan.items, *clean], groups=[*plan.groups] * 2, notes=[*plan.notes, note]
        )
        logits, means = np.concatenate([logits, clean_logits]), np.concatenate([means, means])
    familiar = Familiar(means, plan)
    familiar.add_to(trunk, MEANS_NAME)
    return Fitted(plan, trunk, logits, familiar.strays, mask_scores(list(overlap)))


def _trunk(weights: Weights) -> Trunk:
    """With two further maps. `stride2` has the first layer's edges, and the colours of each cell
    and of the ring round it. `context` has `stride16` and its mean over the surroundings."""
    trunk = Trunk(weights, SIDE_PX, texture=False)
    cell = np.pad(np.ones((2, 2)) / 4, 1)
    shapes = [cell, np.ones((4, 4)) / 16]
    kernel = np.array([np.multiply.outer(one, shape) for shape in shapes for one in np.eye(3)])
    colours = trunk.filter_colours(kernel, np.zeros(len(kernel)))
    fine = trunk.add("Concat", trunk.stem, colours, axis=1)
    trunk.name(fine, "stride2", (1, STEM.shape[0] + len(kernel), SIDE_PX // 2, SIDE_PX // 2))
    window, pads = [_CONTEXT_CELLS] * 2, [_CONTEXT_CELLS // 2] * 4
    around = trunk.add("AveragePool", "stride16", kernel_shape=window, pads=pads)
    _, channels, *grid = trunk.shapes["stride16"]
    trunk.name(trunk.add("Concat", "stride16", around, axis=1), "context", (1, 2 * channels, *grid))
    return trunk


def _add_outputs(trunk: Trunk, pixels: Pixels, layers: Layers) -> Trunk:
    grid = pixels.grid_px, pixels.grid_px
    planes = trunk.name(pixels.add_network(trunk, layers), MASK_NAME, (1, len(NAMES), *grid))
    sharp = trunk.add("Exp", trunk.add("Mul", _below_best(trunk, planes), np.array(_SHARPNESS)))
    chances = trunk.add("Div", sharp, trunk.add("ReduceSum", sharp, np.array([1], np.int64)))
    heat = trunk.add("Gather", chances, np.array([DEFECT], np.int64), axis=1)
    areas = trunk.add("Flatten", trunk.add("GlobalAveragePool", chances))
    item = trunk.add("Gemm", areas, np.arange(len(NAMES)).clip(max=1.0)[:, None], np.array([1e-3]))
    share = trunk.add("Div", trunk.add("Flatten", trunk.add("GlobalAveragePool", heat)), item)
    odds = trunk.add("Div", trunk.add("Add", share, np.array(_LEAST_SHARE)), np.array(_EVEN_SHARE))
    logits = trunk.add("Mul", trunk.add("Log", odds), np.array([[0, _GAIN]]))
    trunk.output(trunk.name(logits, OUTPUT_NAME, (1, 2)), MASK_NAME)
    trunk.output(trunk.name(heat, HEAT_NAME, (1, 1, *grid)))
    return trunk


def _below_best(trunk: Trunk, planes: str) -> str:
    return trunk.add("Sub", planes, trunk.add("ReduceMax", planes, axes=[1]))


def _score(session: Session, picture: Bgr, mask: Mask, seed: int) -> tuple[Any, ...]:
    """By showing: logits, those away from the true defects, and means. Then the `overlaps`."""
    logits, clean_logits, means, planes = [], [], [], []
    for index in range(_HELD_OUT_SHOWINGS):
        square, truth = showing_with_mask(picture, mask, SIDE_PX, index, seed)
        names = [OUTPUT_NAME, HEAT_NAME, MEANS_NAME, MASK_NAME]
        found, heat, its_means, its_planes = (
            out[0] for out in session.run_all(square[None], names)
        )
        away = 1 - (heat[0] * _near(truth == DEFECT)[::2, ::2]).sum() / (heat.sum() + 1e-9)
        share = _EVEN_SHARE * np.exp(found[1] / _GAIN) - _LEAST_SHARE
        clean_logits.append(
            [0, _GAIN * np.log((max(share * away, 0) + _LEAST_SHARE) / _EVEN_SHARE)]
        )
        logits.append(found)
        means.append(its_means)
        planes.append(its_planes)
    return logits, clean_logits, means, overlaps(enlarge_labels(planes[0], mask.shape), mask)


def _places(
    pixels: Pixels, paths: list[Path], data: MaskedData, progress: Progress
) -> tuple[NDArray[np.float16], Mask, NDArray[np.intp]]:
    """Rows of places; the label of each; and its picture's number."""
    chosen = np.random.default_rng(0).permutation(len(paths))[:_SHOWINGS]
    repeats = _SHOWINGS // len(chosen)

    def read(seed: int) -> tuple[NDArray[np.float16], Mask]:
        picture, mask = data.read(paths[chosen[seed]])
        random, rows, labels = np.random.default_rng(seed), [], []
        for repeat in range(repeats):
            index = (seed * repeats + repeat) % MAX_SHOWINGS
            square, truth = showing_with_mask(picture, mask, SIDE_PX, index, random.integers(2**31))
            # Half of the places lie where the work is: at defects, stem ends and the outline.
            marked, outline = _near(truth > ITEM), _near(truth > 0) & _near(truth == 0)
            odds = np.full(pixels.grid_px**2, 2 / pixels.grid_px**2)
            for region, weight in ((marked, 1.5), (outline, 0.5)):
                odds += weight * region[::2, ::2].ravel() / max(region[::2, ::2].sum(), _PLACES)
            places = random.choice(len(odds), _PLACES, p=odds / odds.sum())
            rows.append(pixels.read(square, places).astype(np.float16))  # To halve the memory.
            down, across = np.divmod(places, pixels.grid_px)
            within = random.integers(2, size=(2, _PLACES))
            labels.append(truth[2 * down + within[0], 2 * across + within[1]])
        return np.vstack(rows), np.concatenate(labels)

    read_all = map_pictures(read, range(len(chosen)), "Reading pictures", progress)
    rows, labels = zip(*read_all, strict=True)
    return np.vstack(rows), np.concatenate(labels), chosen.repeat(repeats * _PLACES)


def _near(region: NDArray[Any]) -> NDArray[np.bool_]:
    return cv2.dilate(region.view(np.uint8), np.ones((_NEAR_PX,) * 2, np.uint8)) > 0
