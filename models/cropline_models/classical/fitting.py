"""From one row of a comparison to a calibrated model file."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cropline_models.classical import appearance
from cropline_models.classical.classifiers import fit
from cropline_models.classical.examples import Examples, examples_of
from cropline_models.classical.extraction import SIDE_PX, Extractor
from cropline_models.classical.graphs import SCORES_NAME, row_graph, score, start
from cropline_models.classical.signature import Signature, learn_signature
from cropline_models.classical.survey import columns, survey
from cropline_models.errors import InputError
from cropline_models.info import OUTPUT_NAME, Crop, ModelInfo
from cropline_models.progress import Progress, quiet
from cropline_models.training.finish import write_model
from cropline_models.training.foreign import Familiar
from cropline_models.training.graph import FEATURES_NAME, Graph
from cropline_models.training.head import choose_gain
from cropline_models.training.plan import Plan

FOLDS = 10


def fit_model(
    plan: Plan,
    output: Path,
    extractor: Extractor,
    classifier: str | Signature,
    progress: Progress = quiet,
) -> ModelInfo:
    """Write a model to `output` and a report beside it."""
    if isinstance(classifier, Signature) and set(classifier.classes) != set(plan.classes):
        raise InputError(
            f"the signature has the classes {', '.join(classifier.classes)}, and the pictures "
            f"{', '.join(plan.classes)}. Give both the same."
        )
    features = extractor.features
    rows = survey(plan.paths, features, extractor.preparation, progress).table(features)
    examples, classes = examples_of(plan, rows, columns(features)), len(plan.classes)
    if isinstance(classifier, Signature):
        name, learn = "a signature file", _edited(classifier, examples)
    else:
        name, learn = classifier, partial(fit, classifier)

    held_out = np.empty((len(rows), 1, classes), np.float32)
    folds = list(examples.folds(FOLDS))
    for done, out in enumerate(folds, 1):
        held_out[out, 0] = score(start(learn(examples.take(~out))), rows[out])
        progress("Fitting", done, len(folds))
    gain = choose_gain(
        held_out, np.eye(classes, dtype=np.float32)[examples.labels], len(plan.items)
    )

    full = replace(extractor, features=tuple(dict.fromkeys(features + appearance.FEATURES)))
    given = columns(full.features)
    graph = row_graph(len(given))

    def pick(wanted: tuple[str, ...]) -> str:
        return graph.add("Gather", FEATURES_NAME, [given.index(each) for each in wanted], axis=1)

    graph.include(learn(examples).output().graph, pick(examples.columns), "classifier/")
    logits = graph.add("Mul", f"classifier/{SCORES_NAME}", float(gain))
    model = graph.output(graph.name(logits, OUTPUT_NAME, (1, classes)))
    looks = appearance.appearances(plan.paths, extractor.preparation, progress)
    familiar = Familiar(looks, plan)
    familiar.add_to(graph, pick(appearance.COLUMNS))
    return write_model(
        output,
        plan,
        model,
        gain * held_out,
        foreign=familiar.strays,
        method="classical",
        backbone=f"{'+'.join(features)} with {name}",
        crop=Crop(side_px=SIDE_PX),
        extractor=full.describe(),
    )


def _edited(signature: Signature, examples: Examples) -> Callable[[Examples], Graph]:
    """How to come by this signature from some of the examples.

    Limits that were learnt from them would flatter the held-out scores. So they are learnt again,
    and the file's edits are made again.
    """
    learnt = learn_signature(examples).classes

    def relearn(part: Examples) -> Graph:
        classes = {}
        for name, again in learn_signature(part).classes.items():
            written, original = signature.classes[name], learnt[name]
            edits = {
                column: each for column, each in written.items() if original.get(column) != each
            }
            deleted = original.keys() - written.keys()
            kept = [column for column in again if column not in deleted and column not in edits]
            classes[name] = edits | {c: again[c] for c in kept[: len(written) - len(edits)]}
        return Signature(classes).graph(examples.columns)

    return relearn
