import json
import os
import re
from pathlib import Path

import pytest

import rigs
from cropline_edge.config.load import CONFIG_BY_RIG, load_config
from cropline_edge.config.template import template
from cropline_models.errors import InputError


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"belt.sped_mm_s": 1}, "belt.sped_mm_s is not a known key. Did you mean speed_mm_s?"),
        ({"camera.1.zzz": 1}, "camera[2].zzz is not a known key. Known here: name,"),
        ({"belt.encoder.pins": 1}, "Did you mean pin?"),
        ({"outlets.passs": "end"}, "Did you mean pass?"),
        ({"ejectors": []}, "Did you mean ejector?"),
        ({"ejector.0.active": None}, "ejector[1].active is missing"),
        ({"ejector.0.pin": 24}, "photo_eye[1].pin = 24 is already used by ejector[1].pin"),
        ({"ejector.0.pin": True}, "ejector[1].pin = True"),
        ({"ejector.0.position_mm": 200}, "no belt speed works"),
        ({"ejector.0.position_mm": float("nan")}, "finite"),
        ({"ejector.0.outlet": "juice"}, "lane 1 has no ejector for outlet 'reject'"),
        ({"ejector.0.lane": 2}, "names lane 2, but belt.lanes = 1"),
        ({"ejector.0.max_on_ms": 50}, "less than the 217 ms"),
        ({"ejector.0.close_lag_ms": 200}, "can't close before the next item"),
        ({"ejector": rigs.ejector(17)}, "write it as [[ejector]]"),
        ({"belt.encoder": None}, "[belt.encoder] or [belt.running]"),
        ({"belt.encoder.mm_per_pulse": 5}, "Use an encoder with 2.5 mm a pulse or less"),
        (rigs.SET_SPEED | {"ejector.0.position_mm": 601}, "or move it to 600 or nearer"),
        (rigs.SET_SPEED | {"camera.*.field_mm": 200}, "until its field_mm is 240 or more"),
        ({"belt.encoder.mm_per_pulse": 0.01}, "highest speed that works is 40 mm/s"),
        ({"model.view_ms": 150, "ejector.0.position_mm": 900}, "classifying falls behind"),
        ({"station.data_dir": "a\0b"}, "control character"),
        ({"gpio": {"backend": "rpi-gpio"}}, "would lose its pulses"),
        ({"camera.0.kind": "rtsp", "camera.0.source": "rtsp://127.0.0.1/a"}, "Use it on a stand"),
        ({"belt.speed_mm_s": "300"}, "belt.speed_mm_s = '300'"),
        ({"camera.0.fps": 2}, "gets too few frames"),
        ({"camera.0.field_mm": 95}, "can't show a whole item"),
        ({"camera.1.name": "top"}, "2 cameras are named 'top'"),
        ({"camera.*.source": "/dev/video0"}, "camera[2].source is also that of camera[1]"),
        ({"camera.0.region_px": [100, 0, 600, 480]}, "reaches outside size_px"),
        ({"camera": rigs.table()["camera"] * 3}, "at most 8"),
        ({"belt.lanes": 2, "camera.*.lanes": [1]}, "no camera sees lane 2"),
        ({"photo_eye.0.position_mm": 400}, "Mount it first"),
        ({"station.name": "a/#"}, "letters, digits"),
        ({"model.k": 4}, "only 3 views"),
        ({"model.max_good_lost": 2}, "less than 1"),
        ({"model.max_good_lost": 0.1, "model.max_bad_passed": 0.1}, "keep one"),
        ({"outlets.reject": "end"}, "both 'end'"),
        ({"station.data_dir": "data\\line"}, "Write / between folders"),
        ({"station.pictures_mb": 1e308}, "station.pictures_mb = 1e+308"),
        ({"format": 2}, "newer cropline"),
    ],
)
def test_a_mistake_is_named_with_its_key(changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        rigs.config(changes)


def test_a_bad_broker_address_does_not_show_the_password():
    with pytest.raises(InputError, match=r"mqtt\.broker") as error:
        rigs.config({"mqtt": {"broker": "http://me:hunter2@127.0.0.1"}})
    assert "hunter2" not in str(error.value)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    clean, windows = tmp_path / "a.toml", tmp_path / "b.toml"
    clean.write_text(template("conveyor"))
    windows.write_text(template("conveyor"), "utf-8-sig", newline="\r\n")
    assert load_config(windows) == load_config(clean)
    assert load_config(clean).station.data_dir == tmp_path / "cropline-data"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(template("conveyor").encode("utf-16"), "Save it as UTF-8", id="utf-16"),
        pytest.param(b"format = 1\nrig = conveyor", "line 2", id="no quotes"),
        pytest.param(b"#" * 2_000_000, "over 1 MB", id="huge"),
        pytest.param(b"", "must say rig", id="empty"),
    ],
)
def test_an_unreadable_config_gets_status_2_and_a_message(cropline, tmp_path, content, message):
    (tmp_path / "c.toml").write_bytes(content)
    done = cropline("check", tmp_path / "c.toml", "--json", status=2)
    assert (done.stdout, message in done.stderr, "c.toml" in done.stderr) == ("", True, True)


def test_init_writes_a_valid_config_and_never_overwrites(cropline, tmp_path):
    path = tmp_path / "line.toml"
    cropline("init", "conveyor", "-o", path)
    checked = json.loads(cropline("check", path, "--json").stdout)
    assert checked["max_speed_mm_s"] > 600
    assert any("model.path" in line for line in checked["missing"])
    path.write_text("mine")
    assert "already exists" in cropline("init", "conveyor", "-o", path, status=2).stderr
    assert path.read_text() == "mine"
    os.mkfifo(pipe := tmp_path / "pipe.toml")
    assert "not a file" in cropline("init", "conveyor", "-o", pipe, status=2).stderr


def test_the_config_reference_names_every_key():
    schemas = [rig.model_json_schema(mode="serialization") for rig in CONFIG_BY_RIG.values()]
    tables = [table for schema in schemas for table in (schema, *schema["$defs"].values())]
    keys = {key for table in tables for key in table["properties"]}
    docs = Path(__file__).parents[2] / "docs"
    words = set(
        re.findall(r"\w+", (docs / "config.md").read_text() + (docs / "devices.md").read_text())
    )
    assert keys - words == set()
