"""From any graph and its held-out scores to a calibrated model file and its report."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from cropline_models.calibration import FOREIGN_LOG_ODDS, Calibration
from cropline_models.dataset import as_text
from cropline_models.files import write_atomically
from cropline_models.info import (
    METADATA_KEY,
    OUTPUT_NAME,
    Crop,
    HeldOut,
    Method,
    ModelInfo,
    Validation,
    self_test_picture,
)
from cropline_models.metrics import auroc
from cropline_models.model import graph_input
from cropline_models.runtime import Session
from cropline_models.training.plan import Plan
from cropline_models.training.report import render_report
from cropline_models.training.ridge import Floats
from cropline_models.training.saving import report_path, save_model
from cropline_models.training.trunk import Trunk


class Fitted(NamedTuple):
    """What a training method gives. The plan is that of the items which were held out."""

    plan: Plan
    trunk: Trunk
    held_out_logits: Floats
    foreign: NDArray[np.bool_] | None = None
    masks: dict[str, float] | None = None


def write_model(
    output: Path,
    plan: Plan,
    graph: onnx.ModelProto,
    held_out_logits: Floats,
    *,
    method: Method,
    backbone: str,
    crop: Crop,
    extractor: dict[str, Any] | None = None,
    foreign: NDArray[np.bool_] | None = None,
    masks: dict[str, float] | None = None,
    demo: bool = False,
) -> ModelInfo:
    """`held_out_logits` are the plan's pictures by showings by classes.

    `foreign` marks the strays of a `Familiar`, if the graph has one.
    """
    if foreign is None:
        foreign = np.zeros(len(held_out_logits), bool)
    test_input = graph_input(crop, extractor)(self_test_picture(crop.side_px))
    held_out, validation = _validate(plan, held_out_logits, foreign)
    info = ModelInfo(
        method=method,
        classes=plan.classes,
        good=plan.good,
        good_folders=plan.good_folders,
        demo=demo,
        backbone=backbone,
        crop=crop,
        extractor=extractor,
        rule=plan.rule,
        held_out=held_out,
        validation=validation.model_copy(update={"masks": masks}),
        notes=(*plan.notes, *_name_strays(plan, foreign)),
        self_test_logits=Session(graph.SerializeToString())
        .run(test_input, OUTPUT_NAME)[0]
        .tolist(),
    )
    report = render_report(output.name, info, plan, held_out_logits[:, 0])
    onnx.helper.set_model_props(graph, {METADATA_KEY: info.model_dump_json()})
    saved = save_model(output, graph, info)
    write_atomically(report_path(output), report.encode())
    return saved


def _validate(plan: Plan, logits: Floats, foreign: NDArray[np.bool_]) -> tuple[HeldOut, Validation]:
    tables = [table.T.round(3) for table in plan.by_item(plan.log_odds(logits))]
    good_scores, bad_scores = plan.good_and_bad([np.sort(t[0])[-plan.rule.k :][0] for t in tables])
    good, bad = plan.good_and_bad(tables)
    # A good item with a foreign view is lost at any threshold. Bad items get no such credit.
    for table, views in zip(good, plan.good_and_bad(plan.by_item(foreign))[0], strict=True):
        table[:, views] = FOREIGN_LOG_ODDS
    held_out = HeldOut(good=[t.tolist() for t in good], bad=[t.tolist() for t in bad])
    return held_out, Validation(
        items=len({item.views for item in plan.items}),  # A stand-in is no further item.
        pictures=len(set(plan.paths)),
        groups=len(set(plan.groups)),
        view_accuracy=float(np.mean(logits[:, 0].argmax(axis=1) == plan.by_picture(plan.labels))),
        auroc=auroc(good_scores, bad_scores) if bad else None,
        **asdict(Calibration(held_out.good, held_out.bad).choose(plan.rule)),
    )


def _name_strays(plan: Plan, foreign: NDArray[np.bool_]) -> list[str]:
    strays = np.flatnonzero(foreign & (plan.by_picture(plan.is_bad) == 0))
    return [
        f"Good pictures that are nothing like the rest, and count as lost: {len(strays)}, such as "
        f"{as_text(plan.paths[first])}."
        for first in strays[:1]
    ]
