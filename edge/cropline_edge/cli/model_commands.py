"""The subcommands that make and use models: train, evaluate and inspect."""

import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cropline_edge.cli.model_options import (
    Backbone,
    CondemningViews,
    DataFolder,
    Good,
    GroupBy,
    MaxBadPassed,
    MaxGoodLost,
    ModelFile,
    OutputModel,
    Views,
)
from cropline_edge.cli.output import (
    JsonFlag,
    print_json,
    print_rows,
    print_trained,
    progress_bars,
    shown,
    with_views,
)
from cropline_models.errors import InputError

if TYPE_CHECKING:
    from cropline_models.training.recipe import Trained

app = typer.Typer()


@app.command()
def train(
    data: DataFolder,
    output: OutputModel,
    deep: Annotated[
        bool, typer.Option("--deep", help="Fine-tune a larger network. Minutes, and needs torch.")
    ] = False,
    good_only: Annotated[
        bool,
        typer.Option("--good-only", help="Learn from good items alone, and reject the unusual."),
    ] = False,
    masks: Annotated[
        bool,
        typer.Option(
            "--masks", help="Learn pixels from DATA/images, and DATA/masks or a COCO file."
        ),
    ] = False,
    good: Good = None,
    group_by: GroupBy = None,
    views: Views = None,
    k: CondemningViews = None,
    max_good_lost: MaxGoodLost = None,
    max_bad_passed: MaxBadPassed = None,
    backbone: Backbone = None,
    teacher: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="For --deep: a folder with DINOv2's model.safetensors, or `none`."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a model, calibrate it for whole items, and write a report beside it."""
    from cropline_models import training
    from cropline_models.training.backbone import choose_weights

    flags: dict[Trained, bool] = {"deep": deep, "good-only": good_only, "masks": masks}
    method, *others = [name for name, given in flags.items() if given] or ["quick"]
    if others:
        raise InputError(f"--{method} and --{others[0]} are different methods. Give one.")
    with progress_bars() as progress:
        info = training.train(
            data,
            output,
            method=method,
            teacher=teacher,
            backbone=partial(choose_weights, backbone, progress, large=deep or masks),
            good=good or (),
            group_by=group_by,
            views=views,
            k=1 if k is None else k,
            max_good_lost=max_good_lost,
            max_bad_passed=max_bad_passed,
            progress=progress,
        )
    print_trained(info, output, as_json)


@app.command()
def evaluate(
    model: ModelFile,
    data: DataFolder,
    good: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLASS",
            help="For a good-only or masks model: a good folder, or the item's COCO category.",
        ),
    ] = None,
    k: CondemningViews = None,
    max_good_lost: MaxGoodLost = None,
    max_bad_passed: MaxBadPassed = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a model on labelled pictures that it was not trained on."""
    from cropline_models import evaluation, load
    from cropline_models.inspection import Inspector
    from cropline_models.masks import describe_masks

    inspector = Inspector(load(model), k, max_good_lost, max_bad_passed)
    with progress_bars() as progress:
        result = evaluation.evaluate(inspector, data, progress, good or ())
    if as_json:
        print_json(asdict(result))
        return
    print_rows(
        {
            "Items": f"{result.items}, in {result.pictures} pictures",
            "View accuracy": f"{result.view_accuracy:.1%}",
            "Good lost": _share(result.good_lost, result.good_items),
            "Bad passed": _share(result.bad_passed, result.bad_items),
            "Item AUROC": "needs good and bad" if result.auroc is None else f"{result.auroc:.3f}",
            "Foreign": f"{result.foreign} items",
        }
        | describe_masks(result.masks)
    )


@app.command()
def inspect(
    model: ModelFile,
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="A picture, or a folder of one item's views."),
    ],
    annotate: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each picture with its defects drawn.")
    ] = None,
    k: CondemningViews = None,
    max_good_lost: MaxGoodLost = None,
    max_bad_passed: MaxBadPassed = None,
    as_json: JsonFlag = False,
) -> None:
    """Give each item a verdict: pass, reject or uninspected."""
    from cropline_models import load
    from cropline_models.annotated_files import annotator
    from cropline_models.inspection import Inspector, find_views

    inspector = Inspector(load(model), k, max_good_lost, max_bad_passed)
    items = [(path, find_views(path)) for path in paths]
    draw = annotator(inspector.model, items, annotate) if annotate else lambda _: None
    inspections = inspector.inspect([views for _, views in items], after_view=draw)
    for (path, views), inspection in zip(items, inspections, strict=True):
        for problem in inspection.problems:
            print(f"cropline: {problem}", file=sys.stderr)
        decision, item = inspection.decision, shown(path)
        if as_json:
            details = {"views": len(views), "threshold": inspection.threshold}
            print_json({"item": item} | asdict(decision) | details | {"reason": inspection.reason})
        else:
            width = max(map(len, inspector.model.info.classes))
            score = "-" if decision.score is None else f"{decision.score:.3f}"
            label = decision.label or inspection.reason
            item = with_views(item, len(views))
            print(f"{decision.verdict:11}  {label:{width}}  {score:5}  {item}")


def _share(rate: float | None, count: int) -> str:
    return "no such items" if rate is None else f"{rate:.1%} ({round(rate * count)} of {count})"
