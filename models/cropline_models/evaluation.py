"""Scoring a model on a labelled folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from cropline_models.dataset import (
    GOOD_NAMES,
    Item,
    find_parts,
    match_class,
    read_class,
    read_dataset,
)
from cropline_models.errors import InputError
from cropline_models.fusion import Decision
from cropline_models.info import ModelInfo
from cropline_models.inspection import Inspector
from cropline_models.masked_data import MaskedData, has_masks, read_masked
from cropline_models.masks import mask_scores, overlaps
from cropline_models.metrics import auroc
from cropline_models.model import Model
from cropline_models.pictures import list_folders, list_photographs, map_pictures
from cropline_models.progress import Progress, quiet


@dataclass(frozen=True)
class Evaluation:
    """Rates are fractions of whole items, and `None` where the folder has no item to show them."""

    items: int
    good_items: int
    bad_items: int
    pictures: int
    view_accuracy: float
    good_lost: float | None
    bad_passed: float | None
    auroc: float | None
    foreign: int
    """Items left uninspected as nothing like the training pictures."""
    confusion: dict[str, dict[str, int]]
    """Pictures, by their true class and then by their likeliest."""
    masks: dict[str, float] | None


def evaluate(
    inspector: Inspector, data: Path, progress: Progress = quiet, good: Sequence[str] = ()
) -> Evaluation:
    """`good` names the good folders, or the item's COCO category, for a model of two classes."""
    info = inspector.model.info
    masked = None
    if info.method == "masks" and has_masks(data):
        masked, good = read_masked(data, "test", good, progress), ()
    items = masked.items if masked else _read_items(info, data, good)
    class_by_label = _match_classes(info, items, data, good)

    confusion = {name: dict.fromkeys(info.classes, 0) for name in info.classes}
    goods: list[Decision] = []
    bads: list[Decision] = []
    inspections = inspector.inspect([item.views for item in items], progress)
    for item, inspection in zip(items, inspections, strict=True):
        if inspection.problems:  # Figures for part of a folder would pass for the whole.
            raise InputError(inspection.problems[0])
        truth = class_by_label[item.label]
        (goods if truth in info.good else bads).append(inspection.decision)
        for view in filter(None, inspection.views):
            confusion[truth][view.label] = confusion[truth].get(view.label, 0) + 1

    pictures = sum(len(item.views) for item in items)
    return Evaluation(
        items=len(items),
        good_items=len(goods),
        bad_items=len(bads),
        pictures=pictures,
        view_accuracy=sum(confusion[name][name] for name in info.classes) / pictures,
        good_lost=fmean(d.verdict != "pass" for d in goods) if goods else None,
        bad_passed=fmean(d.verdict == "pass" for d in bads) if bads else None,
        auroc=auroc(_scores(goods), _scores(bads)) if goods and bads else None,
        foreign=sum(decision.verdict == "uninspected" for decision in goods + bads),
        confusion=confusion,
        masks=_score_masks(inspector.model, masked, progress) if masked else None,
    )


def _read_items(info: ModelInfo, data: Path, good: Sequence[str]) -> list[Item]:
    """One class's folder will do, as when all that there is to test are good items."""
    known = [*info.classes, *info.good_folders, *good]
    label = match_class(data.absolute().name, known)
    folders = [path for part in find_parts(data, "test") for path in list_folders(part)]
    of_classes = any(match_class(path.name, known) for path in folders)
    if label and not of_classes and (items := read_class(data, label, "test")):
        return items
    if list_photographs(data) and not folders:
        raise InputError(
            f"{data} has no class folders, and is not named after a class: "
            f"{', '.join(info.classes)}. For pictures of no known class, use `cropline inspect`."
        )
    return read_dataset(data, "test")


def _match_classes(
    info: ModelInfo, items: Sequence[Item], data: Path, good: Sequence[str]
) -> dict[str, str]:
    labels = list(dict.fromkeys(item.label for item in items))
    if unknown := [name for name in good if match_class(name, labels) is None]:
        raise InputError(f"--good {unknown[0]}: {data} has only {', '.join(labels)}.")
    if info.method in ("good-only", "masks"):  # These know no defect by name.
        names = [*good] or [*info.good, *info.good_folders, *GOOD_NAMES]
        return {name: info.classes[match_class(name, names) is None] for name in labels}
    if good:
        raise InputError(f"--good is not for this model, whose good is {', '.join(info.good)}.")
    class_by_label = {}
    for label in labels:
        if (known := match_class(label, info.classes)) is None:
            raise InputError(
                f"{data / label} is not one of the model's classes. Remove the folder, or rename "
                f"it to one of: {', '.join(info.classes)}."
            )
        class_by_label[label] = known
    return class_by_label


def _score_masks(model: Model, data: MaskedData, progress: Progress) -> dict[str, float]:
    def compare(path: Path) -> list[float]:
        picture, truth = data.read(path)
        return overlaps(model.segment(picture), truth)

    return mask_scores(list(map_pictures(compare, list(data.drawers), "Scoring masks", progress)))


def _scores(decisions: list[Decision]) -> list[float]:
    """A foreign item is diverted at any threshold, so it ranks worst."""
    return [1.0 if decision.score is None else decision.score for decision in decisions]
