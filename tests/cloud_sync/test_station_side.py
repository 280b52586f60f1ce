"""A station's trial of a new model, its stored choices, and its samples."""

import hashlib
import json
import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import cropline_models
import rigs
from cropline_cloud_sync.protocol import MAX_MESSAGE_BYTES
from cropline_cloud_sync.protocol.messages import CHUNK_BYTES, Budget, Chunk, Install, SetThreshold
from cropline_cloud_sync.protocol.signing import public_text
from cropline_edge.config.mqtt import for_simulation
from cropline_edge.core.item import Finished
from cropline_edge.fleet import trial as trial_module
from cropline_edge.fleet.grading import Grading
from cropline_edge.fleet.past_models import past_model
from cropline_edge.fleet.sampler import BURST_S, Sampler
from cropline_edge.fleet.trial import ModelTrial
from cropline_edge.station.rules import rules_by_lane
from cropline_hardware.units import SECOND
from cropline_models.calibration import Rule
from cropline_models.errors import InputError
from fleets import BenchStation, judged

BROKER = {"broker": "mqtt://127.0.0.1:1"}


class PowerCut(BaseException):
    pass


@pytest.fixture
def boot(tmp_path, weak, home):
    mqtt = BROKER | {"server_key": public_text(home.key)}
    config = rigs.config(
        {
            "station.data_dir": str(tmp_path),
            "station.recipes_dir": str(tmp_path / "recipes"),
            "mqtt": mqtt,
        }
    )
    return lambda model=weak: Grading(config, model, rules_by_lane, simulated=False)


def trial_of(grading, onnx, view_ms=1000, **changes):
    order = {"sha256": hashlib.sha256(onnx).hexdigest(), "size_bytes": len(onnx), "attempt": 1}
    order |= {"crop": "any", "shadow_items": 20, "expected_reject_rate": 0.5}
    return ModelTrial(Install(**order | changes), grading, view_ms)


def download(trial, onnx, chunks=1000):
    """Return the offsets that were asked for."""
    offsets = []
    while trial.report.state == "downloading" and len(offsets) < chunks:
        if fetch := trial.step(0.0):
            offsets.append(fetch.offset)
            chunk = Chunk(**fetch.model_dump(), data=onnx[fetch.offset :][:CHUNK_BYTES])
            trial.on_chunk(chunk)
            trial.on_chunk(chunk)  # A repeat must do no harm.
    return offsets


def install(grading, onnx, fruit, **changes):
    trial = trial_of(grading, onnx, **changes)
    download(trial, onnx)
    before = grading.now
    while trial.report.state == "shadow":
        assert grading.now is before
        trial.shadow(judged(before.rules[1], [next(fruit)]))
    return trial.report


def test_a_download_resumes_after_a_restart(boot, better_path):
    onnx = better_path.read_bytes()
    assert download(trial_of(boot(), onnx), onnx, 3) == [0, CHUNK_BYTES, 2 * CHUNK_BYTES]
    trial = trial_of(boot(), onnx)
    assert download(trial, onnx)[0] == 3 * CHUNK_BYTES
    assert trial.report.state == "shadow"


def test_a_model_outlasts_a_restart_and_can_be_rolled_back(boot, better_path, weak, fruit):
    report = install(boot(), better_path.read_bytes(), fruit)
    grading = boot()
    assert (report.state, grading.now.rules[1].model_sha256) == ("running", report.sha256)
    grading.roll_back(report.sha256)
    assert grading.now.model is boot().now.model is weak


def test_what_is_not_signed_sound_quick_and_plausible_is_refused(
    boot, better_path, demo_model, weak, fruit, monkeypatch
):
    onnx, grading = better_path.read_bytes(), boot()
    middle = len(onnx) // 2
    corrupted = onnx[:middle] + onnx[middle : middle + 8000][::-1] + onnx[middle + 8000 :]
    demo = next(Path(os.environ["XDG_CACHE_HOME"]).rglob("demo-*.onnx")).read_bytes()
    assert "server signed" in install(grading, onnx, fruit, sha256="0" * 64).detail
    assert "damaged" in install(grading, b"not a model", fruit).detail
    assert install(grading, corrupted, fruit).state == "failed"
    assert "demo" in install(grading, demo, fruit).detail
    grading.set_threshold(SetThreshold(score=0.999999))
    assert "in shadow" in install(grading, onnx, fruit, expected_reject_rate=0.0).detail
    monkeypatch.setattr(trial_module, "SLOWER_ALLOWED", 0.01)
    assert "ms a view" in install(grading, onnx, fruit, view_ms=0.001).detail
    assert grading.now.model is boot().now.model is weak


