"""From any graph and its held-out scores to a calibrated model file and its report."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from cropline_models.calibration import Calibration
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
from cropline_models.training.saving import report_path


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
    demo: bool = False,
) -> ModelInfo:
    """`held_out_logits` are the plan's pictures by showings by classes."""
    test_input = graph_input(crop, extractor)(self_test_picture(crop.side_px))
    held_out, validation = _validate(plan, held_out_logits)
    info = ModelInfo(
        method=method,
        classes=plan.classes,
        good=plan.good,
        demo=demo,
        backbone=backbone,
        crop=crop,
        extractor=extractor,
        rule=plan.rule,
        held_out=held_out,
        validation=validation,
        self_test_logits=Session(graph.SerializeToString())
        .run(test_input, OUTPUT_NAME)[0]
        .tolist(),
    )
    report = render_report(output.name, info, plan, held_out_logits[:, 0])
    onnx.helper.set_model_props(graph, {METADATA_KEY: info.model_dump_json()})
    write_atomically(output, graph.SerializeToString())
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
