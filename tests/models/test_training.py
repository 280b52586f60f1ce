import shutil

import numpy as np
import pytest

import cropline_models
from cropline_models.errors import InputError
from cropline_models.evaluation import evaluate
from cropline_models.inspection import Inspector
from cropline_models.training import train
from cropline_models.training.backbone import folder_weights, random_weights
from cropline_models.training.plan import Asked, make_plan

pytestmark = pytest.mark.usefixtures("rough_heat_map")


def test_classes_that_differ_only_in_colour_are_separated(make_data, tmp_path):
    looks = {"ripe": {"skin": (40, 120, 200)}, "green": {"skin": (40, 160, 120)}}
    path = tmp_path / "new folder" / "colour.onnx"
    settings = {"good": ["ripe"], "views": 4, "k": 2, "max_good_lost": 0.001, "demo": True}
    info = train(make_data(looks, 6), path, backbone=random_weights(0), **settings)
    model = cropline_models.load(path)
    assert evaluate(Inspector(model), make_data(looks, 10, seed=1)).view_accuracy == 1
    assert model.info == info
    assert (info.k, info.demo, info.validation.extrapolated) == (2, True, True)
    assert model.threshold(4) == model.threshold(4, k=2, max_good_lost=0.001)
    assert model.threshold(4) == info.validation.threshold
    assert {file.name for file in path.parent.iterdir()} == {"colour.onnx", "colour.report.html"}


def test_clean_sides_of_bad_items_are_learnt_as_good(tmp_path, fruit, save):
    for label in "good", "rot":
        for item, view in np.ndindex(12, 3):
            save(tmp_path / f"data/{label}/{item}/{view}.png", fruit(None if view else label))
    info = train(tmp_path / "data", tmp_path / "m.onnx", backbone=random_weights(0))
    model = cropline_models.load(tmp_path / "m.onnx")
    assert (info.rule.views, info.validation.good_lost, info.validation.bad_passed) == (3, 0, 0)
    # Taken at their word, two in five clean views are bad, and would score about 0.4.
    assert np.mean([model.classify(fruit()).score for _ in range(10)]) < 0.2
    assert model.classify(fruit("rot")).score > model.threshold(3)


def test_validation_is_not_fooled_by_pictures_of_the_same_fruit(tmp_path, save):
    random = np.random.default_rng(0)
    for number in range(16):  # Each has its own look, which says nothing about its class.
        look = np.tile(random.integers(0, 255, (3, 3, 3), np.uint8), (16, 16, 1))
        for day in range(3):
            path = tmp_path / "data" / ("good", "bad")[number % 2] / f"f{number}-d{day}.png"
            save(path, look // 2 + random.integers(0, 128, look.shape, np.uint8))
    leaky, grouped = (
        train(tmp_path / "data", tmp_path / "m.onnx", backbone=random_weights(0), group_by=pattern)
        for pattern in (None, r"f\d+")
    )
    assert (leaky.validation.groups, grouped.validation.groups) == (48, 16)
    assert grouped.validation.auroc < 0.8 < leaky.validation.auroc


def test_groups_follow_the_captured_part_and_span_classes(data):
    groups = make_plan(data, Asked(group_by=r"^1?([01])\.")).groups
    assert [n for n, group in enumerate(groups) if group == groups[0]] == [0, 10, 14, 24, 28, 38]
    assert len(set(groups)) == 2 + 30


def test_a_group_that_the_test_part_has_is_not_trained_on(data, fruit, save, tmp_path):
    shutil.copytree(data, tmp_path / "split/train")
    save(tmp_path / "split/test/good/10.png", fruit())
    plan = make_plan(tmp_path / "split", Asked(group_by=r"^1?([01])\."))
    assert len(plan.items) == 42 - 6
    assert not {"0.png", "10.png"} & {item.name for item in plan.items}
    assert plan.notes == ["Items left out because the test part has their group: 6."]


def no_weights():
    pytest.fail("the long work started")


@pytest.mark.parametrize(
    ("output", "settings", "message"),
    [
        ("m.jpg", {}, r"does not end in \.onnx"),
        ("taken.onnx", {}, "is a folder"),
        ("file/m.onnx", {}, "can't be written"),
        ("m.onnx", {"group_by": "("}, "not a regular expression"),
        ("m.onnx", {"group_by": "lot"}, r"matches no item.*0\.png"),
        ("m.onnx", {"group_by": "png"}, "one group"),
        ("m.onnx", {"k": 2}, "k must be"),
    ],
)
def test_mistakes_are_refused_before_the_long_work(data, tmp_path, output, settings, message):
    (tmp_path / "taken.onnx").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        train(data, tmp_path / output, backbone=no_weights, **settings)


@pytest.mark.parametrize(("classes", "count"), [(["good"], 5), (["good", "bad"], 2)])
def test_too_little_data_says_what_to_collect(make_data, tmp_path, classes, count):
    data = make_data({name: {} for name in classes}, count)
    with pytest.raises(InputError, match="Collect 20 or more"):
        train(data, tmp_path / "m.onnx", backbone=no_weights)


def test_a_failed_training_leaves_the_old_model(data, tmp_path):
    shutil.copytree(data, tmp_path / "data")
    (tmp_path / "data/rot/empty.jpg").touch()
    (tmp_path / "m.onnx").write_text("old")
    with pytest.raises(InputError, match=r"empty\.jpg"):
        train(tmp_path / "data", tmp_path / "m.onnx", backbone=random_weights(0))
    assert (tmp_path / "m.onnx").read_text() == "old"


@pytest.mark.soak
def test_real_tomatoes_are_sorted_when_held_out_by_tomato(real_data, real_backbone, tmp_path):
    weights, data = folder_weights(real_backbone), real_data / "tomatoes/train"
    result = train(data, tmp_path / "m.onnx", backbone=weights, group_by=r"tomato\d+").validation
    assert (result.items, result.groups) == (114, 8)
    assert result.view_accuracy > 0.89
    assert result.good_lost + result.bad_passed < 0.07
