import gzip
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

import rigs
from cropline_edge.core.lane import Lane
from cropline_edge.fleet.control_client import ask
from cropline_edge.fleet.recipes import read_recipe
from cropline_edge.replay import writer as writer_module
from cropline_edge.replay.player import Player
from cropline_edge.replay.trial import Trial
from cropline_edge.replay.writer import Writer
from cropline_edge.station.any_green import AnyGreen
from cropline_models.errors import InputError
from recipes import GOOD, GRADED, grade, rule, write_recipe
from waiting import wait_for

LINE = rigs.MEASURING | rigs.outlets("bags", "trays") | {"belt.speed_mm_s": 500}
ALL_TO_TRAYS = {"grades": {"all": grade("trays")}, "rule": [rule("any", "all")]}
INPUTS = "001/inputs.jsonl.gz"


@pytest.fixture(scope="module")
def lot(tmp_path_factory, demo_model, fruit_model):
    """A measured lot with faults, whose recipe and model change half-way."""
    folder = tmp_path_factory.mktemp("lot")
    write_recipe(folder / "recipes", "a", GRADED)
    write_recipe(folder / "recipes", "b", ALL_TO_TRAYS | {"model": str(fruit_model)})
    changes = LINE | {"station.recipes_dir": str(folder / "recipes")}
    changes["camera.0.source"] = "secret"

    def tamper(simulation):
        simulation.choices, attend, orders = {"recipe": "a"}, simulation._attend, [{"recipe": "b"}]

        def change_halfway(line, at_ns):
            if orders and max(line.core.lanes[1].items, default=0) >= 16:
                ask(folder, orders.pop())
            return attend(line, at_ns)

        simulation._attend = change_halfway

    faults = ["stall", "touching", "flicker"]
    run = rigs.recorded(folder, demo_model, changes, items=24, faults=faults, tamper=tamper)
    return SimpleNamespace(folder=folder, records=run.records)


def tried(folder, model=None, recipe=None):
    player = Player(folder / "001")
    trial = Trial(player, model, recipe and read_recipe(recipe, player.config))
    for finished in (each for each in player.play() if each.item):
        trial.add(finished)
    assert player.difference is None
    return trial.result()


def rewritten(lot, folder, change):
    """Copy the inputs, through `change(bytes)`."""
    (folder / "001").mkdir(exist_ok=True)
    text = gzip.decompress((lot.folder / INPUTS).read_bytes())
    (folder / INPUTS).write_bytes(gzip.compress(change(text), 1))
    return folder


def passing_all(model):
    return SimpleNamespace(
        sha256="lenient", info=model.info, threshold=lambda *_, **__: 0.5, classify=lambda _: GOOD
    )


def test_a_replay_gives_the_same_records_through_a_change_of_recipe_and_model(lot):
    player = Player(lot.folder / "001")
    replayed = [finished.record for finished in player.play()]
    assert (player.difference, player.ending) == (None, "the station stopped")
    assert len({(record["recipe"], record["model"]) for record in replayed}) == 2
    assert any(record["measures"] for record in replayed)
    for ours, theirs in zip(replayed, lot.records, strict=True):
        assert all(ours[key] == theirs[key] for key in ours.keys() - {"views"})
    assert "secret" not in json.dumps(player.header.config)


def test_the_recorded_views_give_their_recorded_scores(lot, demo_model):
    player = Player(lot.folder / "001")
    trial, compared = Trial(player, demo_model, None), 0
    for record, views, _ in player.play():
        for view in views if record["model"] == demo_model.sha256 else ():
            assert not view.prediction or trial._predict(view) == view.prediction
            compared += bool(view.prediction)
    assert compared > 30


def test_another_model_or_recipe_is_told_by_what_it_changes(lot, demo_model):
    lenient = tried(lot.folder, passing_all(demo_model))
    unsold = {record["number"] for record in lot.records if record["verdict"] != "pass"}
    named = [example for change in lenient["changes"] for example in change["examples"]]
    assert named and {example["number"] for example in named} <= unsold
    assert all((lot.folder / "001" / name).exists() for each in named for name in each["views"])
    assert lenient["grades"]["reject"]["after"] == 0 < lenient["grades"]["reject"]["before"]
    regraded = tried(lot.folder, recipe=write_recipe(lot.folder / "recipes", "c", ALL_TO_TRAYS))
    assert regraded["sold_after"] == sum(record["verdict"] == "pass" for record in lot.records)


def test_fruit_that_a_stand_left_at_their_first_bad_view_are_not_judged(tmp_path, demo_model):
    run = rigs.recorded(tmp_path, demo_model, {"rig": "stand"}, items=4, seed=2)
    cut_short = sum(any(view["score"] is None for view in r["views"]) for r in run.records)
    result = tried(tmp_path, passing_all(demo_model))
    assert 0 < cut_short == result["stopped_early"] == 4 - result["items"]


