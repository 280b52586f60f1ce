"""From another tool's classifier and labelled pictures to a checked, calibrated model file."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import onnx

from cropline_models.calibration import MAX_LOG_ODDS
from cropline_models.dataset import (
    Item,
    as_text,
    choose_good,
    match_class,
    read_dataset,
    read_test_part,
)
from cropline_models.errors import InputError
from cropline_models.importing.advice import advise, as_command
from cropline_models.importing.class_names import choose_names
from cropline_models.importing.familiarity import learn_familiar
from cropline_models.importing.outcome import Imported
from cropline_models.importing.probing import find_answer
from cropline_models.importing.settings import Options, Settings, choose_settings
from cropline_models.importing.source import read_source
from cropline_models.importing.trials import Trials, alternatives
from cropline_models.importing.wrapping import wrap
from cropline_models.info import OUTPUT_NAME, Crop, self_test_picture
from cropline_models.model import graph_input
from cropline_models.pictures import map_pictures, read_picture
from cropline_models.progress import Progress, quiet
from cropline_models.runtime import Session
from cropline_models.training.finish import write_model
from cropline_models.training.plan import Asked, Plan, make_plan
from cropline_models.training.ridge import Floats
from cropline_models.training.saving import check_output

_CHECKED_PICTURES = 200
_PROBED_PICTURES = 6
_NO_FEATURES = "The model has no layer of features to know a stone or a hand by, and may pass them."
_COLLECT = "To set the threshold, collect 20 or more good items and as many bad ones."


def import_model(
    model: Path,
    data: Path,
    output: Path,
    options: Options,
    asked: Asked,
    *,
    force: bool = False,
    progress: Progress = quiet,
) -> Imported:
    """Write a model to `output` and a report beside it."""
    source = read_source(model)
    if output.exists() and output.samefile(model):
        raise InputError(f"{output} is the model to import. Give the new one another name with -o.")
    settings, notes = choose_settings(source, options)
    items = read_dataset(data, "calibrate")
    if len(folders := list({item.label for item in items})) == 1:
        raise InputError(f"{data} has only the class {folders[0]}. {_COLLECT}")
    names, origin = choose_names(source, options.classes, folders)
    spread = items[:: max(len(items) // _PROBED_PICTURES, 1)]
    probed = [read_picture(item.views[0], settings.side_px) for item in spread]
    answer = find_answer(source, settings, probed, names, origin)
    plan = _plan(_relabel(items, names, origin), names, asked, progress)
    check_output(output)
    if items == read_test_part(data):
        notes.append(f"The threshold is set on the part of {as_text(data)} that evaluate scores.")

    paths, labels = zip(*_sample(plan), strict=True)
    session = _tested(wrap(source, settings, answer), settings, model)
    trials = Trials(source, answer, plan.classes, paths, np.array(labels))
    chosen, others = trials.run(settings, alternatives(source, settings, probed), progress)
    if advice := advise(chosen, others, len(set(labels))):
        if advice.refuse and not force:
            raise InputError(
                f"{model} was not imported. {advice.text} The settings were "
                f"{as_command(settings.as_options())}, with the classes from {origin}."
            )
        notes.insert(0, advice.text)

    crop = Crop(rule=settings.crop, side_px=settings.side_px)
    logits = _calibration_logits(session, crop, plan, progress)
    if not np.isfinite(logits).all():
        path = plan.paths[np.isfinite(logits).all(axis=(1, 2)).argmin()]
        raise InputError(f"{model} gives no number for {path}. Export it again in float32.")
    # Scores stop at MAX_LOG_ODDS, and a threshold can't part those that have reached it.
    gain = min(1.0, MAX_LOG_ODDS / max(float(np.ptp(logits, axis=2).max()), 1.0))
    graph = wrap(source, settings, answer, gain)
    if (foreign := learn_familiar(graph, source, crop, plan, progress)) is None:
        notes.append(_NO_FEATURES)
    info = write_model(
        output,
        plan,
        graph,
        gain * logits,
        method="imported",
        backbone=f"{source.exporter}: {as_text(model.name)}",
        crop=crop,
        foreign=foreign,
    )
    return Imported(info, chosen, others, notes)


def _relabel(items: Sequence[Item], names: Sequence[str], origin: str) -> list[Item]:
    known = {label: match_class(label, names) for label in dict.fromkeys(i.label for i in items)}
    if unknown := [label for label, name in known.items() if name is None]:
        listed = ", ".join(names[:20]) + ", ..." * (len(names) > 20)
        raise InputError(
            f"the folder {unknown[0]} is not among the classes in {origin}: {listed}. Rename the "
            "folder, or name the classes in the model's order with --classes."
        )
    return [replace(item, label=known[item.label] or item.label) for item in items]


def _plan(items: Sequence[Item], names: Sequence[str], asked: Asked, progress: Progress) -> Plan:
    """The model may know classes that have no pictures here."""
    present = {item.label for item in items}
    good = choose_good(names, asked.good)
    if present <= set(good) or present.isdisjoint(good):
        raise InputError(f"the classes with pictures are all good, or all bad. {_COLLECT}")
    plan = make_plan(items, asked._replace(good=tuple(present.intersection(good))), progress)
    return replace(plan, classes=tuple(names), good=good)


def _sample(plan: Plan) -> list[tuple[Path, int]]:
    """Pictures and their labels, class by class in turn."""
    by_class: dict[int, list[tuple[Path, int]]] = {}
    for path, label in zip(plan.paths, plan.by_picture(plan.labels).tolist(), strict=True):
        by_class.setdefault(label, []).append((path, label))
    for pictures in by_class.values():
        random.Random(0).shuffle(pictures)
    in_turn = (each for turn in zip_longest(*by_class.values()) for each in turn if each)
    return list(islice(in_turn, max(_CHECKED_PICTURES, 5 * len(by_class))))


def _tested(graph: onnx.ModelProto, settings: Settings, model: Path) -> Session:
    """Refuse what would fail its self-test at every load, before it replaces a working model."""
    session = Session(graph.SerializeToString())
    picture = self_test_picture(settings.side_px)[None]
    first, second = (session.run(picture, OUTPUT_NAME) for _ in range(2))
    if not (np.isfinite(first).all() and np.array_equal(first, second)):
        raise InputError(
            f"{model} fails its self-test: it does not give the same numbers twice for one "
            "picture. Export it again in float32 and in evaluation mode, without dropout."
        )
    return session


def _calibration_logits(session: Session, crop: Crop, plan: Plan, progress: Progress) -> Floats:
    """Pictures by one showing by classes. Turned or softened copies would set the threshold
    badly for a model that was not trained on such."""
    square = graph_input(crop, None)

    def score(path: Path) -> Floats:
        return session.run(square(read_picture(path, 2 * crop.side_px)), OUTPUT_NAME)

    return np.array(list(map_pictures(score, plan.paths, "Calibrating", progress)))
