"""Features by classifiers on one split, beside the quick network."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from joblib import Parallel, cpu_count, delayed

from cropline_models.classical.classifiers import SIGNATURE, fit
from cropline_models.classical.examples import Examples, examples_of
from cropline_models.classical.extraction import Preparation
from cropline_models.classical.extras import Extras
from cropline_models.classical.graphs import score, start
from cropline_models.classical.metrics import Metrics, measure
from cropline_models.classical.network import score_network
from cropline_models.classical.sample import Array
from cropline_models.classical.split import Split
from cropline_models.classical.survey import Survey, columns, survey
from cropline_models.progress import Progress, quiet
from cropline_models.training.backbone import Weights
from cropline_models.training.plan import Plan

NETWORK = "network"
CURVES = 5
CURVE_ITEMS = (5, 20, 60)
_CURVE_STEP = 2.5  # A point nearer than this to the last says little, and costs a training.
_MAX_PROCESSES = 8
_ROWS_A_PROCESS = 30  # Fewer take less time than a process does to start.


@dataclass(frozen=True)
class Row:
    features: str
    classifier: str
    metrics: Metrics
    ms: float
    """Processor time from a decoded picture to its scores."""
    scores: Array
    learning: tuple[tuple[int, float], ...] = ()
    """Accuracy by the most items a class trained on. Only the leading rows have it."""


@dataclass(frozen=True)
class _Trials:
    """The survey and the extras hold the training pictures first, and then those of the test."""

    split: Split
    survey: Survey
    extras: Extras

    def material(self, features: str, classifier: str) -> tuple[Examples, Array]:
        rows, names = self.survey.table(features.split("+")), columns(features.split("+"))
        if classifier == SIGNATURE:
            rows, names = np.hstack([rows, self.extras.rows]), names + self.extras.columns
        train, test = np.split(rows, [len(self.split.plan.paths)])
        return examples_of(self.split.plan, train, names), test

    def row(self, features: str, classifier: str, scores: Array, ms: float) -> Row:
        metrics = measure(self.split.test_labels, scores, self.split.positives)
        return Row(features, classifier, metrics, ms, scores)

    def with_curve(self, row: Row, scores_with: Callable[[Array], Array]) -> Row:
        """`scores_with` takes a flag for each item, and trains on those flagged."""
        plan, labels = self.split.plan, self.split.test_labels
        largest, places = max(Counter(plan.labels).values()), _places_in_class(plan)
        points = [
            (count, float(np.mean(scores_with(places < count).argmax(axis=1) == labels)))
            for count in CURVE_ITEMS
            if _CURVE_STEP * count <= largest
        ]
        return replace(row, learning=(*points, (largest, row.metrics.accuracy)))

    def classical_curve(self, row: Row) -> Row:
        examples, test = self.material(row.features, row.classifier)

        def scores_with(flags: Array) -> Array:
            chosen = examples.take(self.split.plan.by_picture(flags.tolist()).astype(bool))
            return _try(row.classifier, chosen, test)[0]

        return self.with_curve(row, scores_with)


def compare(
    split: Split,
    feature_sets: Sequence[tuple[str, ...]],
    classifiers: Sequence[str],
    preparation: Preparation,
    extras: Extras,
    weights: Weights | None,
    group_by: str | None = None,
    progress: Progress = quiet,
) -> list[Row]:
    """A row for each method, the most accurate first. Without weights, the network is left out."""
    plan, features = split.plan, [name for each in feature_sets for name in each]
    trials = _Trials(
        split, survey(plan.paths + split.test_paths, features, preparation, progress), extras
    )
    methods = [("+".join(each), classifier) for each in feature_sets for classifier in classifiers]
    rows = sorted(_classical_rows(trials, methods, progress), key=_merit)
    # Curves for the best row of each of the best features: more use than five rows of one.
    leaders = {row.features: index for index, row in reversed(list(enumerate(rows)))}
    for index in sorted(leaders.values())[:CURVES]:
        rows[index] = trials.classical_curve(rows[index])
    if weights is not None:
        scored = score_network(split, plan.items, weights, group_by, progress)
        rows.append(
            trials.with_curve(
                trials.row(NETWORK, "ridge", *scored),
                lambda flags: score_network(split, [*compress(plan.items, flags)], weights)[0],
            )
        )
    return sorted(rows, key=_merit)


def _classical_rows(
    trials: _Trials, methods: Sequence[tuple[str, str]], progress: Progress
) -> Iterator[Row]:
    processes = min(cpu_count(), _MAX_PROCESSES, 1 + len(methods) // _ROWS_A_PROCESS)
    results = Parallel(processes, return_as="generator", max_nbytes=None)(
        delayed(_try)(classifier, *trials.material(features, classifier))
        for features, classifier in methods
    )
    for index, (scores, ms) in enumerate(results):
        features, classifier = methods[index]
        yield trials.row(features, classifier, scores, ms + trials.survey.ms(features.split("+")))
        progress("Trying classifiers", index + 1, len(methods))


def _try(classifier: str, examples: Examples, test: Array) -> tuple[Array, float]:
    session = start(fit(classifier, examples))
    started_s = time.thread_time()
    return score(session, test), 1000 * (time.thread_time() - started_s) / len(test)


def _places_in_class(plan: Plan) -> Array:
    """Each item's place in a shuffle of its class, so that a larger draw holds every smaller."""
    labels, random = np.array(plan.labels), np.random.default_rng(0)
    places = np.zeros(len(labels), int)
    for label, count in enumerate(np.bincount(labels)):
        places[labels == label] = random.permutation(count)
    return places


def _merit(row: Row) -> tuple[float, float]:
    return -row.metrics.accuracy, -(row.metrics.auc or 0)
