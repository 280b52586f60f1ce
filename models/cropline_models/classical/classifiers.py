"""The table of classifiers.

Each is given scaled rows and labels from 0 without gaps, and adds the steps from `scaled` to
`merits`: a number for each label, the highest being its answer.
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
from cropline_models.classical.graphs import OPSETS, Steps
from cropline_models.classical.sample import Array
from cropline_models.classical.signature import learn_signature
from cropline_models.errors import InputError

NEIGHBOURS = 5
SVM_SETTINGS = ((0.1, 10), (0.3, 30), (1.0, 30))
"""The kernel's gamma, for rows of unit length, and the cost of a mistake. Smoothest first."""
_SVM_NOISE = 0.01
_MAX_TUNING_ROWS = 1500
_THREADS = ThreadpoolController()


def svm(examples: Examples, steps: Steps) -> None:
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
    _add_distances(steps, fitted.support_vectors_)
    steps.add(
        """
        exponents = Mul(squared_distances, minus_gamma)
        kernel = Exp(exponents)
        margins = Gemm<transB = 1>(kernel, weights, biases)
        duels = Reshape(margins, by_class)
        merits = ReduceMin<axes = [2], keepdims = 0>(duels)
        """,
        minus_gamma=-gamma,
        weights=sign * (weights - weights.swapaxes(0, 1))[duels],
        biases=sign * (biases - biases.T)[duels],
        by_class=[1, count, count - 1],
    )


def knn(examples: Examples, steps: Steps) -> None:
    """The nearest neighbours vote, each by the inverse of its distance."""
    # skl2onnx's graph for this gives other votes than scikit-learn does.
    _add_distances(steps, examples.rows)
    steps.add(
        """
        nearest, places = TopK<largest = 0>(squared_distances, k)
        apart = Max(nearest, touching)
        closeness = Pow(apart, inverse_root)
        voices = LpNormalization<p = 1>(closeness)
        voters = Squeeze(places, first_axis)
        ballots = Gather(ballot_by_row, voters)
        probabilities = MatMul(voices, ballots)
        """,
        k=[min(NEIGHBOURS, len(examples.rows))],
        touching=1e-6,
        inverse_root=-0.5,
        first_axis=[0],
        ballot_by_row=np.eye(examples.labels.max() + 1)[examples.labels],
    )
    _add_merits(steps)


def neural_network(examples: Examples, steps: Steps) -> None:
    _fit_and_add(MLPClassifier(32, solver="lbfgs", alpha=0.01, max_iter=100), examples, steps)


def decision_tree(examples: Examples, steps: Steps) -> None:
    _fit_and_add(DecisionTreeClassifier(min_samples_leaf=2), examples, steps)


def random_forest(examples: Examples, steps: Steps) -> None:
    _fit_and_add(RandomForestClassifier(64), examples, steps)


def random_subspace(examples: Examples, steps: Steps) -> None:
    """Trees that each see all the pictures, but only some of the columns."""
    seen = min((len(examples.columns) + 1) // 2, 24)
    trees = BaggingClassifier(DecisionTreeClassifier(), 32, bootstrap=False, max_features=seen)
    _fit_and_add(trees, examples, steps)


def naive_bayes(examples: Examples, steps: Steps) -> None:
    fitted = GaussianNB(var_smoothing=0.01).fit(examples.rows, examples.labels)
    fitted.var_ += 1e-9  # Its own smoothing is zero if no column varies.
    _add_fitted(fitted, steps)


def logistic_regression(examples: Examples, steps: Steps) -> None:
    _fit_and_add(LogisticRegression(C=30, max_iter=200), examples, steps)


LEARNERS: dict[str, Callable[[Examples, Steps], None]] = {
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


def fit(name: str, examples: Examples) -> Steps:
    """The steps from `features` to `scores`, which has a number for each of the classes."""
    if name == SIGNATURE:  # Its limits are for people to read, so they stay in their own units.
        return learn_signature(examples).steps(examples.columns)
    present, labels = np.unique(examples.labels, return_inverse=True)
    steps = Steps(len(examples.columns))
    # Sums come out the same only with the same number of threads, and a model must match its row.
    with _THREADS.limit(limits=1):
        LEARNERS[name](replace(examples, rows=_scale(examples, steps), labels=labels), steps)
    # A rare class may have been held out whole.
    placing = np.eye(len(examples.classes))[present]
    steps.add(
        "scores = Gemm(merits, placing, absence)",
        placing=placing,
        absence=10 * (placing.sum(axis=0) - 1),
    )
    return steps


def _scale(examples: Examples, steps: Steps) -> Array:
    """Square roots even out histograms. Then columns get like spreads, and rows a length near 1."""
    roots = np.sign(examples.rows) * np.sqrt(np.abs(examples.rows, dtype=np.float64))
    mean, spread = roots.mean(axis=0), roots.std(axis=0)
    # The floor keeps a bin that is nearly always empty from being blown up.
    feature = np.array([column.partition(".")[0] for column in examples.columns])
    floors = {name: 0.1 * np.median(spread[feature == name]) + 1e-3 for name in set(feature)}
    factor = 1 / (spread + [floors[name] for name in feature])
    factor /= max(np.linalg.norm(spread * factor), 1)
    steps.add(
        """
        signs = Sign(features)
        sizes = Abs(features)
        roots = Sqrt(sizes)
        signed_roots = Mul(signs, roots)
        centred = Sub(signed_roots, mean)
        scaled = Mul(centred, factor)
        """,
        mean=mean,
        factor=factor,
    )
    return np.asarray((roots - mean) * factor, np.float32)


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


def _add_distances(steps: Steps, rows: Array) -> None:
    steps.add(
        """
        partial_distances = Gemm<alpha = -2.0, transB = 1>(scaled, known_rows, known_squares)
        square = ReduceSumSquare(scaled)
        squared_distances = Add(partial_distances, square)
        """,
        known_rows=rows,
        known_squares=np.sum(rows**2, axis=1),
    )


def _fit_and_add(estimator: Any, examples: Examples, steps: Steps) -> None:
    # The limits on iterations are meant, and the score shows what came of them.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.set_params(random_state=0).fit(examples.rows, examples.labels)
    _add_fitted(estimator, steps)


def _add_fitted(estimator: Any, steps: Steps) -> None:
    row = [("scaled", FloatTensorType([1, estimator.n_features_in_]))]
    model = to_onnx(estimator, initial_types=row, options={"zipmap": False}, target_opset=OPSETS)
    steps.include(model.graph)
    _add_merits(steps)


def _add_merits(steps: Steps) -> None:
    """From `probabilities` to about the range of an SVM's margins, which calibration expects."""
    steps.add(
        """
        possible = Add(probabilities, doubt)
        logarithms = Log(possible)
        merits = Mul(logarithms, quarter)
        """,
        doubt=0.01,
        quarter=0.25,
    )
