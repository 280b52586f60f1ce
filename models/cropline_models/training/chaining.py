"""Putting a recogniser and a model for each produce into one file."""

import base64
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import onnx

from cropline_models.calibration import FOREIGN_LOG_ODDS, Rule, to_log_odds, to_score
from cropline_models.chain import MEMBER_KEY, RECOGNISER_KEY, class_name
from cropline_models.dataset import match_class, read_dataset
from cropline_models.errors import InputError
from cropline_models.files import check_writable
from cropline_models.info import METADATA_KEY, HeldOut, ModelInfo
from cropline_models.loading import load
from cropline_models.model import Model
from cropline_models.progress import Progress, quiet
from cropline_models.training.backbone import Weights
from cropline_models.training.recipe import train
from cropline_models.training.saving import save_model


def write_chain(
    recogniser: Path,
    model_by_produce: Mapping[str, Path],
    output: Path,
    *,
    backbone: Callable[[], Weights],
    views: int | None = None,
    k: int = 1,
    max_good_lost: float | None = None,
    max_bad_passed: float | None = None,
    progress: Progress = quiet,
) -> ModelInfo:
    """`recogniser` is a model whose classes are kinds of produce, or pictures to train one on."""
    check_writable(output, ".onnx")
    if output.resolve() in {path.resolve() for path in (recogniser, *model_by_produce.values())}:
        raise InputError(f"{output} is one of the chain's own models. Give -o another name.")
    models = {name: _load_plain(path) for name, path in model_by_produce.items()}
    views = views or max(model.info.rule.views for model in models.values())
    rule = Rule(views, k, max_good_lost, max_bad_passed)
    if recogniser.is_dir():
        kinds = list(dict.fromkeys(item.label for item in read_dataset(recogniser)))
    else:
        kinds = list(_load_plain(recogniser).info.classes)
    produce = {name: _match(name, kinds, recogniser) for name in models}
    members = {produce[name]: model for name, model in models.items()}
    if len(kinds) < 2 or len(members) < len(models):
        raise InputError(
            f"a chain needs two or more kinds of produce, and one model at most for each. "
            f"{recogniser} has: {', '.join(kinds)}."
        )
    shifts = {
        name: to_log_odds(
            model.threshold(views, k=k, max_good_lost=max_good_lost, max_bad_passed=max_bad_passed)
        )
        for name, model in members.items()
    }
    with tempfile.TemporaryDirectory() as scratch:
        if recogniser.is_dir():
            data, recogniser = recogniser, Path(scratch, "recogniser.onnx")
            train(data, recogniser, backbone=backbone, good=kinds[:1], progress=progress)
        first, graph = load(recogniser).info, onnx.load(recogniser)
    info = _describe(first, members, shifts, rule)
    metadata = {METADATA_KEY: info.model_dump_json(), RECOGNISER_KEY: first.model_dump_json()}
    for name, path in model_by_produce.items():
        metadata[MEMBER_KEY + produce[name]] = base64.b64encode(path.read_bytes()).decode()
    onnx.helper.set_model_props(graph, metadata)
    return save_model(output, graph, info)


def _load_plain(path: Path) -> Model:
    model = load(path)
    if model.info.method == "chain":
        raise InputError(f"{path} is a chain itself. Name the models that it was made of.")
    return model


def _match(name: str, kinds: list[str], recogniser: Path) -> str:
    if (kind := match_class(name, kinds)) is None:
        raise InputError(f"{recogniser} knows no {name}. Choose from: {', '.join(kinds)}.")
    return kind


def _describe(
    first: ModelInfo, members: Mapping[str, Model], shifts: dict[str, float], rule: Rule
) -> ModelInfo:
    """The recogniser's description, with the members' classes and held-out scores."""
    infos = {name: model.info for name, model in members.items()}

    def names(key: str) -> tuple[str, ...]:
        return tuple(
            class_name(n, each) for n, info in infos.items() for each in getattr(info, key)
        )

    def pooled(side: str) -> list[list[list[float]]]:
        tables = (
            (np.array(item), shifts[name])
            for name, info in infos.items()
            for item in getattr(info.held_out, side)
        )
        return [np.where(t < FOREIGN_LOG_ODDS, t - s, t).round(3).tolist() for t, s in tables]

    # One member that has seen no bad item leaves the whole chain's rate unknown.
    bad = pooled("bad") if all(info.held_out.bad for info in infos.values()) else []
    unmatched = ", ".join(name for name in first.classes if name not in members)
    changes = {
        "method": "chain",
        "classes": names("classes"),
        "good": names("good"),
        "demo": first.demo or any(info.demo for info in infos.values()),
        "rule": rule,
        "held_out": HeldOut(good=pooled("good"), bad=bad),
        "validation": first.validation.model_copy(update={"threshold": float(to_score(0))}),
        "shifts": shifts,
        "notes": (f"These have no model, and will be uninspected: {unmatched}.",) * bool(unmatched),
    }
    return first.model_copy(update=changes)
