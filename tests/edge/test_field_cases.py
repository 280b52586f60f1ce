"""Situations that break sorting lines, on virtual time."""

import re
from collections import Counter
from itertools import pairwise
from random import Random
from types import SimpleNamespace

import pytest

import rigs
from cropline_hardware.units import SECOND
from cropline_models.calibration import Calibration, Rule, to_log_odds
from cropline_models.errors import InputError
from cropline_models.fusion import Prediction
from rigs import NO_EYE, SET_SPEED, simulate

BOTH_WAYS = pytest.mark.parametrize("finder", [{}, NO_EYE], ids=["photo-eye", "vision"])
EJECTOR, LINE_OK = 17, 27


def assert_sound(run):
    """Every fruit has one record, and went where that says."""
    assert [run.summary[key] for key in ("misrouted", "unrecorded", "phantoms")] == [0, 0, 0]
    assert len({record["id"] for record in run.records}) == len(run.records)
    for record in run.records:
        assert record["verdict"] != "pass" or all(v["score"] is not None for v in record["views"])


@BOTH_WAYS
@pytest.mark.parametrize("fallback", ["reject", "again", "end"])
def test_1_slow_inference_costs_the_item_and_never_its_neighbour(
    tmp_path, demo_model, finder, fallback
):
    changes = finder | {
        "belt.speed_mm_s": 700,
        "model.view_ms": 5,
        "outlets.uninspected": fallback,
        "ejector": [rigs.ejector(17), rigs.ejector(18, outlet="again", position_mm=450)],
    }
    run = simulate(tmp_path, demo_model, changes, items=120, faults=["slow-inference", "stall"])
    assert_sound(run)
    late = [fruit for fruit, claim in run.claims.items() if claim.late]
    assert 0 < len(late) == run.summary["late"] < 60
    assert {run.landed[fruit] for fruit in late} == {fallback}
    assert "pass" not in {run.claims[fruit].verdict for fruit in late}
    for fruit, claim in run.claims.items():
        assert claim.late or run.landed[fruit] == {"pass": "end", "reject": "reject"}[claim.verdict]


@pytest.mark.parametrize("rig", [{}, NO_EYE, SET_SPEED], ids=["photo-eye", "vision", "set speed"])
def test_2_nothing_fires_while_the_belt_stands(tmp_path, demo_model, rig):
    run = simulate(tmp_path, demo_model, rig, faults=["belt-stop"])
    assert_sound(run)
    assert run.summary["rejected"] > 5 and run.summary["uninspected"] == 0
    belt = run.plant.belt
    stretches = zip(pairwise(belt.starts_s), belt.speeds_mm_s, strict=False)
    stops_s = [span for span, speed in stretches if speed == 0]
    assert max(end - start for start, end in stops_s) >= 10
    times_s = [t.at_ns / SECOND for t in run.transitions if t.pin == EJECTOR]
    for on_s, off_s in zip(times_s[::2], times_s[1::2], strict=True):
        assert all(off_s < start + 0.1 or on_s >= end for start, end in stops_s)


@BOTH_WAYS
def test_2_the_right_fruit_is_ejected_at_twice_the_speed(tmp_path, demo_model, finder):
    run = simulate(tmp_path, demo_model, finder, faults=["speed-change"])
    assert max(run.plant.belt.speeds_mm_s) == 600
    assert_sound(run)
    assert run.summary["rejected"] > 5 and run.summary["uninspected"] == 0


@BOTH_WAYS
@pytest.mark.parametrize(
    ("fault", "symptom"),
    [("camera-block", "no frames"), ("camera-freeze", "repeats"), ("camera-black", "black")],
)
def test_3_a_failed_camera_is_named_and_reopened(tmp_path, demo_model, finder, fault, symptom):
    run = simulate(tmp_path, demo_model, finder, faults=[fault])
    assert_sound(run)
    (failure,) = run.plant.camera_faults
    assert any(repr(failure.camera) in a and symptom in a for a in run.summary["alarms"])
    uninspected = [record for record in run.records if record["verdict"] == "uninspected"]
    assert uninspected and {record["outlet"] for record in uninspected} == {"reject"}
    failed_views = [v for record in run.records for v in record["views"] if v["score"] is None]
    assert {view["camera"] for view in failed_views} == {failure.camera}
    assert run.records[-1]["verdict"] != "uninspected"
    assert [t.active for t in run.transitions if t.pin == LINE_OK] == [True, False, True, False]


@BOTH_WAYS
def test_4_flicker_and_bounce_never_inflate_the_count(tmp_path, demo_model, finder):
    run = simulate(tmp_path, demo_model, finder, items=200, faults=["flicker", "eye-bounce"])
    assert_sound(run)
    assert run.summary["records"] == 200


@BOTH_WAYS
def test_4_touching_fruit_are_one_flagged_double(tmp_path, demo_model, finder):
    # Two of the smallest are shorter than one of the longest, so length alone can't tell.
    changes = finder | {"items.min_length_mm": 35}
    run = simulate(tmp_path, demo_model, changes, items=200, faults=["touching"])
    assert_sound(run)
    touching = {
        fruit
        for pair in pairwise(run.plant.fruit)
        if pair[1].middle_mm - pair[0].middle_mm < (pair[0].length_mm + pair[1].length_mm) / 2 + 1
        for fruit in pair
    }
    assert len(touching) > 20 and {run.landed[fruit] for fruit in touching} == {"reject"}
    assert Counter(record["double"] for record in run.records)[False] == 200 - len(touching)


def test_5_calibration_undoes_the_false_alarms_of_eight_views(tmp_path, demo_model):
    rng = Random(0)

    def good_score():
        return rng.random() * 0.5 / 0.98  # 2% of views score over one half.

    calibration = Calibration(
        [[[to_log_odds(good_score())]] for _ in range(5000)], [[[3.0]], [[0.0]]] * 25
    )
    calibrated = calibration.choose(Rule(views=8, k=1, max_good_lost=0.03)).threshold
    eight_views = {"camera": rigs.table()["camera"][:2], "camera.*.views": 4, "model.view_ms": 1}

    def good_lost(threshold):
        model = SimpleNamespace(
            sha256="",
            info=demo_model.info,
            threshold=lambda *_, **__: threshold,
            classify=lambda _: Prediction("good", good_score(), "rot"),
        )
        return simulate(tmp_path, model, eight_views, items=400).summary["good_lost"]

    assert good_lost(0.5) == pytest.approx(0.15, abs=0.05)
    assert good_lost(calibrated) <= 0.05


def test_6_an_ejector_too_near_is_refused_with_a_speed_that_works(tmp_path, demo_model, cropline):
    near = {"ejector.0.position_mm": 340}
    message = cropline("check", rigs.write_config(tmp_path, near), status=2).stderr
    assert "ejector[1].position_mm = 340 is too near" in message
    highest = int(re.search(r"highest speed that works is (\d+) mm/s", message)[1])
    with pytest.raises(InputError):
        rigs.config(near | {"belt.speed_mm_s": highest + 1})
    run = simulate(tmp_path, demo_model, near | {"belt.speed_mm_s": highest})
    assert_sound(run)
    assert run.summary["late"] == run.summary["uninspected"] == 0
