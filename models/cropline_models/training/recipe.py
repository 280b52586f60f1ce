"""The quick recipe, from a folder of pictures to a calibrated model and its report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path

import numpy as np

from cropline_models.calibration import Calibration
from cropline_models.dataset import Item
from cropline_models.files import write_atomically
from cropline_models.info import (
    METADATA_KEY,
    OUTPUT_NAME,
    Crop,
    HeldOut,
    ModelInfo,
    Validation,
    self_test_picture,
)
from cropline_models.metrics import auroc
from cropline_models.progress import Progress, quiet
from cropline_models.runtime import Session
from cropline_models.training.backbone import Weights
from cropline_models.training.features import Extract, extract_features
from cropline_models.training.graph import Graph
from cropline_models.training.head import fit_head
from cropline_models.training.plan import Plan, make_plan
from cropline_models.training.report import render_report
from cropline_models.training.ridge import Floats
from cropline_models.training.saving import check_output, report_path

SIDE_PX = 192


def train(
    data: str | PathLike[str] | Sequence[Item],
    output: str | PathLike[str],
    *,
    backbone: Weights | Callable[[], Weights],
    good: Iterable[str] = (),
    group_by: str | None = None,
    views: int | None = None,
    k: int = 1,
    max_good_lost: float | None = None,
    max_bad_passed: float | None = None,
    demo: bool = False,
    progress: Progress = quiet,
    extract: Extract = extract_features,
) -> ModelInfo:
    """Write a model to `output` and a report beside it.

    A function given as `backbone` is called only once the other arguments have been checked.
    `data` is a folder, or its items. `extract` may spread the pictures over other machines.
    """
    output = Path(output)
    plan = make_plan(
        Path(data) if isinstance(data, str | PathLike) else data,
        good=good,
        group_by=group_by,
        views=views,
        k=k,
        max_good_lost=max_good_lost,
        max_bad_passed=max_bad_passed,
    )
    check_output(output)
    weights = backbone() if callable(backbone) else backbone
    graph = Graph(weights, SIDE_PX)
    head = fit_head(extract(plan.paths, graph, progress), plan, progress)
    graph.add_head(head.mean, head.kernel, head.bias)

    self_test = Session(graph.to_bytes(OUTPUT_NAME)).run(
        self_test_picture(SIDE_PX)[None], OUTPUT_NAME
    )
    held_out, validation = _validate(plan, head.held_out_logits)
    info = ModelInfo(
        classes=plan.classes,
        good=plan.good,
        demo=demo,
        backbone=weights.source,
        crop=Crop(side_px=SIDE_PX),
        rule=plan.rule,
        held_out=held_out,
        validation=validation,
        self_test_logits=self_test[0].tolist(),
    )
    report = render_report(output.name, info, plan, head.held_out_logits[:, 0])
    metadata = {METADATA_KEY: info.model_dump_json()}
    write_atomically(output, graph.to_bytes(OUTPUT_NAME, metadata=metadata))
    write_atomically(report_path(output), report.encode())
    return info


def _validate(plan: Plan, logits: Floats) -> tuple[HeldOut, Validation]:
    """Sum up held-out logits, which are pictures by showings by classes."""
    tables = [table.T.round(3).tolist() for table in plan.by_item(plan.log_odds(logits))]
    good, bad = plan.good_and_bad(tables)
    good_scores, bad_scores = (
        [min(sorted(table[0])[-plan.rule.k :]) for table in side] for side in (good, bad)
    )
    return HeldOut(good=good, bad=bad), Validation(
        items=len(plan.items),
        pictures=len(logits),
        groups=len(set(plan.groups)),
        view_accuracy=float(np.mean(logits[:, 0].argmax(axis=1) == plan.by_picture(plan.labels))),
        auroc=auroc(good_scores, bad_scores),
        **asdict(Calibration(good, bad).choose(plan.rule)),
    )