def test_a_power_cut_at_any_sync_leaves_the_old_model_or_the_new(
    boot, better_path, weak, fruit, monkeypatch
):
    onnx, survivors = better_path.read_bytes(), []
    for syncs_left in range(100):
        countdown = iter(range(syncs_left))

        def sync(_descriptor, countdown=countdown):
            if next(countdown, None) is None:
                raise PowerCut

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", sync)
            try:
                install(boot(), onnx, fruit)
                break
            except PowerCut:
                pass
        after = boot()
        assert after.problem is None
        survivors.append(after.now.model.sha256)
    assert set(survivors) == {weak.sha256, hashlib.sha256(onnx).hexdigest()}


def test_a_damaged_model_or_state_is_survived_with_an_alarm(
    boot, better_path, weak, fruit, tmp_path
):
    sha256 = install(boot(), better_path.read_bytes(), fruit).sha256
    (tmp_path / f"models/{sha256}.onnx").write_bytes(b"")
    grading = boot()
    assert grading.now.model is weak and "damaged" in grading.problem
    (tmp_path / "fleet.json").write_bytes(b"\0" * 10)
    grading = boot()
    assert grading.now.state.paused and "fleet.json" in grading.problem


def test_a_budget_outlasts_a_new_model_and_a_fixed_score_does_not(boot, better_path, fruit):
    grading = boot()
    grading.set_threshold(SetThreshold(budget=Budget(max_bad_passed=0.01)))
    grading.set_threshold(SetThreshold(score=0.4))
    assert boot().now.rules[1].threshold == grading.profile().current.threshold == 0.4
    install(grading, better_path.read_bytes(), fruit)
    assert grading.now.rules[1].threshold == grading.now.model.threshold(3, max_bad_passed=0.01)
    choices = grading.profile().choices
    assert choices[0].good_lost > choices[-1].good_lost
    assert choices[0].bad_passed < choices[-1].bad_passed


def test_the_server_is_told_a_budget_that_was_given_only_in_training(boot, weak_path):
    model = cropline_models.load(weak_path)
    model.info = model.info.model_copy(update={"rule": Rule(1, max_bad_passed=0.01)})
    assert boot(model).profile().budget == Budget(max_bad_passed=0.01)


def test_a_new_model_is_tried_on_items_that_are_foreign_to_the_old(boot, better_path, fruit):
    onnx, grading = better_path.read_bytes(), boot()
    download(trial := trial_of(grading, onnx), onnx)
    for reason in [None, "foreign"] * 20:
        assert trial.report.state == "shadow"
        item = judged(grading.now.rules[1], [next(fruit)])
        item.record.update(verdict="uninspected", reason=reason)
        trial.shadow(item)
    assert trial.report.state == "running"


def test_a_recipe_changes_model_and_crop_and_its_name_is_no_path(boot, better_path, tmp_path):
    (tmp_path / "recipes").mkdir()
    recipe = f'format = 1\nmodel = "{better_path}"\ncrop = "pears"\nmax_good_lost = 0.1\n'
    for path in ("recipes/pears.toml", "outside.toml"):
        (tmp_path / path).write_text(recipe)
    (tmp_path / "recipes/typo.toml").write_text(recipe + "max_good_los = 1")
    grading = boot()
    grading.change(recipe="pears")
    for name, message in ("../outside", "no recipe"), ("typo", "max_good_los"):
        with pytest.raises(InputError, match=message):
            grading.change(recipe=name)
    now = boot().now
    assert (now.crop, now.budget.max_good_lost, len(now.model.info.classes)) == ("pears", 0.1, 3)


def test_a_missing_recipe_costs_nothing_else_and_its_alarm_stays(boot, better_path, tmp_path):
    (tmp_path / "recipes").mkdir()
    (tmp_path / "recipes/pears.toml").write_text(f"format = 1\nmodel = '{better_path}'")
    boot().change(recipe="pears", lot="A7")
    (tmp_path / "recipes/pears.toml").unlink()
    grading = boot()
    with pytest.raises(InputError):
        grading.change(recipe="pears")
    assert grading.now.state.paused
    grading.change(paused=False)
    assert grading.now.state.lot == "A7" and "config's model" in grading.problem


