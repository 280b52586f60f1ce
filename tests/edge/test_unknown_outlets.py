"""Where a belt can't be followed or watched, a record says so, and never names a wrong outlet."""

import pytest

import rigs
from cropline_edge.sim.conveyor import belt, plant
from cropline_edge.sim.faults import CameraFault, Fault
from cropline_edge.sim.plant import FLOOR
from cropline_hardware.units import SECOND
from known_scenes import KnownModel, without_pixels
from rigs import NO_EYE, SET_SPEED

LINE_OK = 27
ONE_CAMERA = {"camera": rigs.table()["camera"][:1], "model.view_ms": 2, "station.pictures_mb": 0}
FAST = ONE_CAMERA | {"belt.speed_mm_s": 1000}
BOTH_WAYS = pytest.mark.parametrize("finder", [{}, NO_EYE], ids=["photo-eye", "vision"])


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    def run(changes, change_plant=lambda _: None, **options):
        def tamper(simulation):
            without_pixels(simulation.plant, monkeypatch)
            end_mm = simulation.plant.belt.mm_at(simulation.plant.end_s)
            change_plant(simulation.plant)
            simulation.plant.end_s = simulation.plant.belt.s_at(end_mm)

        done = rigs.simulate(tmp_path, KnownModel(), changes, tamper=tamper, **options)
        assert all(claim.outlet in (done.landed[f], None) for f, claim in done.claims.items())
        assert done.summary["unrecorded"] == 0
        assert done.summary["misrouted"] == done.summary["outlet_unknown"]
        assert done.summary["alarms"] or not done.summary["misrouted"]
        return done

    return run


@pytest.fixture
def frequent_stops(monkeypatch):
    monkeypatch.setattr(plant, "ITEMS_BETWEEN_FAULTS", 4)
    monkeypatch.setattr(belt, "LONGEST_STOP_S", 0.7)


def feed_stopped_at_s(run):
    return next(t.at_ns for t in run.transitions if t.pin == LINE_OK and not t.active) / SECOND


def faults_of(run):
    return {record["ejector_fault"] for record in run.records}


def test_a_jet_that_a_set_speed_belt_stopped_in_is_not_vouched_for(simulate, frequent_stops):
    run = simulate(FAST | SET_SPEED, items=600, faults=["belt-stop"])
    assert FLOOR in run.landed.values() and "interrupted" in faults_of(run)
    assert run.summary["outlet_unknown"] < 60


def test_the_coarsest_encoder_allowed_misses_nothing_at_stops(simulate, frequent_stops):
    coarse = FAST | {"belt.encoder.mm_per_pulse": 2.5, "belt.speed_mm_s": 600}
    run = simulate(coarse, items=600, faults=["belt-stop", "speed-change"])
    assert FLOOR not in run.landed.values() and run.summary["outlet_unknown"] <= 2


def test_a_neighbour_that_a_slow_valve_hits_is_not_vouched_for(simulate, frequent_stops):
    slow = FAST | {"ejector": [rigs.ejector(17, open_lag_ms=90, close_lag_ms=90, position_mm=700)]}
    run = simulate(slow, items=300, faults=["belt-stop"], items_per_s=11)
    assert "grazed" in faults_of(run)


@BOTH_WAYS
@pytest.mark.parametrize("share", [0.5, 0.8, 0.94, 1.06, 1.4, 2])
def test_a_belt_that_leaves_its_set_speed_stops_the_feed(simulate, finder, share):
    run = simulate(FAST | SET_SPEED | finder, lambda p: p.belt.ramp(3, 1000 * share, 0.3), items=40)
    assert any("speed" in alarm for alarm in run.summary["alarms"])
    assert feed_stopped_at_s(run) < 3.7
    assert [run.records[n]["outlet"] is None for n in (0, -1)] == [False, True]


@BOTH_WAYS
def test_blind_cameras_bear_no_set_speed_out(simulate, finder):
    def speed_up_unseen(plant):
        plant.camera_faults = [CameraFault(3, "top", Fault.CAMERA_BLOCK)]
        plant.belt.ramp(3, 1300, 0.3)

    run = simulate(FAST | SET_SPEED | finder, speed_up_unseen, items=30)
    assert run.records[-1]["ejector_fault"] == "out-of-step"


def test_a_record_waits_for_the_next_fruit_to_bear_a_set_speed_out(simulate):
    def speed_up_with_nothing_in_view(plant):
        reject = next(fruit for fruit in plant.fruit if not fruit.good)
        plant.belt.ramp(plant.belt.s_at(reject.middle_mm + 400), 1500, 0.02)

    run = simulate(FAST | SET_SPEED, speed_up_with_nothing_in_view, items=12, items_per_s=0.5)
    reject = next(fruit for fruit in run.plant.fruit if not fruit.good)
    assert run.landed[reject] != "reject"


def test_a_stop_with_no_fruit_in_view_leaves_a_set_speed_belt_unsure(simulate):
    def stop_behind_a_reject(plant):
        reject = next(fruit for fruit in plant.fruit if not fruit.good)
        plant.belt.stop(plant.belt.s_at(reject.middle_mm + 420), 0.1)

    run = simulate(FAST | SET_SPEED, stop_behind_a_reject, items=12, items_per_s=0.5)
    assert run.summary["outlet_unknown"] == 1 and "out-of-step" in faults_of(run)


def test_a_short_picture_near_the_ejector_leaves_nothing_unseen(simulate):
    tight = {"items.min_length_mm": 60, "items.max_length_mm": 70, "belt.speed_mm_s": 620}
    tight |= {"camera.0.field_mm": 105, "camera.0.fps": 60, "ejector.0.position_mm": 342}
    run = simulate(ONE_CAMERA | NO_EYE | tight, items=40)
    assert (run.summary["records"], run.summary["alarms"]) == (40, [])


@pytest.mark.parametrize("fault", ["camera-freeze", "camera-block", "camera-black"])
@pytest.mark.parametrize(("max_on_ms", "outlet"), [(5000, "reject"), (1500, None)])
def test_belt_that_no_camera_watched_is_diverted_and_recorded(simulate, fault, max_on_ms, outlet):
    lone = ONE_CAMERA | NO_EYE | {"ejector.0.max_on_ms": max_on_ms}
    run = simulate(lone, items=40, faults=[fault])
    (stretch,) = (record for record in run.records if record["reason"] == "unseen")
    unseen = run.plant.fruit_of(stretch)
    assert (stretch["verdict"], stretch["outlet"]) == ("uninspected", outlet)
    assert len(unseen) > 3 and run.landed[unseen[0]] == "reject"
    assert feed_stopped_at_s(run) < run.plant.camera_faults[0].at_s + 0.6
