"""Other machines than the one that `init` describes."""

from types import SimpleNamespace

import pytest

import rigs
from cropline_edge.sim.plant import FLOOR
from cropline_hardware.units import MS
from rigs import NO_EYE, TWO_LANES, simulate

TOP = rigs.table()["camera"][0]
LAYOUTS = {
    "two lanes": TWO_LANES,
    "two lanes, swapped in one camera": TWO_LANES | {"camera.1.lanes": [2, 1]},
    "two lanes, moving up and down": TWO_LANES
    | {"camera.0.direction": "up", "camera.1.direction": "down"},
    "rollers": {"camera": [TOP | {"views": 6}], "model.view_ms": 5},
    "rollers, by vision": NO_EYE | {"camera": [TOP | {"views": 6}], "model.view_ms": 5},
    "eight cameras in a row": NO_EYE
    | {
        "camera": [
            TOP | {"name": f"c{n}", "source": f"c{n}", "position_mm": 200 * n} for n in range(8)
        ],
        "ejector.0.position_mm": 1800,
    },
    "a one-channel encoder": {"belt.encoder.pin_b": None},
    "a guard, lights and a heartbeat": {
        key: {"pin": pin, "active": "high"}
        for pin, key in enumerate(["guard", "lights", "heartbeat"])
    },
    "a region of the picture": {"camera.0.region_px": [60, 100, 500, 300]},
    "the eye inside the picture": {"photo_eye.0.position_mm": 250},
    "good fruit ejected": {"outlets": {"pass": "reject", "reject": "end"}},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_sorts(tmp_path, demo_model, layout):
    run = simulate(tmp_path, demo_model, LAYOUTS[layout], items=40)
    assert [run.summary[key] for key in ("records", "misrouted", "uninspected")] == [40, 0, 0]
    assert run.summary["alarms"] == []
    assert run.summary["good_lost"] <= 0.1 and run.summary["bad_passed"] <= 0.2
    for record in run.records:
        assert len(record["views"]) == run.plant.config.views_on(record["lane"])


def test_a_reject_names_the_disease_and_one_camera_sees_less(tmp_path, demo_model):
    ring = simulate(tmp_path, demo_model, items=100)
    named = [r["label"] == f.label for r, f in zip(ring.records, ring.plant.fruit, strict=True)]
    assert {record["label"] for record in ring.records} == {"good", "rot", "scab"}
    assert sum(named) >= 90
    single = simulate(tmp_path, demo_model, {"camera": [TOP]}, items=100)
    assert single.summary["bad_passed"] > ring.summary["bad_passed"] + 0.2


def test_k_of_n_needs_k_views(tmp_path, demo_model):
    run = simulate(tmp_path, demo_model, {"model.k": 2})
    counts = [sum(v["score"] >= r["threshold"] for v in r["views"]) for r in run.records]
    assert 1 in counts and 2 in counts
    assert [r["verdict"] == "reject" for r in run.records] == [count >= 2 for count in counts]


def test_shadow_mode_decides_but_fires_nothing(tmp_path, demo_model):
    live = simulate(tmp_path, demo_model)
    shadow = simulate(tmp_path, demo_model, {"station.shadow": True})
    assert {transition.pin for transition in shadow.transitions} == {27}
    assert {record["outlet"] for record in shadow.records} == {"end"}
    assert [r["planned_outlet"] for r in shadow.records] == [r["outlet"] for r in live.records]


def test_a_crashing_model_passes_nothing_and_stops_the_feed(tmp_path, demo_model):
    broken = SimpleNamespace(
        sha256="", info=demo_model.info, threshold=demo_model.threshold, classify=lambda _: 1 / 0
    )
    run = simulate(tmp_path, broken, items=20)
    assert {(r["verdict"], r["reason"], r["outlet"]) for r in run.records} == {
        ("uninspected", "error", "reject")
    }
    assert "every item is uninspected" in run.summary["alarms"][0]
    assert [t.active for t in run.transitions if t.pin == 27] == [True, False]


@pytest.mark.parametrize(("delay_ms", "expected"), [(100, FLOOR), (400, "reject")])
def test_the_judge_notices_a_mistimed_valve(tmp_path, demo_model, delay_ms, expected):
    def delay(simulation):
        simulation.on_transitions = lambda transitions: simulation.plant.follow(
            [t._replace(at_ns=t.at_ns + delay_ms * MS) for t in transitions]
        )

    run = simulate(tmp_path, demo_model, tamper=delay)
    assert run.summary["misrouted"] > 5
    assert expected in run.landed.values()
