"""The commands run in this process where they can, since scikit-learn is slow to import."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import cropline_models
from cropline_edge.cli import app
from cropline_models.classical.classifiers import CLASSIFIERS
from cropline_models.classical.split import read_split
from cropline_models.classical.survey import choose_preparation
from cropline_models.errors import InputError
from cropline_models.pictures import read_picture
from cropline_models.progress import quiet

MARKUP = "=<b>rot & co"
LOOKS = {"good": {}, MARKUP: {"defect": "rot"}, "scab": {"defect": "scab"}}
METRICS = ("accuracy", "sensitivity", "specificity", "precision", "f1", "auc")


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def lines(*arguments):
    return list(map(json.loads, run(*arguments, "--json").stdout.splitlines()))


@pytest.fixture(scope="module")
def train(make_data):
    return make_data(LOOKS, 13)


@pytest.fixture(scope="module")
def test(make_data):
    return make_data(LOOKS, 6, seed=1)


@pytest.fixture(scope="module")
def compared(train, test, tmp_path_factory):
    page = tmp_path_factory.mktemp("page") / "page.html"
    chosen = "--features", "lbp", "--features", "tamura+shape", "--backbone", "random"
    return lines("compare", train, test, "-o", page, *chosen), page


def test_every_method_gets_a_line_with_every_metric(compared):
    rows, _ = compared
    expected = {(name, each) for name in ("lbp-hsv", "tamura+shape") for each in CLASSIFIERS}
    assert {(row["features"], row["classifier"]) for row in rows} == expected | {
        ("network", "ridge")
    }
    assert all(0 <= row[name] <= 1 and row["ms_a_picture"] > 0 for row in rows for name in METRICS)
    assert rows == sorted(rows, key=lambda row: -row["accuracy"]) and rows[0]["accuracy"] > 0.9


def test_the_page_shows_in_chromium(compared, tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    rows, page = compared
    assert not re.search(r"(src|href)=|url\(", page.read_text())
    probe = """<script>onload = () => { document.body.textContent = JSON.stringify([
      document.querySelectorAll("#rows tbody tr").length, document.querySelectorAll("b").length,
      [...document.querySelectorAll("polyline")].filter(
        line => line.getBBox().width > 400 && getComputedStyle(line).stroke != "none").length,
    ]) }</script>"""
    (probed := tmp_path / "probed.html").write_text(page.read_text() + probe)
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = [chromium, *options, f"--user-data-dir={tmp_path / 'profile'}", probed.as_uri()]
    assert f"[{len(rows)},0,6]" in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize("classifier", ["svm", "signature"])
def test_a_fitted_model_scores_as_its_row_did(classifier, compared, train, test, tmp_path):
    model, method = tmp_path / "m.onnx", ("tamura+shape", classifier)
    run("fit", train, "-o", model, "--features", method[0], "--classifier", classifier)
    (row,) = (row for row in compared[0] if (row["features"], row["classifier"]) == method)
    assert lines("evaluate", model, test)[0]["view_accuracy"] == row["accuracy"]


@pytest.fixture(scope="module")
def model(train, tmp_path_factory):
    path = tmp_path_factory.mktemp("classical") / "m.onnx"
    run("fit", train, "-o", path, "--features", "glcm-rgb", "--clean", "median")
    return path


def test_repeated_features_are_joined(train, tmp_path):
    both = "--features", "hu", "--features", "tamura"
    (fitted,) = lines("fit", train, "-o", tmp_path / "m.onnx", "--classifier", "knn", *both)
    assert fitted["backbone"] == "hu+tamura with knn"


def test_a_station_runs_the_model_without_the_training_libraries(model, test):
    absent = "sklearn", "skimage", "scipy", "skl2onnx", "onnx", "joblib"
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); "
    code += "from cropline_edge.cli import main; main()"
    pictures = test / "good/0.png", test / "scab/0.png"
    output = subprocess.check_output([sys.executable, "-c", code, "inspect", model, *pictures])
    assert [line.split()[:2] for line in output.decode().splitlines()] == [
        ["pass", "good"],
        ["reject", "scab"],
    ]


def test_the_model_knows_a_foreign_item(model, fruit):
    classify = cropline_models.load(model).classify
    assert classify(fruit(skin=(130, 130, 130))).foreign and not classify(fruit()).foreign


def test_held_out_scores_find_nothing_where_there_is_nothing(make_data, tmp_path):
    alike, file = make_data({"good": {}, "bad": {}}, 12), tmp_path / "s.toml"
    (weather := tmp_path / "weather.csv").write_text("picture,heat\n" + "".join(
        f"{path},{n % 7 + n // 4}\n" for n, path in enumerate(sorted(alike.glob("*/*")))
    ))  # fmt: skip
    run("signature", "learn", alike, "-o", file, "--features", "lbp", "--extra", weather)
    for method in ("--features", "lbp", "--classifier", "knn"), ("--signature", file):
        assert lines("fit", alike, "-o", tmp_path / "m.onnx", *method)[0]["view_accuracy"] < 0.75
    assert lines("evaluate", tmp_path / "m.onnx", alike)[0]["view_accuracy"] > 0.85


def test_without_weights_or_a_good_class_the_classical_rows_still_come(make_data, tmp_path):
    looks = {"rot": {"defect": "rot"}, "scab": {"defect": "scab"}}
    chosen = "--features", "gch", "--classifier", "knn", "-o", tmp_path / "page.html"
    result = run("compare", make_data(looks, 3), make_data({"ROT": looks["rot"]}, 2, 1), *chosen)
    assert "network is left out" in result.stderr and "--backbone" in result.stderr
    assert re.search(r"gch-hsv +knn +100.0% +100.0% +- ", result.stdout)


def test_copies_of_training_pictures_are_not_scored(train, test, tmp_path):
    leaky = shutil.copytree(test, tmp_path / "leaky")
    shutil.copy(train / "good/0.png", leaky / "scab/copy.png")
    clean, split = (read_split(train, folder, (), None, quiet) for folder in (test, leaky))
    assert [path.name for path in split.test_paths] == [path.name for path in clean.test_paths]
    assert split.test_labels.tolist() == clean.test_labels.tolist()
    assert "1 of the 19 items" in split.notes[-1]


def test_a_fruit_that_is_trained_on_is_not_scored(train, make_data):
    test = make_data(LOOKS, 1, seed=1)
    for label in MARKUP, "scab":
        (test / label / "0.png").rename(test / label / "99.png")
    split = read_split(train, test, (), r"\d+", quiet)
    assert [path.name for path in split.test_paths] == ["99.png"] * 2
    assert "1 of the 3 items" in split.notes[-1] and split.test_groups == 1


def test_weather_tells_apart_what_pictures_cannot(make_data, tmp_path):
    looks = {"blight": {}, "mildew": {}}
    train, test = make_data(looks, 12), make_data(looks, 4, seed=1)
    weather, file = tmp_path / "weather.csv", tmp_path / "s.toml"
    weather.write_text("picture;Humidity\nblight;91,5\nmildew;40\n")
    with pytest.raises(InputError, match="'blight' could be"):
        run("compare", train, test, "--extra", weather, "-o", tmp_path / "page.html")
    weather.write_text("picture;Humidity\n" + "".join(
        f"{folder}/blight;91,5\n{folder}/mildew;40\n" for folder in (train, test)
    ))  # fmt: skip
    shared = "--features", "tamura", "--extra", weather
    only = "--classifier", "signature", "--no-network", "-o", tmp_path / "page.html"
    assert lines("compare", train, test, *shared, *only)[0]["accuracy"] == 1
    run("signature", "learn", train, "-o", file, *shared)
    match = "signature", "match", file, test / "blight/0.png"
    assert [lines(*match, "--value", f"humidity={x}")[0]["label"] for x in (91.5, 40)] == [*looks]
    assert "humidity are left out" in run(*match).stderr
    with pytest.raises(InputError, match="may hold edits"):
        run("signature", "learn", train, "-o", file)


def test_an_edited_signature_becomes_a_model(train, test, tmp_path):
    file, model = tmp_path / "s.toml", tmp_path / "m.onnx"
    run("signature", "learn", train, "-o", file, "--features", "tamura")
    always = '"tamura.contrast" = {strict = [0, inf], loose = [0, inf]}\n'
    file.write_text(re.sub(r"(?s)(\[classes.scab\]\n).*", r"\1" + always, file.read_text()))
    run("fit", train, "-o", model, "--signature", file)
    classify = cropline_models.load(model).classify
    matched = lines("signature", "match", file, test)
    assert {row["ranks"]["scab"] for row in matched} == {1}
    assert all(classify(read_picture(row["picture"])).label == row["label"] for row in matched)


def test_features_are_exported_as_safe_csv(test):
    text = run("features", test, "--features", "colour-moments-rgb", "--mask", "whole").stdout
    rows = list(csv.DictReader(io.StringIO(text.lstrip("\ufeff"))))
    assert len(rows) == 18 and rows[0]["class"] == f"'{MARKUP}"
    red = read_picture(rows[0]["picture"])[..., 2].mean()
    assert float(rows[0]["colour-moments-rgb.r_mean"]) == pytest.approx(red, abs=0.5)


def test_the_mask_is_the_item_only_on_a_plain_background(train, save, tmp_path):
    patches = np.random.default_rng(0).integers(0, 256, (5, 12, 12, 3), np.uint8)
    field = [save(tmp_path / f"{n}.png", cv2.resize(p, (96, 96))) for n, p in enumerate(patches)]
    assert choose_preparation(field, "auto", ()).mask == "whole"
    assert choose_preparation(sorted(train.glob("good/*")), "auto", ()).mask == "item"


def test_bad_input_is_named(train, test, make_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "weather.csv").write_text("picture,heat")
    (tmp_path / "mine.html").write_text("<!doctype html>")
    for message, arguments in {
        "have a copy in": ["compare", train, train],
        "has the class mould": ["compare", train, make_data({"mould": {}}, 1)],
        "no classifier 'lda'": ["compare", train, test, "--classifier", "lda"],
        "no clean-up 'blur'": ["features", test, "--clean", "blur"],
        "empty.jpg": ["features", "empty.jpg"],
        "does not end in .csv": ["features", test, "-o", test / "good/0.png"],
        "would replace weather.csv": ["features", test, "-o", "weather.csv"],
        "would replace mine.html": ["compare", train, test, "-o", "mine.html"],
        "cropline train": ["fit", train, "-o", "m.onnx", "--features", "network"],
    }.items():
        with pytest.raises(InputError, match=message):
            run(*arguments)


@pytest.mark.soak
def test_the_whole_comparison_on_real_leaves(cropline, real_data, real_backbone, tmp_path):
    folder = real_data / "citrus-leaves"
    options = "--json", "--backbone", real_backbone
    done = cropline("compare", folder / "train", folder / "test", *options, cwd=tmp_path)
    rows = map(json.loads, done.stdout.splitlines())
    accuracy = {(row["features"], row["classifier"]): row["accuracy"] for row in rows}
    assert accuracy["clbp-hsv", "svm"] >= 0.862 and accuracy["network", "ridge"] >= 0.9
    for classifier in CLASSIFIERS:
        method = "--features", "gch-hsv", "--classifier", classifier
        run("fit", folder / "train", "-o", tmp_path / "m.onnx", *method)
        (scored,) = lines("evaluate", tmp_path / "m.onnx", folder / "test")
        assert scored["view_accuracy"] == accuracy["gch-hsv", classifier]
