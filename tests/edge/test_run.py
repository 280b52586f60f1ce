"""`cropline run`, with recordings as cameras."""

import json
import os
import re
import shutil
import socket
import tomllib
from pathlib import Path

import cv2
import pytest
import tomlkit

import rigs
from brokers import items_in, listening
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.sim.simulation import plant_for
from waiting import wait_for

NO_PINS = dict.fromkeys(["belt.encoder", "line_ok", "enable_switch", "photo_eye", "ejector"])
BELT = {"belt.speed_mm_s": 600}


def film(folder, kind, count=12):
    """Film a few fruit with the three cameras. Return them, and the config's changes."""
    plant = plant_for(rigs.config(BELT), RenderedProduce(1), count, 1)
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
    assert {(r["found_by"], r["double"]) for r in records} == {("camera", False)}
    assert {r["reason"] for r in records} <= {None, "foreign"}  # The model knows rendered fruit.


def test_run_refuses_the_demos_model(cropline, demo_model, tmp_path):
    cached = max(Path(os.environ["XDG_CACHE_HOME"]).glob("cropline/demo-*.onnx"))
    (tmp_path / "model.onnx").symlink_to(cached)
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


def test_collected_items_train_a_model(cropline, tmp_path):
    _, changes = film(tmp_path, "video", 4)
    config, data = rigs.write_config(tmp_path, changes), tmp_path / "data"
    for label, options, items in ("good", [], 4), ("rot é", ["--items", 3], 3):
        done = cropline("collect", config, "--class", label, "-o", data, "--json", *options)
        assert json.loads(done.stdout)["items"] == items
    names = {tuple(sorted(view.name for view in item.iterdir())) for item in data.glob("*/*")}
    assert names == {("left-1.jpg", "right-1.jpg", "top-1.jpg")}
    done = cropline("train", data, "-o", tmp_path / "m.onnx", "--backbone", "random", "--json")
    assert json.loads(done.stdout)["pictures"] == 21
    assert (
        "folder's name"
        in cropline("collect", config, "--class", "../x", "-o", data, status=2).stderr
    )


def test_an_unreadable_frame_ends_the_run_with_its_name(cropline, tmp_path, fruit_model):
    _, changes = film(tmp_path, "folder", 1)
    (tmp_path / "left" / "frame 20.JPG").write_bytes(b"")
    config = rigs.write_config(tmp_path, changes | {"model.path": str(fruit_model)})
    assert "frame 20.JPG" in cropline("run", config, "--shadow", status=2).stderr


JUMPING_CLOCK = """
import pathlib, threading, time, time_machine
clock = time_machine.travel(time.time() - 366 * 86400).start()
def jump():
    while not list(pathlib.Path({folder!r}).glob("cropline-data/pictures/*")):
        time.sleep(0.05)
    clock.shift(366 * 86400)
threading.Thread(target=jump, daemon=True).start()
"""


def test_12_24_it_sorts_with_no_network_and_through_a_jump_of_the_clock(
    cropline, tmp_path, fruit_model, mosquitto
):
    fruit, changes = film(tmp_path, "video")
    changes |= {"model.path": str(fruit_model), "mqtt": {"broker": mosquitto.url}}  # Not started.
    config = rigs.write_config(tmp_path, changes)
    # Every process loads this. Its calendar jumps by a year once the first fruit is rejected.
    (tmp_path / "sitecustomize.py").write_text(JUMPING_CLOCK.format(folder=str(tmp_path)))
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NOTIFY_SOCKET": f"@{tmp_path}"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path}")
        assert "can't be reached" in cropline("run", config, "--shadow", env=environment).stderr
        assert {systemd.recv(99, socket.MSG_DONTWAIT) for _ in range(5)} == {b"READY=1\nWATCHDOG=1"}
    records = journal(cropline, config)
    assert [record["number"] for record in records] == list(range(1, len(fruit) + 1))
    assert {record["reason"] for record in records} == {None}
    assert records[0]["time"][:4] < records[-1]["time"][:4]
