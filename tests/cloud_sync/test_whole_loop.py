"""A weak model, corrections, retraining and rollout: real pictures, through mosquitto."""

import itertools
import json
import shutil
import signal

import rigs
from cropline_models.dataset import read_dataset
from cropline_models.pictures import read_picture
from fleets import Server, Service


def test_corrections_give_the_line_a_better_model(
    tmp_path, cropline, mosquitto, enrol, started, fruit, real_data, real_backbone
):
    leaves, weak, station = real_data / "bean-leaves", tmp_path / "weak.onnx", tmp_path / "station"
    items = read_dataset(leaves / "train")
    for item in items:
        fruit.remember(read_picture(item.views[0]), item.label)
    # The first model has seen a few leaves, and only one of the two diseases.
    for label in ("healthy", "angular_leaf_spot"):
        (tmp_path / "few" / label).mkdir(parents=True)
        for item in [item for item in items if item.label == label][:8]:
            shutil.copy(item.views[0], tmp_path / "few" / label)
    cropline("train", tmp_path / "few", "-o", weak, "--backbone", real_backbone)
    mqtt = enrol("line-1", mosquitto.url) | {"random_share": 0.7, "samples_mb_per_hour": 1000}
    config = rigs.write_config(tmp_path, {"mqtt": mqtt, "camera": rigs.table()["camera"][:1]})
    settings = {"backbone": str(real_backbone), "retrain_after_labels": 0, "shadow_items": 30}
    server = started(Server(tmp_path / "server", mosquitto.start_closed(), **settings))
    line = (
        "simulate",
        config,
        "--model",
        weak,
        "--out",
        station,
        "--broker",
        mosquitto.url,
        "--json",
    )

    def sort(part, count):
        return json.loads(cropline(*line, "--pictures", leaves / part, "--items", count).stdout)

    sort("train", 450)
    server.label_all(fruit.truth)
    model = json.loads(cropline("retrain", "--data", server.folder, "--json").stdout)
    assert model["state"] == "ready" and "bean_rust" in server.get("crops")[0]["labels"]
    before = sort("test", 261)

    running = started(Service(*line, "--pictures", leaves / "train", "--items", 50_000))
    server.station("line-1-sim", state="running")
    server.post(f"models/{model['id']}/approve")
    server.until(f"models/{model['id']}", lambda found: found["state"] == "live")
    server.until("stations/line-1-sim/items", lambda last: last[0]["model"] == model["sha256"])
    running.process.send_signal(signal.SIGINT)
    running.process.communicate(timeout=60)
    journal = list(map(json.loads, cropline("journal", station, "--json").stdout.splitlines()))
    swapping = journal[450 + 261 :]
    assert [record["number"] for record in swapping] == list(range(1, len(swapping) + 1))
    assert len(list(itertools.groupby(record["model"] for record in swapping))) == 2
    assert not any(record["late"] for record in swapping)

    after = sort("test", 261)
    mistakes = [round(86 * run["good_lost"] + 175 * run["bad_passed"]) for run in (before, after)]
    print(f"Mistakes on 261 unseen leaves, before and after: {mistakes}. Scores: {model['scores']}")
    assert mistakes[1] < mistakes[0] / 2 and after["misrouted"] == 0
    assert server.station("line-1-sim")["items"] == len(journal) + 261
