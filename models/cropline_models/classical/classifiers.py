"""The table of classifiers.

Each is given scaled rows and labels from 0 without gaps, and adds to a graph the way from the
tensor `row` to merits: a number for each label, the highest being its answer.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import ThreadpoolController

from cropline_models.classical.examples import Examples
from cropline_models.classical.graphs import OPSETS, SCORES_NAME, row_graph
from cropline_models.classical.sample import Array
from cropline_models.classical.signature import learn_signature
from cropline_models.errors import InputError
from cropline_models.training.graph import FEATURES_NAME, Graph

NEIGHBOURS = 5
SVM_SETTINGS = ((0.1, 10), (0.3, 30), (1.0, 30))
"""The kernel's gamma, for rows of unit length, and the cost of a mistake. Smoothest first."""
_SVM_NOISE = 0.01
_MAX_TUNING_ROWS = 1500
_THREADS = ThreadpoolController()


def svm(examples: Examples, graph: Graph, row: str) -> str:
    """One against one, with a Gaussian kernel. A class is as good as its worst duel."""
    gamma, cost = _tune_svm(examples)
    fitted = SVC(C=cost, gamma=gamma).fit(examples.rows, examples.labels)
    # skl2onnx reads attributes of SVC that scikit-learn is removing.
    count, owner = len(fitted.classes_), examples.labels[fitted.support_]
    sign = -1 if count == 2 else 1  # Two classes are stored the other way round.
    weights, biases = np.zeros((count, count, len(owner))), np.zeros((count, count))
    for bias, (one, other) in zip(fitted.intercept_, combinations(range(count), 2), strict=True):
        weights[one, other] = fitted.dual_coef_[other - 1] * (owner == one)
        weights[one, other] += fitted.dual_coef_[one] * (owner == other)
        biases[one, other] = bias
    duels = ~np.eye(count, dtype=bool)
    distances = _squared_distances(graph, row, fitted.support_vectors_)
    margins = graph.add(
        "Gemm",
        graph.add("Exp", graph.add("Mul", distances, -gamma)),
        sign * (weights - weights.swapaxes(0, 1))[duels],
        sign * (biases - biases.T)[duels],
        transB=1,
    )
    by_class = graph.add("Reshape", margins, [1, count, count - 1])
    return graph.add("ReduceMin", by_class, axes=[2], keepdims=0)


def knn(examples: Examples, graph: Graph, row: str) -> str:
    """The nearest neighbours vote, each by the inverse of its distance."""
    # skl2onnx's graph for this gives other votes than scikit-learn does.
    distances = _squared_distances(graph, row, examples.rows)
    count = min(NEIGHBOURS, len(examples.rows))
    nearest, places = graph.add_several(2, "TopK", distances, [count], largest=0)
    closeness = graph.add("Pow", graph.add("Max", nearest, 1e-6), -0.5)
    ballot_by_row = np.eye(examples.labels.max() + 1)[examples.labels]
    ballots = graph.add("Gather", ballot_by_row, graph.add("Squeeze", places, [0]))
    voices = graph.add("LpNormalization", closeness, p=1)
    return _merits(graph, graph.add("MatMul", voices, ballots))


def neural_network(examples: Examples, graph: Graph, row: str) -> str:
    return _fit_and_add(
        MLPClassifier(32, solver="lbfgs", alpha=0.01, max_iter=100), examples, graph, row
    )


def decision_tree(examples: Examples, graph: Graph, row: str) -> str:
    return _fit_and_add(DecisionTreeClassifier(min_samples_leaf=2), examples, graph, row)


def random_forest(examples: Examples, graph: Graph, row: str) -> str:
    return _fit_and_add(RandomForestClassifier(64), examples, graph, row)


