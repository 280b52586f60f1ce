"""From a folder of pictures to a calibrated model and its report, by any of the methods."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal

from cropline_models.dataset import Item
from cropline_models.info import Crop, ModelInfo
from cropline_models.progress import Progress, quiet
from cropline_models.training.backbone import Weights
from cropline_models.training.features import Extract, extract_features
from cropline_models.training.finish import Fitted, write_model
from cropline_models.training.good_only import fit_good_only
from cropline_models.training.other_plans import plan_good_only, plan_masks
from cropline_models.training.plan import Asked, make_plan
from cropline_models.training.quick import fit_quick
from cropline_models.training.saving import check_output
from cropline_models.training.segmenter import fit_masks

Trained = Literal["quick", "deep", "good-only", "masks"]


def train(
    data: str | PathLike[str] | Sequence[Item],
    output: str | PathLike[str],
    *,
    backbone: Weights | Callable[[], Weights],
    method: Trained = "quick",
    teacher: str | None = None,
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
    `data` is a folder or, for the quick and deep methods, its items. `extract` may spread the
    quick method's pictures over other machines.
    """
    check_output(output := Path(output))
    source = Path(data) if isinstance(data, str | PathLike) else data
    asked = Asked(tuple(good), group_by, views, k, max_good_lost, max_bad_passed)
    fit: Callable[[Weights, Progress], Fitted]
    if method == "good-only" and isinstance(source, Path):
        fit = partial(fit_good_only, plan_good_only(source, asked, progress))
    elif method == "masks" and isinstance(source, Path):
        fit = partial(fit_masks, *plan_masks(source, asked, progress))
    elif method == "quick":
        fit = partial(fit_quick, make_plan(source, asked, progress), extract=extract)
    elif method == "deep":
        from cropline_models.training.deep import fit_deep

        fit = partial(fit_deep, make_plan(source, asked, progress), teacher=teacher)
    else:
        raise ValueError(f"there is no method {method!r} for this data")
    weights = backbone() if callable(backbone) else backbone
    fitted = fit(weights, progress)
    return write_model(
        output,
        fitted.plan,
        fitted.trunk.output(),
        fitted.held_out_logits,
        foreign=fitted.foreign,
        masks=fitted.masks,
        method=method,
        backbone=weights.source,
        crop=Crop(side_px=fitted.trunk.side_px),
        demo=demo,
    )
