"""Scoring a model on a labelled folder."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from cropline_models.dataset import match_class, read_dataset
from cropline_models.errors import InputError
from cropline_models.fusion import Decision
from cropline_models.inspection import Inspector
from cropline_models.metrics import auroc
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
    confusion: dict[str, dict[str, int]]
    """Pictures, by their true class and then by their likeliest."""


def evaluate(inspector: Inspector, data: Path, progress: Progress = quiet) -> Evaluation:
    info = inspector.model.info
    items = read_dataset(data, "test")
    class_by_label = {}
    for label in dict.fromkeys(item.label for item in items):
        if (known := match_class(label, info.classes)) is None:
            raise InputError(
                f"{data / label} is not one of the model's classes. Remove the folder, or rename "
                f"it to one of: {', '.join(info.classes)}."
            )
        class_by_label[label] = known

    confusion = {name: dict.fromkeys(info.classes, 0) for name in info.classes}
    good: list[Decision] = []
    bad: list[Decision] = []
    for done, item in enumerate(items, 1):
        inspection = inspector.inspect(item.views)
        if inspection.problems:  # Figures for part of a folder would pass for the whole.
            raise InputError(inspection.problems[0])
        truth = class_by_label[item.label]
        (good if truth in info.good else bad).append(inspection.decision)
        for view in filter(None, inspection.views):
            confusion[truth][view.label] += 1
        progress("Scoring items", done, len(items))

    pictures = sum(len(item.views) for item in items)
    return Evaluation(
        items=len(items),
        good_items=len(good),
        bad_items=len(bad),
        pictures=pictures,
        view_accuracy=sum(confusion[name][name] for name in info.classes) / pictures,
        good_lost=fmean(d.verdict != "pass" for d in good) if good else None,
        bad_passed=fmean(d.verdict == "pass" for d in bad) if bad else None,
        auroc=auroc(_scores(good), _scores(bad)) if good and bad else None,
        confusion=confusion,
    )


def _scores(decisions: list[Decision]) -> list[float]:
    return [decision.score for decision in decisions if decision.score is not None]