def random_subspace(examples: Examples, graph: Graph, row: str) -> str:
    """Trees that each see all the pictures, but only some of the columns."""
    seen = min((len(examples.columns) + 1) // 2, 24)
    trees = BaggingClassifier(DecisionTreeClassifier(), 32, bootstrap=False, max_features=seen)
    return _fit_and_add(trees, examples, graph, row)


def naive_bayes(examples: Examples, graph: Graph, row: str) -> str:
    fitted = GaussianNB(var_smoothing=0.01).fit(examples.rows, examples.labels)
    fitted.var_ += 1e-9  # Its own smoothing is zero if no column varies.
    return _add_fitted(fitted, graph, row)


def logistic_regression(examples: Examples, graph: Graph, row: str) -> str:
    return _fit_and_add(LogisticRegression(C=30, max_iter=200), examples, graph, row)


LEARNERS: dict[str, Callable[[Examples, Graph, str], str]] = {
    "svm": svm,
    "knn": knn,
    "neural-network": neural_network,
    "decision-tree": decision_tree,
    "random-forest": random_forest,
    "random-subspace": random_subspace,
    "naive-bayes": naive_bayes,
    "logistic-regression": logistic_regression,
}
SIGNATURE = "signature"
CLASSIFIERS = (*LEARNERS, SIGNATURE)


def parse_classifier(name: str) -> str:
    if (known := name.strip().lower()) not in CLASSIFIERS:
        raise InputError(f"there is no classifier '{name}'. Choose from: {', '.join(CLASSIFIERS)}.")
    return known


def fit(name: str, examples: Examples) -> Graph:
    """From a row of features to scores, one for each of the classes."""
    if name == SIGNATURE:  # Its limits are for people to read, so they stay in their own units.
        return learn_signature(examples).graph(examples.columns)
    present, labels = np.unique(examples.labels, return_inverse=True)
    graph = row_graph(len(examples.columns))
    # Sums come out the same only with the same number of threads, and a model must match its row.
    with _THREADS.limit(limits=1):
        rows, row = _scale(examples, graph)
        merits = LEARNERS[name](replace(examples, rows=rows, labels=labels), graph, row)
    # A rare class may have been held out whole.
    placing = np.eye(len(examples.classes))[present]
    scores = graph.add("Gemm", merits, placing, 10 * (placing.sum(axis=0) - 1))
    graph.name(scores, SCORES_NAME, (1, len(examples.classes)))
    return graph


def _scale(examples: Examples, graph: Graph) -> tuple[Array, str]:
    """Square roots even out histograms. Then columns get like spreads, and rows a length near 1."""
    roots = np.sign(examples.rows) * np.sqrt(np.abs(examples.rows, dtype=np.float64))
    mean, spread = roots.mean(axis=0), roots.std(axis=0)
    # The floor keeps a bin that is nearly always empty from being blown up.
    feature = np.array([column.partition(".")[0] for column in examples.columns])
    floors = {name: 0.1 * np.median(spread[feature == name]) + 1e-3 for name in set(feature)}
    factor = 1 / (spread + [floors[name] for name in feature])
    factor /= max(np.linalg.norm(spread * factor), 1)
    sizes = graph.add("Sqrt", graph.add("Abs", FEATURES_NAME))
    centred = graph.add("Sub", graph.add("Mul", graph.add("Sign", FEATURES_NAME), sizes), mean)
    return np.asarray((roots - mean) * factor, np.float32), graph.add("Mul", centred, factor)


def _tune_svm(examples: Examples) -> tuple[float, int]:
    """The smoothest setting that does about as well as any on held-out training pictures."""
    shuffled = np.random.default_rng(0).permutation(len(examples.rows))
    examples = examples.take(shuffled[:_MAX_TUNING_ROWS])
    distances, labels = euclidean_distances(examples.rows, squared=True), examples.labels
    right = np.zeros(len(SVM_SETTINGS))
    for out in (fold for fold in examples.folds(4) if len(set(labels[~fold])) > 1):
        for index, (gamma, cost) in enumerate(SVM_SETTINGS):
            kernel = np.exp(-gamma * distances[:, ~out])
            fitted = SVC(C=cost, kernel="precomputed").fit(kernel[~out], labels[~out])
            right[index] += np.sum(fitted.predict(kernel[out]) == labels[out])
    return SVM_SETTINGS[np.argmax(right >= right.max() - _SVM_NOISE * len(labels))]


def _squared_distances(graph: Graph, row: str, rows: Array) -> str:
    partial = graph.add("Gemm", row, rows, np.sum(rows**2, axis=1), alpha=-2.0, transB=1)
    return graph.add("Add", partial, graph.add("ReduceSumSquare", row))


def _fit_and_add(estimator: Any, examples: Examples, graph: Graph, row: str) -> str:
    # The limits on iterations are meant, and the score shows what came of them.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.set_params(random_state=0).fit(examples.rows, examples.labels)
    return _add_fitted(estimator, graph, row)


def _add_fitted(estimator: Any, graph: Graph, row: str) -> str:
    takes = [("row", FloatTensorType([1, estimator.n_features_in_]))]
    model = to_onnx(estimator, initial_types=takes, options={"zipmap": False}, target_opset=OPSETS)
    graph.include(model.graph, row, "fitted/")
    return _merits(graph, "fitted/probabilities")


def _merits(graph: Graph, probabilities: str) -> str:
    """In about the range of an SVM's margins, which calibration expects."""
    return graph.add("Mul", graph.add("Log", graph.add("Add", probabilities, 0.01)), 0.25)
