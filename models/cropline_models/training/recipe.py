"""From a folder of pictures to a calibrated model and its report, by any of the methods."""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path

from cropline_models.dataset import Item
from cropline_models.info import Crop, ModelInfo
from cropline_models.progress import Progress, quiet
from cropline_models.training.backbone import Weights
from cropline_models.training.features import Extract, extract_features
from cropline_models.training.finish import write_model
from cropline_models.training.plan import make_plan
from cropline_models.training.quick import fit_quick
from cropline_models.training.saving import check_output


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
    check_output(output := Path(output))
    plan = make_plan(
        Path(data) if isinstance(data, str | PathLike) else data,
        good=good,
        group_by=group_by,
        views=views,
        k=k,
        max_good_lost=max_good_lost,
        max_bad_passed=max_bad_passed,
        progress=progress,
    )
    weights = backbone() if callable(backbone) else backbone
    fitted = fit_quick(plan, weights, progress, extract)
    return write_model(
        output,
        fitted.plan,
        fitted.trunk.output(),
        fitted.held_out_logits,
        foreign=fitted.foreign,
        method="quick",
        backbone=weights.source,
        crop=Crop(side_px=fitted.trunk.side_px),
        demo=demo,
    )