def test_a_sprayer_that_measures_is_replayed(tmp_path):
    run = rigs.recorded(tmp_path, AnyGreen(), {"rig": "sprayer", "measure": {}}, items=6)
    player = Player(tmp_path / "001")
    figures = [finished.record.get("measures") for finished in player.play()]
    assert any(figures) and figures == [record.get("measures") for record in run.records]
    with pytest.raises(InputError, match="green on brown"):
        tried(tmp_path, AnyGreen())


def test_a_core_that_decides_otherwise_is_caught(lot, monkeypatch):
    monkeypatch.setattr("cropline_edge.core.geometry.inset_mm", lambda *_: 1.0)
    player = Player(lot.folder / "001")
    assert list(player.play()) == [] and player.difference["input"] == "take_commands"


def test_a_crash_of_the_core_is_reproduced(tmp_path, demo_model, monkeypatch):
    monkeypatch.setattr(Lane, "_finish", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rigs.recorded(tmp_path, demo_model, items=1)
    player = Player(tmp_path / "001")
    assert list(player.play()) == [] and player.difference is None
    assert "ZeroDivisionError" in player.crash


def test_the_command_fails_on_a_difference_and_advises_on_what_is_no_recording(
    cropline, lot, tmp_path
):
    changed = rewritten(lot, tmp_path, lambda text: text.replace(b'"pass"', b'"reject"'))
    assert "differs" in cropline("replay", changed, status=1).stdout
    shutil.rmtree(tmp_path / "001")
    shutil.copy(lot.folder / "journal.db", tmp_path)
    for path in tmp_path, rigs.write_config(tmp_path):
        message = cropline("replay", path, status=2).stderr
        assert "--record DIR" in message and "recipe try" in message
    assert "all -> " in cropline("replay", lot.folder, "--recipe", "a").stdout


def test_a_damaged_recording_is_refused_or_told_apart(lot, tmp_path):
    rng, outcomes = Random(0), set()

    def damaged(text):
        lines = text.split(b"\n")[:400]
        n = rng.choice([0, rng.randrange(400)])
        parts = lines[n].split(b",")
        parts[rng.randrange(len(parts))] = rng.choice([b"null", b"[]", b'"x"', b"-1", b"{", b"NaN"])
        return b"\n".join([*lines[:n], b",".join(parts), *lines[n + 1 :]])

    for _ in range(40):
        try:
            player = Player(rewritten(lot, tmp_path, damaged) / "001")
            list(player.play())
            outcomes.add("cut short" in player.ending)
        except InputError as error:
            outcomes.add("inputs.jsonl.gz" in str(error))
    assert outcomes == {True}
    with pytest.raises(InputError, match="has format 2"):
        Player(rewritten(lot, tmp_path, lambda t: t.replace(b":1,", b":2,", 1)) / "001")


def test_a_killed_station_leaves_a_recording_that_replays(cropline, tmp_path, fruit_model):
    config = rigs.write_config(tmp_path, {"belt.speed_mm_s": 700})
    command = [Path(sys.executable).with_name("cropline"), "simulate", config, "--realtime"]
    command += ["--model", fruit_model, "--record", tmp_path, "--out", tmp_path / "out"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as station:
        try:
            wait_for(lambda: len(list(tmp_path.glob("001/views/*"))) > 24, 60)
        finally:
            station.kill()
    summary = json.loads(cropline("replay", tmp_path, "--model", fruit_model, "--json").stdout)
    assert summary["identical"] and "cut short" in summary["ending"]
    assert summary["trial"]["items"] > 0 == summary["trial"]["changed"]


def test_at_its_limit_a_recording_gives_up_views_first_and_sorting_goes_on(tmp_path, demo_model):
    run = rigs.recorded(tmp_path, demo_model, items=30, max_mb=0.5)
    views, ended = run.summary["alarms"]
    assert "leaves out views" in views and "limit of 0.5 MB" in ended
    assert (run.summary["records"], run.summary["misrouted"]) == (30, 0)
    assert sum(file.stat().st_size for file in tmp_path.glob("001/**/*.*")) < 0.55e6
    result = tried(tmp_path, demo_model)
    assert result["items"] > 0 == result["changed"] and result["without_pictures"] > 0
    with closing(Writer(tmp_path, 0.5, realtime=False)) as restarted:
        restarted.add("[]")
    assert "limit" in restarted.ended and not (tmp_path / "002").exists()


def test_a_stalled_disk_holds_up_no_caller_and_fills_no_memory(tmp_path, monkeypatch):
    mended, usage = threading.Event(), shutil.disk_usage(os.sep)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: mended.wait() and usage)
    with closing(Writer(tmp_path, 1, realtime=True)) as writer:
        bgr = np.zeros((1000, 1000, 3), np.uint8)
        for _ in range(writer_module.MAX_WAITING_ENTRIES + 1):
            writer.add("[]")
        for number in range(30):
            writer.add_view(f"views/{number}.png", bgr)
        ended, left_out = writer.ended, writer.views_left_out
        mended.set()
    assert (ended, left_out) == ("the disk was too slow", 8)
    lines = gzip.decompress((tmp_path / INPUTS).read_bytes()).splitlines()
    assert len(lines) == writer_module.MAX_WAITING_ENTRIES + 1 and b"too slow" in lines[-1]
