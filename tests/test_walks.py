"""Follows the manual as a reader would, on rendered fruit and simulated machines."""

import json
import re
import shutil
import tomllib
from pathlib import Path
from random import Random

import cv2
import numpy as np
import pytest

from cropline_edge.config.load import parse_config
from cropline_edge.sim.camera import BELT_BGR, paste
from cropline_edge.sim.rendered import RenderedProduce, render
from cropline_edge.sim.simulation import plant_for
from cropline_models.training import train
from cropline_models.training.backbone import random_weights
from pages import PAGES, blocks
from walker import Walker

EJECTOR, STEP, LINE_OK, NOZZLES = 17, 12, 27, [9, 10, 11, 12, 13, 16, 17, 18]


def photograph(path, label, side_px=96, behind=BELT_BGR):
    bgr = np.full((side_px, side_px, 3), behind, np.uint8)
    fruit = render(path.name, label, Random(path.name).uniform(-30, 30), 96, ((70, 190, 130),))
    paste(bgr, fruit, side_px / 2, side_px / 2)
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), bgr)


def film(path):
    """One fruit passes the camera of the conveyor guide's trial."""
    config = parse_config(tomllib.loads(blocks("conveyor", "toml")[0].text), path)
    plant, (camera,) = plant_for(config, RenderedProduce(0), 1), config.camera
    view, code = plant.view(camera), cv2.VideoWriter.fourcc(*"mp4v")
    writer = cv2.VideoWriter(str(path), code, camera.fps, camera.size_px)
    for number in range(round(plant.end_s * camera.fps)):
        writer.write(view.picture(number))
    writer.release()


@pytest.fixture(scope="module")
def belongings(tmp_path_factory):
    """The files that the pages suppose a reader to have."""
    folder = tmp_path_factory.mktemp("belongings")
    for part, count in ("train", 8), ("test", 2):
        for label, number in ((label, n) for label in ("good", "rot") for n in range(count)):
            photograph(folder / f"pictures/{part}/{label}/{part}-{label}-{number}.jpg", label)
    for name in "fruit.jpg", "folder-of-views/1.jpg", "folder-of-views/2.jpg", "photos/1.jpg":
        photograph(folder / name, "rot", 160)
    photograph(folder / "field/1.jpg", "good", 160, behind=(60, 80, 120))
    film(folder / "belt.mp4")
    train(folder / "pictures", folder / "model.onnx", backbone=random_weights(0))
    return folder


@pytest.fixture(params=["short", pytest.param("as written", marks=pytest.mark.soak)])
def reader(request, belongings, tmp_path, monkeypatch, capsys):
    shutil.copytree(belongings, tmp_path, dirs_exist_ok=True)
    short = request.param == "short"
    backbone = "random" if short else request.getfixturevalue("real_backbone")
    return Walker(tmp_path, monkeypatch, capsys, backbone, short)


def count(pattern, text):
    return int(re.search(pattern, text)[1])


def test_the_readme_goes_from_pictures_to_a_report(reader):
    Path("model.onnx").unlink()
    reader.follow("README")
    assert "any of 3 views" in reader.said("train")
    assert " 0 misrouted" in reader.said("simulate")
    assert count(r"(\d+) items", reader.said("report")) == count(r"(\d+) ", reader.said("simulate"))
    assert Path("trial.html").stat().st_size


def test_the_conveyor_guide_ejects_only_after_its_shadow_run(reader):
    shutil.rmtree("pictures")
    Path("model.onnx").unlink()
    reader.follow("conveyor")
    for command in "collect", "run line.toml --shadow":
        assert reader.switched(command) == [LINE_OK]
    assert "reject" in reader.said("journal line.toml")
    assert set(reader.switched("run line.toml")) == {LINE_OK, EJECTOR}
    assert count(r"(\d+) items", reader.said("report")) == count(r"(\d+) ", reader.said("run line"))
    assert (
        count(r"(\d+) ", reader.said("run trial")) == reader.said("journal trial").count("\n") > 0
    )


def test_the_stand_guide_turns_the_motor_and_signals_each_verdict(reader):
    shutil.rmtree("pictures")
    Path("model.onnx").unlink()
    reader.follow("stand")
    assert reader.switched("turn").count(STEP) == 1600
    lamps = {"collect": 0, "run": count(r"(\d+) items", reader.said("report"))}
    for command, expected in lamps.items():
        assert sum(pin in (16, 17, 22) for pin in reader.switched(command)) == expected
    assert lamps["run"] > 0


def test_the_sprayer_guide_sprays_fallow_ground_and_then_learns_a_crop(reader):
    Path("model.onnx").unlink()
    reader.follow("sprayer")
    assert Path("found/compare.html").exists()
    assert reader.switched("flush") == [LINE_OK, *NOZZLES]
    totals = json.loads(Path("field.geojson").read_text())["totals"]
    assert 0 < totals["sprayed_m2"] < totals["covered_m2"] / 2
    for command in "collect", "run sprayer.toml --shadow":
        assert reader.switched(command) == [LINE_OK]
    assert "crop (passes), weed" in reader.said("train")
    assert "(weed)" in reader.said("journal")


def test_the_training_and_measuring_pages_judge_and_size_a_fruit(reader):
    reader.follow("training")
    assert len(reader.said("inspect").splitlines()) == 2
    reader.follow("measuring")
    assert json.loads(reader.said("measure"))["diameter_mm"] == pytest.approx(96 * 0.3, abs=0.5)


def test_the_recipes_and_reports_pages_follow_a_lot(reader):
    reader.type("init", "conveyor", "-o", "line.toml")
    reader.follow("recipes")
    assert "would change grade" in reader.said("recipe try")
    reader.type("shift", "start", "line.toml", "night")
    reader.type("run", "line.toml")
    reader.follow("reports")
    assert "apples" in reader.said("report line.toml --lot A-1042")
    assert json.loads(reader.said("report line.toml --shift"))["items"] > 0
    assert "A-1042" in Path("A-1042.csv").read_text()


@pytest.mark.soak
@pytest.mark.parametrize("reader", ["as written"], indirect=True)
def test_the_models_and_segmentation_pages_write_their_files(reader):
    for name in "lemons.onnx", "tomatoes.onnx":
        shutil.copy("model.onnx", name)
    for produce, behind in ("lemon", BELT_BGR), ("tomato", (30, 30, 200)):
        for number in range(6):
            photograph(Path(f"produce/{produce}/{produce}-{number}.jpg"), "good", 110, behind)
    reader.follow("models")
    reader.follow("segment")
    written = "day-one.onnx", "mixed.onnx", "masks/1.png", "trial/compare.html"
    assert [name for name in written if not Path(name).exists()] == []


PYTHON_BLOCKS = {
    f"{page}-{number}": block.text
    for page in PAGES
    for number, block in enumerate(blocks(page, "python"), 1)
}


@pytest.mark.parametrize("text", PYTHON_BLOCKS.values(), ids=PYTHON_BLOCKS)
def test_every_python_block_runs_and_prints_its_result(text, belongings, monkeypatch, capsys):
    monkeypatch.chdir(belongings)
    exec(text, {})
    assert capsys.readouterr().out
