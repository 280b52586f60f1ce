"""Label pictures: which pixels are item, defect and stem end."""

from collections.abc import Sequence
from os import PathLike
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.errors import InputError
from cropline_models.limits import MAX_PICTURE_BYTES
from cropline_models.reading import read_bytes

Mask: TypeAlias = NDArray[np.uint8]
BACKGROUND, ITEM, DEFECT, STEM_END = range(4)
NAMES = ("background", "item", "defect", "stem end")
_LEAST_PART = 0.25


def read_mask(path: str | PathLike[str]) -> Mask:
    """Read a grey or palette PNG of labels. Its numbers count, not the colours that they show."""
    from cropline_models.decoding.other_formats import load

    encoded = read_bytes(path, MAX_PICTURE_BYTES)
    try:
        planes = np.atleast_3d(np.asarray(load(encoded, upright=False)))
    except InputError as error:
        raise InputError(f"the mask {path} {error}") from None
    labels = planes[..., 0]
    coloured = planes.shape[2] >= 3 and (planes[..., :3] != labels[..., None]).any()
    if coloured or labels.max() > STEM_END:
        raise InputError(
            f"{path} holds {'colours' if coloured else f'the value {labels.max()}'}. Save it as a "
            f"grey or palette PNG with {', '.join(f'{n} {name}' for n, name in enumerate(NAMES))}."
        )
    return labels.astype(np.uint8)


def diseased_share(mask: Mask) -> float:
    return int(np.count_nonzero(mask == DEFECT)) / max(int(np.count_nonzero(mask)), 1)


def overlaps(found: Mask, truth: Mask) -> list[float]:
    """Pixels of the item in both masks and in either, those of defects, and the share's error."""
    pairs = [(found != BACKGROUND, truth != BACKGROUND), (found == DEFECT, truth == DEFECT)]
    counts = [np.count_nonzero(each) for one, other in pairs for each in (one & other, one | other)]
    return [*map(float, counts), abs(diseased_share(found) - diseased_share(truth))]


def mask_scores(by_picture: Sequence[Sequence[float]]) -> dict[str, float]:
    """From each picture's `overlaps`: IoU over all pixels, and the mean error of the share."""
    item_both, item_either, both, either, error = np.mean(by_picture, axis=0).tolist()
    return {
        "item_iou": item_both / item_either if item_either else 1.0,
        "defect_iou": both / either if either else 1.0,
        "diseased_share_error": error,
    }


def enlarge_labels(logits: NDArray[np.float32], shape: tuple[int, ...]) -> Mask:
    """From a small plane of logits for each label, to the likeliest label of each pixel."""
    size, logits = (shape[1], shape[0]), _without_islands(logits)
    labels, best = np.zeros(shape[:2], np.uint8), cv2.resize(logits[0], size)
    for label, small in enumerate(logits[1:], 1):
        plane = cv2.resize(small, size)
        np.putmask(labels, plane > best, label)
        np.maximum(best, plane, out=best)
    return labels


def _without_islands(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """A patch far smaller than the largest is a glint on the background, not another item."""
    inside = (logits[1:].max(axis=0) > logits[0]).view(np.uint8)
    count, parts, stats, _ = cv2.connectedComponentsWithStats(inside)
    if count <= 2:
        return logits
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(count) > 0)
    island = ((areas > 0) & (areas < _LEAST_PART * areas.max()))[parts]
    return np.concatenate([logits[:1], np.where(island, logits[0] - 1, logits[1:])])


def describe_masks(scores: dict[str, float] | None) -> dict[str, str]:
    if scores is None:
        return {}
    return {
        "Mask IoU": f"{scores['item_iou']:.3f} for items, {scores['defect_iou']:.3f} for defects",
        "Diseased share": f"off by {100 * scores['diseased_share_error']:.2f} points on average",
    }
