import json

import numpy as np
import onnx
import pytest
from pytest import approx
from sklearn import metrics as reference
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from cropline_models.classical import classifiers
from cropline_models.classical.examples import Examples
from cropline_models.classical.extraction import Extractor, Preparation
from cropline_models.classical.extras import read_extras
from cropline_models.classical.graphs import SCORES_NAME, row_graph, score, start
from cropline_models.classical.metrics import ROC_RATES, measure, roc
from cropline_models.classical.signature import Limits, Signature, learn_signature
from cropline_models.classical.signature_file import read_signature, to_toml
from cropline_models.errors import InputError


def clouds(classes, seed=0, apart=1.0, count=90):
    labels = np.arange(count) % classes
    rows = np.random.default_rng(seed).normal(5, 0.3, (count, 6)) + apart * np.eye(6)[labels]
    columns = tuple(f"hu.moment_{index}" for index in range(6))
    return Examples(rows.astype("f"), labels, np.arange(count), columns, tuple("abcd"[:classes]))


def merits(learner, examples, rows):
    graph = row_graph(6)
    graph.name(learner(examples, graph, "features"), SCORES_NAME, (1, len(examples.classes)))
    return score(start(graph), rows)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", classifiers.CLASSIFIERS)
def test_each_classifier_learns_and_is_a_valid_graph(name, classes):
    graph, unseen = classifiers.fit(name, clouds(classes, apart=2)), clouds(classes, 1, apart=2)
    onnx.checker.check_model(graph.to_bytes(SCORES_NAME), full_check=True)
    assert np.mean(score(start(graph), unseen.rows).argmax(1) == unseen.labels) >= 0.9


@pytest.mark.parametrize("name", classifiers.CLASSIFIERS)
def test_a_class_that_was_held_out_whole_is_never_the_answer(name):
    examples = clouds(3, count=9)
    scores = score(start(classifiers.fit(name, examples.take(examples.labels > 0))), examples.rows)
    assert np.isfinite(scores).all() and (scores[:, 0] <= scores[:, 1:].max(axis=1)).all()


@pytest.mark.parametrize("name", classifiers.CLASSIFIERS)
def test_columns_that_never_vary_give_finite_scores(name):
    examples = clouds(2, count=6)
    examples.rows[:] = 1
    assert np.isfinite(score(start(classifiers.fit(name, examples)), examples.rows)).all()


@pytest.mark.parametrize("classes", [2, 4])
def test_the_svm_graph_gives_the_duels_of_scikit_learn(classes, monkeypatch):
    monkeypatch.setattr(classifiers, "SVM_SETTINGS", ((0.3, 30),))
    examples, unseen = clouds(classes), clouds(classes, 1).rows
    fitted = SVC(C=30, gamma=0.3, decision_function_shape="ovo").fit(examples.rows, examples.labels)
    found, duels = merits(classifiers.svm, examples, unseen), fitted.decision_function(unseen)
    assert found[:, 0] == approx(-duels if classes == 2 else duels[:, :3].min(axis=1), abs=0.01)
    undefeated = found.max(axis=1) > 0.01
    assert undefeated.mean() > 0.9
    assert (found.argmax(axis=1) == fitted.predict(unseen))[undefeated].all()


def test_the_knn_graph_gives_the_votes_of_scikit_learn():
    examples, unseen = clouds(4, apart=0.5), clouds(4, 1, apart=0.5).rows
    fitted = KNeighborsClassifier(weights="distance").fit(examples.rows, examples.labels)
    votes = np.exp(4 * merits(classifiers.knn, examples, unseen)) - 0.01
    assert votes == approx(fitted.predict_proba(unseen), abs=1e-3)


def test_folds_hold_out_whole_groups_and_spread_a_rare_class():
    groups = np.repeat(np.arange(20), 3)
    examples = Examples(groups[:, None], (groups % 10 == 0).astype(int), groups, ("x",), ("a", "b"))
    folds = list(examples.folds(10))
    assert (np.sum(folds, axis=0) == 1).all()
    for out in folds:
        assert not set(groups[out]) & set(groups[~out]) and examples.labels[~out].any()


def test_metrics_agree_with_scikit_learn():
    labels = np.arange(200) % 7 % 3
    scores = np.random.default_rng(0).normal(size=(200, 3)) + np.eye(3)[labels]
    found, guesses = measure(labels, scores, [0, 1, 2]), scores.argmax(axis=1)
    expected = reference.precision_recall_fscore_support(labels, guesses, average="macro")[:3]
    assert (found.precision, found.sensitivity, found.f1) == approx(expected)
    rest = [reference.recall_score(labels != each, guesses != each) for each in range(3)]
    assert found.specificity == approx(np.mean(rest))
    two = labels < 2
    auc = reference.roc_auc_score(labels[two], scores[two, 1] - scores[two, 0])
    assert measure(labels[two], scores[two, :2], [1]).auc == approx(auc)
    curve = roc(labels[two], scores[two, :2], [1])
    assert reference.auc(ROC_RATES, curve) == approx(auc, abs=0.01)
    assert measure(labels[:1], scores[:1], [0]).auc is None


