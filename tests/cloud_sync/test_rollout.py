"""Retraining and rollout over a small fleet."""

import json

import cv2
import pytest
import sqlalchemy as sa

from cropline_cloud_sync.server import rollout
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.database import id_for
from cropline_cloud_sync.server.learning.supervisor import Supervisor
from cropline_models.errors import InputError
from fleets import BenchStation, Fruit, Server, send_samples
from waiting import wait_for


def test_one_station_first_then_the_rest_and_back_again(
    tmp_path, mosquitto, enrol, started, weak, fruit, cropline
):
    url = mosquitto.start()
    server = started(Server(tmp_path / "server", url, retrain_after_labels=0))
    mqtt = enrol("any", url) | {"broker": url, "random_share": 1.0, "samples_mb_per_hour": 1000}

    def start(name, **more):
        return started(BenchStation(tmp_path / name, weak, mqtt | {"crop": "apples"} | more, name))

    first, second, pears = start("first"), start("second"), start("pears", crop="pears")
    server.station("pears", state="running")
    assert "apples, pears" in server.post("retrain", status=404)["detail"]
    pears.close()
    send_samples(first, server, fruit, 140)
    server.label_all(lambda jpeg: fruit.truth(jpeg).replace("rot", "mould"), crop="apples")
    assert "would forget rot" in server.post("retrain?crop=apples", status=409)["detail"]
    (tmp_path / "more/Rot").mkdir(parents=True)
    for number in range(3):
        cv2.imwrite(str(tmp_path / f"more/Rot/{number}.png"), next(Fruit(["rot"]))[number:])
    for added in (3, 0):
        options = "--data", server.folder, "--crop", "apples", "--json"
        assert (
            json.loads(cropline("add-pictures", tmp_path / "more", *options).stdout)["added"]
            == added
        )
    assert set(server.get("crops")[0]["labels"]) == {"good", "mould", "rot", "scab"}

    path = f"models/{server.post('retrain?crop=apples')['id']}"
    assert "already" in server.post("retrain?crop=apples", status=409)["detail"]
    model = server.until(path, lambda found: found["state"] not in ("queued", "training"), 120)
    scores, sha256 = model["scores"], model["sha256"]
    assert model["state"] == "ready" and scores["trained_on"] + scores["held_out"] == 143
    assert first.rule.model_sha256 == weak.sha256

    pears = start("pears", crop="pears")
    first.sort_until(lambda: server.station("first")["items_per_s"], fruit)
    server.post(f"{path}/approve")
    shadowing = server.until(path, lambda m: [s["state"] for s in m["stations"]] == ["shadow"])
    assert shadowing["stations"][0]["name"] == "first" and not (second.folder / "models").exists()
    first.sort_until(lambda: first.rule.model_sha256 == sha256, fruit)
    first.sort_until(lambda: server.get(path)["state"] == "live", fruit)
    second.sort_until(lambda: second.rule.model_sha256 == sha256, fruit)
    assert not (pears.folder / "models").exists()

    second.close()
    server.post(f"{path}/roll-back")
    wait_for(lambda: first.rule.model_sha256 == weak.sha256)
    second = start("second")
    server.station("second", model=weak.sha256)

    # A file that was changed on the server is refused by the first station, and goes no further.
    stored = server.folder / f"files/models/{sha256}.onnx"
    stored.write_bytes(stored.read_bytes()[::-1])
    for station in (first, second):
        (station.folder / f"models/{sha256}.onnx").unlink()
    server.station("first", model=weak.sha256)
    server.post(f"{path}/approve")
    assert "signed" in server.until(path, lambda found: found["state"] == "halted")["detail"]
    assert first.rule.model_sha256 == second.rule.model_sha256 == weak.sha256


def add_model(home, state):
    with home.engine.begin() as db:
        db.execute(t.crops.insert().values(id=1, name="apples", simulated=False))
        row = {"id": 1, "crop_id": 1, "created_s": 0, "detail": "", "attempt": 0}
        db.execute(t.models.insert().values(state=state, **row))


@pytest.mark.parametrize("state", ["not-better", "failed", "training"])
def test_only_a_model_that_won_can_be_approved(home, state):
    add_model(home, state)
    with home.engine.begin() as db, pytest.raises(InputError, match="can't be rolled out"):
        rollout.approve(db, 1)


def test_a_model_replaces_only_its_forebears_and_a_rollback_starts_no_other(home):
    with home.engine.begin() as db:
        crop_id = id_for(db, t.crops, "apples", False)
        common = {"crop_id": crop_id, "created_s": 0, "detail": "", "attempt": 1}
        for sha256, beaten, state in ("b", "a", "retired"), ("c", "b", "live"), ("d", "b", "ready"):
            scores = {"current_sha256": beaten}
            db.execute(
                t.models.insert().values(sha256=sha256, scores=scores, state=state, **common)
            )
        live = rollout.read_model(db, 2)
        assert [rollout._succeeds(db, live, each) for each in "abdz"] == [True, True, False, False]
        rollout.roll_back(db, 2)
        states = db.scalars(sa.select(t.models.c.state).order_by(t.models.c.id)).all()
    assert states == ["live", "rolled-back", "halted"]


def test_a_training_that_died_does_not_block_the_next(home):
    add_model(home, "training")
    states = []
    for alive in (home.lock("retrain"), home.lock("something else")):
        with alive:
            Supervisor(home).step()
        with home.engine.connect() as db:
            states.append(db.scalar(sa.select(t.models.c.state)))
    assert states == ["training", "failed"]
