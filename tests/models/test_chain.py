import json

import onnx
import pytest

import cropline_models
from cropline_models.calibration import Rule, to_log_odds
from cropline_models.fusion import fuse
from cropline_models.info import METADATA_KEY, HeldOut
from cropline_models.training import heat, train
from cropline_models.training.backbone import random_weights
from cropline_models.training.chaining import write_chain

LIME, PLUM = {"skin": (40, 160, 80)}, {"skin": (130, 40, 110)}


@pytest.fixture(scope="module")
def folder(cropline, make_data, model_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chain")
    # On limes, speckles are normal.
    limes = make_data({"good": LIME | {"defect": "scab"}, "rot": LIME | {"defect": "rot"}}, 8)
    kinds = make_data({"Lemon": {}, "lime": LIME | {"defect": "scab"}, "plum": PLUM}, 8)
    links = f"lemon={model_path}", f"lime={folder / 'lime.onnx'}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(heat, "_SHOWINGS", 4)  # Only the lemons' map is looked at.
        train(limes, folder / "lime.onnx", backbone=random_weights(0))
        said = cropline("chain", kinds, *links, "-o", folder / "chain.onnx", "--backbone", "random")
    assert "will be uninspected: plum" in said.stdout
    return folder


def test_each_produce_is_judged_by_its_own_model(folder, fruit):
    chain = cropline_models.load(folder / "chain.onnx")
    pictures = [fruit(), fruit("scab"), fruit("scab", **LIME), fruit("rot", **LIME), fruit(**PLUM)]
    decisions = [fuse([chain.classify(picture)], chain.threshold(1)) for picture in pictures]
    assert [(each.verdict, each.label) for each in decisions] == [
        ("pass", "Lemon-Good"),
        ("reject", "Lemon-scab"),
        ("pass", "lime-good"),
        ("reject", "lime-rot"),
        ("uninspected", None),
    ]
    assert chain.defect_map(fruit("rot")).max() > 127


def test_a_budget_holds_for_every_produce(folder, model_path):
    chain = cropline_models.load(folder / "chain.onnx")
    assert chain.threshold(1) == pytest.approx(0.5)
    common = to_log_odds(chain.threshold(6, max_good_lost=0.001))
    for name, path in ("Lemon", model_path), ("lime", folder / "lime.onnx"):
        own = to_log_odds(cropline_models.load(path).threshold(6, max_good_lost=0.001))
        assert common + chain.info.shifts[name] >= own - 1e-6


def test_bad_passed_is_unknown_if_one_model_has_seen_no_bad_item(model_path, tmp_path):
    graph, info = onnx.load(model_path), cropline_models.load(model_path).info
    changes = {"held_out": HeldOut(good=info.held_out.good, bad=[]), "rule": Rule(1, 1, 0.1)}
    onnx.helper.set_model_props(
        graph, {METADATA_KEY: info.model_copy(update=changes).model_dump_json()}
    )
    onnx.save(graph, tmp_path / "day-one.onnx")
    links = {"rot": model_path, "scab": tmp_path / "day-one.onnx"}
    assert not write_chain(model_path, links, tmp_path / "c.onnx", backbone=None).held_out.bad


def test_a_line_runs_it(cropline, folder, make_data):
    data = make_data({"Lemon-Good": {}, "lime-rot": LIME | {"defect": "rot"}}, 5, 1)
    cropline("init", "conveyor", "-o", folder / "c.toml")
    options = "--model", folder / "chain.onnx", "--pictures", data, "--items", 10, "--json"
    said = json.loads(cropline("simulate", folder / "c.toml", *options).stdout)
    assert (said["misrouted"], said["good_lost"], said["bad_passed"]) == (0, 0, 0)


@pytest.mark.parametrize(
    ("link", "output", "message"),
    [
        ("pear=lime.onnx", "x.onnx", "knows no pear"),
        ("lime.onnx", "x.onnx", "name each produce once"),
        ("good=chain.onnx", "x.onnx", "is a chain itself"),
        ("good=lime.onnx", "lime.onnx", "another name"),
    ],
)
def test_mistakes_are_refused(cropline, folder, link, output, message):
    assert (
        message in cropline("chain", "lime.onnx", link, "-o", output, status=2, cwd=folder).stderr
    )
