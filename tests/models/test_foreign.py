import json
import shutil

import cv2
import numpy as np
import pytest

import cropline_models
from cropline_models.calibration import FOREIGN_LOG_ODDS, Calibration, Rule
from cropline_models.fusion import Prediction, fuse
from cropline_models.pictures import list_pictures, read_picture
from cropline_models.training import train
from cropline_models.training.backbone import folder_weights, random_weights


def test_what_is_not_the_product_never_passes(cropline, model_path, fruit, save, tmp_path):
    stone = np.random.default_rng(0).normal(120, 25, (24, 24, 1)).repeat(3, axis=2)
    hand = np.full((96, 96, 3), 40, np.uint8)
    for left in range(8, 90, 22):
        cv2.line(hand, (left, 10), (left + 5, 96), (140, 170, 225), 14)
    others = [
        np.full((96, 96, 3), 40),
        cv2.resize(stone, (96, 96)),
        hand,
        fruit(skin=(200, 90, 40)),
    ]
    pictures = [fruit(), *(np.uint8(each) for each in others)]
    paths = [save(tmp_path / f"{n}.png", picture) for n, picture in enumerate(pictures)]
    said = cropline("inspect", model_path, *paths, "--json").stdout.splitlines()
    own, *rest = [(line["verdict"], line["reason"]) for line in map(json.loads, said)]
    assert own == ("pass", None)
    assert set(rest) <= {("uninspected", "foreign"), ("reject", None)}
    model = cropline_models.load(model_path)
    assert [model.classify(picture).foreign for picture in pictures] == [False] + [True] * 4


def test_a_foreign_view_does_not_save_a_condemned_item():
    foreign, rotten = Prediction("good", 0.1, "rot", foreign=True), Prediction("rot", 0.9, "rot")
    assert [fuse(views, 0.5).verdict for views in ([foreign], [foreign, rotten])] == [
        "uninspected",
        "reject",
    ]


def test_good_items_lost_as_foreign_use_up_the_budget():
    good = [[[each]] for each in np.linspace(-5, 0, 197)]
    bad = [[[each]] for each in np.linspace(-3, 3, 200)]
    plain, with_foreign = (
        Calibration([*good, *[[[other]]] * 3], bad).choose(Rule(1, max_good_lost=0.03))
        for other in (-5, FOREIGN_LOG_ODDS)
    )
    assert with_foreign.threshold > plain.threshold
    assert with_foreign.good_lost == pytest.approx(plain.good_lost)


@pytest.mark.usefixtures("rough_heat_map")
def test_a_stray_among_the_good_is_named_and_counts_as_lost(make_data, save, tmp_path):
    shutil.copytree(make_data({"good": {}, "rot": {"defect": "rot"}}, 15), tmp_path / "data")
    save(
        tmp_path / "data/good/stray.png",
        np.random.default_rng(0).integers(0, 255, (96, 96, 3), "B"),
    )
    info = train(tmp_path / "data", tmp_path / "m.onnx", backbone=random_weights(0))
    assert "stray.png" in info.notes[0]
    assert info.validation.good_lost >= 1 / 16
    assert b"stray" not in (tmp_path / "m.onnx").read_bytes()


@pytest.mark.usefixtures("rough_heat_map")
def test_real_lemons_are_known_from_an_empty_belt_and_other_crops(
    real_data, thinned, real_backbone, tmp_path
):
    train(thinned("lemons", 8), tmp_path / "m.onnx", backbone=folder_weights(real_backbone))
    model = cropline_models.load(tmp_path / "m.onnx")

    def passed(folder):
        views = (model.classify(read_picture(p)) for p in list_pictures(real_data / folder)[:50])
        return np.mean([fuse([view], model.threshold(1)).verdict == "pass" for view in views])

    assert passed("lemons/test/good") >= 0.9
    others = ["lemons/empty", "citrus-leaves/test/healthy", "weeds/test/no_weed"]
    assert [passed(folder) for folder in others] == [0, 0, 0]


@pytest.mark.usefixtures("rough_heat_map")
def test_bare_ground_does_not_pass_for_a_healthy_leaf(real_data, thinned, real_backbone, tmp_path):
    train(thinned("bean-leaves", 3), tmp_path / "m.onnx", backbone=folder_weights(real_backbone))
    model = cropline_models.load(tmp_path / "m.onnx")
    views = [model.classify(read_picture(p)) for p in list_pictures(real_data / "lemons/empty")]
    assert "pass" not in {fuse([view], 0.5).verdict for view in views}


@pytest.mark.usefixtures("rough_heat_map")
def test_a_noisy_camera_costs_no_good_leaf(real_data, thinned, real_backbone, tmp_path):
    train(thinned("citrus-leaves", 2), tmp_path / "m.onnx", backbone=folder_weights(real_backbone))
    model, random = cropline_models.load(tmp_path / "m.onnx"), np.random.default_rng(0)
    leaves = map(read_picture, list_pictures(real_data / "citrus-leaves/test/healthy"))
    noisy = [np.uint8(random.normal(leaf, 5).clip(0, 255)) for leaf in leaves]
    verdicts = [fuse([model.classify(leaf)], model.threshold(1)).verdict for leaf in noisy]
    assert verdicts.count("pass") >= 0.9 * len(verdicts)