def test_a_rank_is_the_share_of_weights_earned_among_known_values():
    spots = Limits(strict=(3, 5), loose=(1, 9), weights=(2, 1))
    warm = Limits(strict=(20, 25), loose=(15, np.inf))
    clean = Limits(strict=(0, 0), loose=(0, 1))
    signature = Signature(
        {"rust": {"spots.count": spots, "heat": warm}, "ok": {"spots.count": clean}}
    )
    rows = np.array([[4, 22], [8, 40], [1, 5], [8, np.nan], [0, np.nan]], "f")
    ranks = score(start(signature.graph(["spots.count", "heat"])), rows)
    assert ranks == approx(np.array([[1, 0], [2 / 5, 0], [1 / 5, 1 / 2], [1 / 3, 0], [0, 1]]))


@pytest.fixture
def signature_file(tmp_path):
    path = tmp_path / "s.toml"
    text = to_toml(learn_signature(clouds(2)), Extractor(("hu",), Preparation()))
    path.write_text(text, "utf-8-sig", newline="\r\n")
    return path


def test_a_signature_survives_its_file(signature_file):
    signature, extractor = read_signature(signature_file)
    assert (signature, extractor.features) == (learn_signature(clouds(2)), ("hu",))
    assert next(iter(signature.classes["a"])) in ("hu.moment_0", "hu.moment_1")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("heat = {strict = [1, 9], loose = [2, 3]}", "b.heat: .*strict within loose"),
        ("heat = {strict = [nan, 2], loose = [1, 3]}", "b.heat: .*strict within loose"),
        ("heat = {strict = [1,5, 2], loose = [1, 9]}", "b.heat.strict .*at most 2"),
        ("heat = {strict = [1, 2], loose = [1, 3], weight = 2}", "b.heat.weight"),
        ('"hu.momnet_6" = {strict = [1, 2], loose = [1, 3]}', "nearest is hu.moment_6"),
        ("[classes.c]", "c has no limit"),
        ("heat = ", "not valid TOML"),
    ],
)
def test_a_bad_edit_is_named(signature_file, line, message):
    signature_file.write_bytes(signature_file.read_bytes() + line.encode())
    with pytest.raises(InputError, match=rf"s\.toml.*{message}"):
        read_signature(signature_file)


def extras_from(text, folder):
    (folder / "w.csv").write_bytes(text.encode())
    paths = [folder / name for name in ("a/1.png", "b/1.png", "b/plant/0.png", "b/plant/9.png")]
    return read_extras(folder / "w.csv", paths)


@pytest.mark.parametrize(
    "text",
    [
        "picture,heat\na/1.png,20.5\nb/1.png,\nplant,-3\n",
        "\ufeffHeat;Picture;\r\n20,5;a\\1.png;\r\n;b\\1.png;\r\n;;\r\n-3;b\\plant;\r\n",
        "sep=;\nWeather, May\n\npicture;heat\na/1.png;20.5\nb/1.png;\nplant;\N{MINUS SIGN}3",
        '"",picture,"heat"\n"1",a/1.png,20.5\n"2",b/1.png,NA\n"3",plant,-3',
        'picture\theat\n./a/1.png\t"20,5"\nb/1.png\nplant/\t-3',
    ],
)
def test_extra_columns_as_spreadsheets_save_them(text, tmp_path):
    extras = extras_from(text, tmp_path)
    assert extras.columns == ("heat",)
    assert json.dumps(extras.rows.ravel().tolist()) == "[20.5, NaN, -3.0, -3.0]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("picture,heat\n1.png,1\nplant,2", "'1.png' could be"),
        ("picture,heat\na/1.png,1", "no row for .*b/1.png"),
        ("picture,heat\na/1.png,20,5", "line 2 has more cells"),
        ("picture;heat\na/1.png;1,013", "line 2, heat: '1,013'"),
        ("picture;heat\na/1.png;1.013", "could be thousands"),
        ('picture,heat\na/1.png,1.013\nb/1.png,"2,5"', "could be thousands"),
        ("picture,heat\na/1.png,1\na/1.png,2", "line 3 gives"),
        ("name,heat\na/1.png,1", "must start with"),
        ("", "must start with"),
    ],
)
def test_doubtful_extra_columns_are_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        extras_from(text, tmp_path)
