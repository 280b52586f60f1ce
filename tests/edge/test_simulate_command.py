import json
import subprocess
import sys

import cv2
import pytest

import rigs
from brokers import items_in, listening
from waiting import wait_for


@pytest.fixture
def config(cropline, tmp_path):
    cropline("init", "conveyor", "-o", tmp_path / "line.toml")
    return tmp_path / "line.toml"


def test_the_same_seed_gives_the_same_run_and_leaves_no_files(cropline, config):
    def run(seed):
        options = ["--items", 40, "--seed", seed, "--fault", "stall", "--fault", "belt-stop"]
        return json.loads(cropline("simulate", config, *options, "--json").stdout)

    first = run(1)
    assert first == run(1) != run(2)
    assert (first["items"], first["misrouted"]) == (40, 0)
    assert list(config.parent.iterdir()) == [config]


def test_simulated_records_reach_the_named_broker_under_their_own_name(
    cropline, tmp_path, mosquitto
):
    config = rigs.write_config(tmp_path, {"mqtt": {"broker": mosquitto.start()}})
    with listening(mosquitto.url) as messages:
        cropline("simulate", config, "--items", 5)
        done = cropline("simulate", config, "--items", 150, "--broker", mosquitto.url, "--json")
        wait_for(lambda: len(items_in(messages)) >= 150)
    items = items_in(messages)
    assert json.loads(done.stdout)["unsent"] == 0
    assert len({item["id"] for item in items}) == len(items) == 150
    assert all(item["simulated"] for item in items)
    assert {message.topic.split("/")[1] for message in messages} == {"line-1-sim"}


def test_a_hung_camera_in_real_time_is_replaced(cropline, tmp_path):
    config = rigs.write_config(tmp_path, {"belt.speed_mm_s": 500})
    options = ["--items", 45, "--seed", 5, "--fault", "camera-block", "--realtime", "--json"]
    done = cropline("simulate", config, *options)
    summary = json.loads(done.stdout)
    assert summary["misrouted"] == 0 and summary["uninspected"] > 0
    assert "alarm ended: camera:" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fault", "gremlins"], "belt-stop"),
        (["--broker", "localhost"], "mqtt://"),
        (["--rate", 50], "at most 3.5 items a second"),
        (["--pictures", "nowhere"], "nowhere"),
        (["--out", "cropline-data"], "real station's records"),
    ],
)
def test_a_bad_option_is_explained(cropline, config, options, message):
    assert message in cropline("simulate", config, *options, status=2, cwd=config.parent).stderr


def test_real_lemons_are_sorted_by_a_model_trained_on_others(
    cropline, config, tmp_path, real_data, thinned, real_backbone
):
    model, lemons = tmp_path / "lemons.onnx", real_data / "lemons"
    cropline("train", thinned("lemons", 3), "-o", model, "--backbone", real_backbone)
    done = cropline("simulate", config, "--model", model, "--pictures", lemons / "test", "--json")
    summary = json.loads(done.stdout)
    assert (summary["misrouted"], summary["uninspected"]) == (0, 0)
    assert summary["good_lost"] <= 0.03 and summary["bad_passed"] <= 0.03


def test_the_demo_runs_without_the_hub(cropline, tmp_path):
    done = cropline("demo", "--items", 30, "--json", cwd=tmp_path)
    summary = json.loads(done.stdout)
    assert "random weights" in done.stderr and "20 of 30" in done.stderr
    assert [summary[key] for key in ("items", "received", "misrouted")] == [30, 30, 0]
    assert summary["bad_passed"] < 0.3
    assert cv2.imread(str(tmp_path / summary["sheet"])).std() > 30
    assert "waste" in summary["grades"] and "pass" not in summary["grades"]
    assert f"Lot {summary['lot']}" in (tmp_path / summary["report"]).read_text()


def test_help_loads_no_heavy_library():
    code = "import sys, cropline_edge.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "cv2", "onnxruntime", "pydantic"} & set(loaded)


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['amqtt'] = None; from cropline_edge.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "demo"], capture_output=True, text=True)
    assert done.returncode == 2 and "`demo` extra" in done.stderr
