import json

import numpy as np
import pytest

import cropline_models
from cropline_models.errors import InputError
from cropline_models.training import train


@pytest.fixture(scope="module")
def trained(cropline, make_data, real_backbone, tmp_path_factory):
    path, data = tmp_path_factory.mktemp("good-only") / "m.onnx", make_data({"class 1": {}}, 30)
    options = "--good-only", "--max-good-lost", 0.05, "--backbone", real_backbone, "--json"
    return path, json.loads(cropline("train", data, "-o", path, *options).stdout)


def test_it_keeps_its_budget_and_claims_nothing_about_bad_items(trained):
    path, said = trained
    assert (said["classes"], said["auroc"], said["bad_passed"]) == (
        ["class 1", "unusual"],
        None,
        None,
    )
    assert said["good_lost"] <= 0.05
    with pytest.raises(InputError, match="has seen no bad items"):
        cropline_models.load(path).threshold(1, max_bad_passed=0.1)


def test_a_small_blemish_is_rejected_and_shown(trained, spotted):
    model, (picture, _) = cropline_models.load(trained[0]), spotted((30, 60), 2)
    assert model.classify(picture).score > model.threshold(1)
    heat = model.defect_map(picture)
    assert heat[60 * len(heat) // 96, 30 * len(heat) // 96] > 240
    assert np.mean(heat[:, len(heat) // 2 :] > 127) < 0.1


def test_any_other_folder_counts_as_bad(cropline, trained, make_data):
    looks = {"class 1": {}, "scab": {"defect": "scab"}, "green": {"skin": (40, 160, 120)}}
    said = json.loads(cropline("evaluate", trained[0], make_data(looks, 10, 1), "--json").stdout)
    assert (said["good_items"], said["bad_passed"], said["auroc"]) == (10, 0, 1)
    assert said["good_lost"] <= 0.1


def test_a_line_runs_it(cropline, trained, make_data, tmp_path):
    data = make_data({"class 1": {}, "rot": {"defect": "rot"}}, 5, 2)
    cropline("init", "conveyor", "-o", tmp_path / "c.toml")
    options = "--model", trained[0], "--pictures", data, "--items", 10, "--json"
    said = json.loads(cropline("simulate", tmp_path / "c.toml", *options).stdout)
    assert (said["misrouted"], said["uninspected"], said["bad_passed"]) == (0, 0, 0)


@pytest.mark.parametrize(
    ("classes", "count", "settings", "message"),
    [
        (["good"], 3, {}, "Collect 50 or more"),
        (["a", "b"], 8, {}, "--good CLASS"),
        (["good"], 8, {"max_bad_passed": 0.1}, "--max-good-lost"),
    ],
)
def test_mistakes_are_refused(make_data, tmp_path, classes, count, settings, message):
    data = make_data({name: {} for name in classes}, count)
    with pytest.raises(InputError, match=message):
        train(data, tmp_path / "m.onnx", backbone=pytest.fail, method="good-only", **settings)


def test_a_stray_folder_is_never_learnt_in_place_of_the_pictures(make_data, tmp_path):
    data = make_data({".": {}, "set aside": {"defect": "rot"}}, 8)
    with pytest.raises(InputError, match=r"both pictures and folders \(set aside\)"):
        train(data, tmp_path / "m.onnx", backbone=pytest.fail, method="good-only")