def test_on_a_full_disk_only_what_alters_no_grade_is_obeyed_and_saved_later(boot, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    grading = boot()
    monkeypatch.setattr("cropline_edge.fleet.grading.write_state", full)
    grading.change(paused=True, lot="B")
    with pytest.raises(InputError, match=r"nothing was changed.*No space"):
        grading.set_threshold(SetThreshold(score=0.3))
    assert grading.now.state.paused and "can't be saved" in grading.problem
    assert (grading.now.rules[1].labels.lot, boot().now.state.lot) == ("B", None)
    monkeypatch.undo()
    grading.save_again()
    assert (grading.problem, boot().now.state) == (None, grading.now.state)


def item(rule, picture, scores, colour=(90, 90, 90)):
    record, views, _ = judged(rule, [picture] * len(scores))
    record |= {"id": "a", "simulated": False, "colour": colour, "threshold": 0.5}
    record |= {"verdict": "pass", "sells": True}
    return Finished(record | {"score": max(scores), "views": [{"score": s} for s in scores]}, views)


def sampler(**settings):
    return Sampler(rigs.config({"mqtt": BROKER | settings}).mqtt, seed=0)


def test_doubtful_items_are_sampled_with_all_their_views(weak, fruit):
    rule, picture, chooser = (
        rules_by_lane(rigs.config(), weak)[1],
        next(fruit),
        sampler(random_share=0),
    )

    def doubts(*scores, **options):
        messages = chooser.sample(item(rule, picture, scores, **options), weak, "crop", 0)
        return [json.loads(message)["doubt"] for message in messages]

    assert not any(doubts(0.01) for _ in range(150))
    assert doubts(0.01, 0.4) == ["near-threshold"] * 2
    assert doubts(0.01, 0.99, 0.01) == ["views-disagree"] * 3
    assert doubts(0.01, colour=(90, 160, 90)) == ["unfamiliar"]


def test_the_budget_holds_and_the_random_share_comes_first(weak, fruit):
    doubtful = item(rules_by_lane(rigs.config(), weak)[1], next(fruit), [0.5])
    chooser = sampler(samples_mb_per_hour=2, random_share=0.02)
    sent = [m for s in range(7200) for m in chooser.sample(doubtful, weak, "crop", s * SECOND)]
    assert 3.5e6 < sum(map(len, sent)) < 2e6 * (2 + BURST_S / 3600)
    assert sum(json.loads(message)["random"] for message in sent) == pytest.approx(144, abs=30)
    assert sampler(samples_mb_per_hour=0, random_share=1).sample(doubtful, weak, "crop", 0) == []


def test_a_foreign_item_is_sent_for_review_and_other_uninspected_ones_are_not(weak, fruit):
    record, views, _ = item(rules_by_lane(rigs.config(), weak)[1], next(fruit), [0.1, 0.1])
    record |= {"verdict": "uninspected", "label": None, "score": None, "sells": False}
    chooser = sampler(random_share=1)

    def sent(reason):
        messages = chooser.sample(Finished(record | {"reason": reason}, views), weak, "crop", 0)
        return [(each["doubt"], each["random"]) for each in map(json.loads, messages)]

    assert sent("foreign") == [("foreign", True)] * 2
    assert [sent("cut-off") for _ in range(5)] == [[(None, False)]] * 4 + [[]]


def test_each_reason_gets_a_few_pictures_in_each_lot_and_hour(weak, fruit):
    record, views, _ = item(rules_by_lane(rigs.config(), weak)[1], next(fruit), [0.99, 0.99])
    chooser = sampler(random_share=0)

    def sent(at_s=0, **changes):
        reject = Finished(record | {"verdict": "reject", "sells": False} | changes, views)
        return sum(len(chooser.sample(reject, weak, "crop", at_s * SECOND)) for _ in range(10))

    assert [sent(), sent(), sent(lot="B"), sent(rule="small"), sent(3600)] == [4, 0, 4, 4, 4]


def test_the_item_being_sampled_at_a_stop_reaches_the_journal(weak, fruit, tmp_path, monkeypatch):
    begun, sample = threading.Event(), Sampler.sample

    def slowly(*arguments, **options):
        begun.set()
        time.sleep(0.5)
        return sample(*arguments, **options)

    monkeypatch.setattr(Sampler, "sample", slowly)
    station = BenchStation(tmp_path, weak, BROKER | {"random_share": 1.0}, own_uplink=False)
    station.sort(next(fruit), next(fruit))
    assert begun.wait(30)
    station.close()
    with station.journal() as journal:
        assert len(journal.rows("samples", 0, 10)) == 2


def test_a_report_finds_the_very_model_that_judged_an_item(weak, weak_path, tmp_path):
    config = rigs.write_config(tmp_path)
    (tmp_path / "recipes").mkdir()
    (tmp_path / "recipes/broken.toml").write_text("[")
    (tmp_path / "recipes/pears.toml").write_text(f'format = 1\nmodel = "{weak_path}"')
    assert past_model(weak.sha256, tmp_path, config).sha256 == weak.sha256
    assert past_model("0" * 64, tmp_path, config) is None


def test_a_large_noisy_picture_still_fits_a_message(weak):
    noise = np.random.default_rng(0).integers(0, 256, (2000, 2000, 3), np.uint8)
    large = item(rules_by_lane(rigs.config(), weak)[1], noise, [0.5])
    (message,) = sampler().sample(large, weak, "crop", 0)
    assert len(message) < MAX_MESSAGE_BYTES - 200


def test_a_simulation_takes_the_stations_account_only_to_its_own_broker():
    real = rigs.config({"mqtt": {"broker": "mqtt://line:secret@127.0.0.1:1"}}).mqtt
    assert for_simulation(real, "mqtt://127.0.0.1:1").address().password == "secret"
    assert for_simulation(real, "mqtt://127.0.0.1:2").address().password is None
