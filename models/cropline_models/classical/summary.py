"""A comparison in words and cells, for the terminal and the page."""

import shlex
from collections.abc import Sequence

from cropline_models.classical.comparison import NETWORK, Row
from cropline_models.classical.extraction import Preparation
from cropline_models.classical.metrics import margin
from cropline_models.classical.split import Split
from cropline_models.text_table import aligned

HEADS = (
    *("Features", "Classifier", "Accuracy", "Sensitivity", "Specificity", "Precision"),
    *("F1", "AUC", "ms a picture"),
)


def cells(row: Row) -> list[str]:
    of = row.metrics
    shares = (of.accuracy, of.sensitivity, of.specificity, of.precision)
    return [
        row.features,
        row.classifier,
        *("-" if share is None else f"{share:.1%}" for share in shares),
        *("-" if value is None else f"{value:.3f}" for value in (of.f1, of.auc)),
        f"{row.ms:.1f}",
    ]


def summarise(
    rows: Sequence[Row], split: Split, preparation: Preparation, fit_arguments: Sequence[str]
) -> dict[str, str]:
    """`fit_arguments` are those of `cropline fit` that all rows share."""
    plan, best, tested = split.plan, rows[0], len(split.test_paths)
    classical = next(row for row in rows if row.features != NETWORK)
    noise = margin(best.metrics.accuracy, split.test_groups)  # Views of one fruit err together.
    close = sum(best.metrics.accuracy - row.metrics.accuracy <= noise for row in rows[1:])
    chosen = ["--features", classical.features, "--classifier", classical.classifier]
    names = ", ".join(plan.classes[label] for label in split.positives)
    cleaned = f", after {', '.join(preparation.clean)}" if preparation.clean else ""
    return {
        "Pictures": f"{len(plan.paths)} to train, {tested} to test",
        "Features of": ("the item" if preparation.mask == "item" else "the whole picture")
        + cleaned,
        "Metrics of": names if len(split.positives) == 1 else f"each class, averaged: {names}",
        "Best": f"{label(best)}, {best.metrics.accuracy:.1%} ± {noise:.1%}. "
        f"Other rows within that margin: {close}",
        "Best classical": shlex.join(["cropline", "fit", *fit_arguments, *chosen, "-o", "M.onnx"]),
    }


def label(row: Row) -> str:
    return "the network" if row.features == NETWORK else f"{row.features} with {row.classifier}"


def as_table(rows: Sequence[Row]) -> str:
    return aligned([HEADS, *map(cells, rows)])
