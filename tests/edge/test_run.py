"""`cropline run`, with recordings as cameras."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import cv2
import pytest
import tomlkit

import rigs
from brokers import items_in, listening
from cropline_edge.demo.model import train_demo_model
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.sim.simulation import plant_for
from waiting import wait_for

NO_PINS = dict.fromkeys(["belt.encoder", "line_ok", "enable_switch", "photo_eye", "ejector"])
BELT = {"belt.speed_mm_s": 600}


def film(folder, kind):
    """Film a few fruit with the three cameras. Return them, and the config's changes."""
    plant = plant_for(rigs.config(BELT), RenderedProduce(1), 12, 1)
    changes = NO_PINS | BELT | {"camera.*.kind": kind}
    for n, camera in enumerate(plant.config.camera):
        view = plant.view(camera)
        source = folder / (f"{camera.name}.avi" if kind == "video" else camera.name)
        changes[f"camera.{n}.source"] = source.name
        frames = map(view.picture, range(round(plant.end_s * camera.fps)))
        if kind == "video":
            writer = cv2.VideoWriter(str(source), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480))
            list(map(writer.write, frames))
            writer.release()
        else:
            source.mkdir()
            (source / ".DS_Store").write_bytes(b"\0")
            for number, bgr in enumerate(frames):
                cv2.imwrite(str(source / f"frame {number}.JPG"), bgr)
    return plant.fruit, changes


def journal(cropline, config):
    return [json.loads(line) for line in cropline("journal", config, "--json").stdout.splitlines()]


@pytest.mark.parametrize("kind", ["video", "folder"])
def test_three_recordings_give_one_record_a_fruit_on_mqtt(
    cropline, tmp_path, fruit_model, mosquitto, kind
):
    fruit, changes = film(tmp_path, kind)
    changes |= {"model.path": str(fruit_model), "mqtt": {"broker": mosquitto.start()}}
    config = rigs.write_config(tmp_path, changes)
    with listening(mosquitto.url) as messages:
        summary = json.loads(cropline("run", config, "--shadow", "--json").stdout)
        wait_for(lambda: len(items_in(messages)) >= len(fruit))
    records = journal(cropline, config)
    assert items_in(messages) == records
    assert (summary["items"], summary["uninspected"]) == (12, 0)
    assert [r["length_mm"] for r in records] == pytest.approx([f.length_mm for f in fruit], abs=5)
    right = [(r["verdict"] == "pass") == f.good for r, f in zip(records, fruit, strict=True)]
    assert sum(right) >= 11 and summary["rejected"] > 0


def test_the_manuals_trial_finds_four_items_on_a_real_belt(
    cropline, tmp_path, fruit_model, real_data
):
    manual = (Path(__file__).parents[2] / "docs/conveyor.md").read_text()
    example = re.search(r"```toml\n(format = 1.*?)```", manual, re.DOTALL)[1]
    table = tomllib.loads(example)
    shutil.copy(real_data / "conveyor.gif", tmp_path / table["camera"][0]["source"])
    shutil.copy(fruit_model, tmp_path / table["model"]["path"])
    config = tmp_path / "trial.toml"
    config.write_text(tomlkit.dumps(table))
    assert json.loads(cropline("run", config, "--json").stdout)["items"] == 4
    records = journal(cropline, config)
    assert {(r["found_by"], r["double"], r["reason"]) for r in records} == {("camera", False, None)}


def test_run_refuses_the_demos_model(cropline, tmp_path):
    train_demo_model(tmp_path / "model.onnx")
    assert "demo's model" in cropline("run", rigs.write_config(tmp_path), status=2).stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gpio": {"chip": "no-chip"}}, "gpio.chip"),
        ({"enable_switch": None}, "nothing can enable"),
        ({"model.path": "absent.onnx"}, "absent.onnx"),
        (NO_PINS | {"station.shadow": True}, "camera 'top': /dev/v4l/by-path/CHANGE-ME-1"),
        ({"camera.1.kind": "video", "camera.1.source": "station.toml"}, "not a video"),
        ({"camera.1.kind": "folder", "camera.1.source": "."}, "holds no pictures"),
    ],
)
def test_what_is_missing_stops_the_start(cropline, tmp_path, fruit_model, changes, message):
    config = rigs.write_config(tmp_path, {"model.path": str(fruit_model)} | changes)
    assert message in cropline("run", config, status=2).stderr
