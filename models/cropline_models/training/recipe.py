"""The quick recipe, from a folder of pictures to a calibrated model and its report."""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path

import onnx

from cropline_models.dataset import Item
from cropline_models.info import (
    OUTPUT_NAME,
    Crop,
    ModelInfo,
)
from cropline_models.progress import Progress, quiet
from cropline_models.training.backbone import Weights
from cropline_models.training.features import Extract, extract_features
from cropline_models.training.finish import write_model
from cropline_models.training.graph import Graph
from cropline_models.training.head import fit_head
from cropline_models.training.plan import make_plan
from cropline_models.training.saving import check_output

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

    return write_model(
        output,
        plan,
        onnx.load_from_string(graph.to_bytes(OUTPUT_NAME)),
        head.held_out_logits,
        method="quick",
        backbone=weights.source,
        crop=Crop(side_px=SIDE_PX),
        demo=demo,
    )
