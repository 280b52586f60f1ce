import json
import re

import cv2
import pytest

import rigs
from cropline_edge.core.start_signal import StartSignal
from cropline_edge.sim.carried import CarriedProduce
from cropline_hardware.units import MS
from cropline_models.errors import InputError
from rigs import simulate

STAND = {"rig": "stand"}
FULL = STAND | {"stand.stop_early": False}
SIDE = rigs.table(STAND)["camera"][0]
GEARED = {"driver": "28byj-48", "coils": {"pins": [12, 13, 19, 26], "active": "high"}}
GEARED |= {"speed_deg_s": 60, "acceleration_deg_s2": 360}
RING = {"motor": None, "home_switch": None, "stand.stops": 1}
RING |= {"camera": [SIDE | {"name": f"c{n}", "source": f"c{n}"} for n in range(4)]}
LAYOUTS = {
    "as written": {},
    "28BYJ-48": {"motor": GEARED},
    "28BYJ-48, reversed": {"motor": GEARED | {"reverse": True}},
    "no home switch, an odd angle": {"home_switch": None, "stand.stops": 5, "stand.step_deg": 67.3},
    "a presence sensor": {"start.kind": "presence"},
    "only a reject flap": {
        "outlets": {},
        "ejector": [{"pin": 17, "active": "low", "pulse_ms": 99}],
    },
    "a ring of cameras": RING,
    "a multiplexed ring": RING | {"camera.*.kind": "csi", "camera.*.multiplexed": True},
    "RTSP": {"camera.0.kind": "rtsp", "camera.0.source": "rtsp://127.0.0.1/side"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_stand_sorts(tmp_path, demo_model, layout):
    changes = STAND | LAYOUTS[layout]
    run = simulate(tmp_path, demo_model, changes, items=10, seed=2)
    assert [run.summary[key] for key in ("records", "misrouted", "uninspected")] == [10, 0, 0]
    assert run.summary["rejected"] > 0 and run.summary["alarms"] == []
    assert run.summary["bad_passed"] == run.summary["steps_with_guard_open"] == 0
    assert run.summary["good_lost"] < 0.2


def test_stopping_early_skips_views_but_changes_no_verdict(tmp_path, demo_model):
    early, full = (simulate(tmp_path, demo_model, each, items=20).records for each in (STAND, FULL))
    assert [r["verdict"] for r in early] == [r["verdict"] for r in full]
    assert {v.get("problem") for r in full for v in r["views"]} == {None}
    assert {r["verdict"] for r in early if r["views"][-1].get("problem") == "skipped"} == {"reject"}


def test_the_cycle_is_within_a_tenth_of_its_mechanical_minimum(tmp_path, demo_model):
    summary = simulate(tmp_path, demo_model, FULL, items=5).summary  # On virtual time.
    # Six moves of 60 degrees, each 1/3 s at top speed and 1/4 s more for its ramps; five settle.
    assert summary["mechanical_s"] == pytest.approx(6 * (1 / 3 + 1 / 4) + 5 * 0.15, abs=0.001)
    assert summary["cycle_s"] < 1.1 * summary["mechanical_s"]


def watch_sharpness(sharpness, change_view=lambda view: None):
    def tamper(simulation):
        classify, make_view = simulation.model.classify, simulation.plant.view

        class Watched:
            sha256, info, threshold = "", simulation.model.info, simulation.model.threshold

            def classify(self, bgr):
                middle = bgr[80:160, 80:160]
                sharpness.append(cv2.Sobel(middle, cv2.CV_32F, 2, 0).std())
                return classify(bgr)

        def view(camera):
            change_view(made := make_view(camera))
            return made

        simulation.model, simulation.plant.view = Watched(), view

    return tamper


def test_11_a_frame_exposed_before_the_stand_stopped_is_not_used(tmp_path, demo_model, monkeypatch):
    from cropline_edge.sim import virtual

    # The driver hands over each frame 400 ms late, so those that come during a stop are smeared.
    monkeypatch.setattr(virtual, "READOUT_FRAMES", 12)
    sharpness = []
    run = simulate(tmp_path, demo_model, FULL, items=4, tamper=watch_sharpness(sharpness))
    view, fruit = run.plant.view(run.plant.config.camera[0]), run.plant.fruit[0]
    smeared = cv2.Sobel(
        view._draw(fruit, 0, moving=True).bgr[80:160, 80:160], cv2.CV_32F, 2, 0
    ).std()
    assert len(sharpness) == 24 and min(sharpness) > 2 * smeared
    assert run.summary["uninspected"] == 0


def test_a_stop_whose_frame_was_lost_is_visited_again(tmp_path, demo_model):
    def lose_frames(view):
        picture = view.picture
        view.picture = lambda number: None if number % 5 == 0 else picture(number)

    run = simulate(tmp_path, demo_model, FULL, items=6, tamper=watch_sharpness([], lose_frames))
    assert (run.summary["uninspected"], run.summary["misrouted"]) == (0, 0)
    assert run.summary["cycle_s"] > 1.2 * run.summary["mechanical_s"]


def test_9_lost_steps_cost_one_pass_and_raise_an_alarm(tmp_path, demo_model):
    run = simulate(tmp_path, demo_model, FULL, items=20, faults=["lost-steps"], seed=1)
    (victim,) = [record for record in run.records if record["verdict"] == "uninspected"]
    assert (victim["reason"], victim["outlet"]) == ("lost-steps", "again")
    assert "lost steps" in run.summary["alarms"][0] and run.summary["misrouted"] == 0
    assert run.plant.mechanics.angle_deg % 360 == pytest.approx(3, abs=0.5)


def test_opening_the_guard_stops_the_stand_and_fires_nothing(tmp_path, demo_model):
    run = simulate(tmp_path, demo_model, STAND, items=20, faults=["guard-open"], seed=1)
    (victim,) = [record for record in run.records if record["verdict"] == "uninspected"]
    assert (victim["reason"], victim["outlet"]) == ("halted", "end")
    assert run.summary["steps_with_guard_open"] == run.summary["misrouted"] == 0
    assert [t.active for t in run.transitions if t.pin == 27] == [True, False, True, False]


@pytest.mark.parametrize("fault", ["camera-block", "camera-freeze", "camera-black", "stall"])
def test_a_fault_never_passes_an_unseen_fruit(tmp_path, demo_model, fault):
    run = simulate(tmp_path, demo_model, STAND, items=6, faults=[fault])
    assert (run.summary["records"], run.summary["misrouted"]) == (6, 0)
    assert bool(run.summary["alarms"]) == fault.startswith("camera")
    for record in run.records:
        assert record["verdict"] != "pass" or all(v["score"] is not None for v in record["views"])


def starts_at_ms(kind, pressed_ms, ready_ms):
    signal = StartSignal(rigs.config(STAND | {"start.kind": kind}).start)
    starts, level = [], False
    for ms in range(0, 6000, 10):
        if level != any(begin <= ms < end for begin, end in pressed_ms):
            signal.edge(level := not level, ms * MS)
        starts += [ms] * signal.starts(any(begin <= ms < end for begin, end in ready_ms), ms * MS)
    return starts


def test_a_button_counts_once_and_only_if_pressed_with_the_guard_closed():
    presses_ms = [(100, 900), (1000, 1010), (2000, 3000)]
    assert starts_at_ms("button", presses_ms, [(500, 6000)]) == [2030]


def test_a_presence_sensor_waits_for_the_guard_and_starts_once_a_fruit():
    present_ms = [(100, 2500), (2550, 4000), (4500, 6000)]
    assert starts_at_ms("presence", present_ms, [(510, 6000)]) == [1500, 5500]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"motor": None}, "needs a [motor]"),
        ({"motor.steps_per_turn": None}, "motor.steps_per_turn is missing"),
        ({"motor.speed_deg_s": 900}, "highest speed that works is 675"),
        ({"motor": GEARED | {"speed_deg_s": 180}}, "highest speed that works is 88"),
        (
            {"motor": GEARED, "guard.pin": 19},
            "motor.coils.pins[3] = 19 is already used by guard.pin",
        ),
        ({"stand.step_deg": 90}, "come round to the first again"),
        ({"start.kind": "presence", "guard": None}, "Fit a [guard]"),
        ({"ejector.0.pulse_ms": 2000}, "less than its max_on_ms"),
        ({"outlets.uninspected": "bin"}, "the stand has no ejector for outlet 'bin'"),
        ({"belt": {}}, "belt is not a known key"),
    ],
)
def test_a_mistake_in_a_stands_config_is_named(changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        rigs.config(STAND | changes)


def test_the_config_from_init_runs_through_the_real_processes(cropline, tmp_path):
    cropline("init", "stand", "-o", tmp_path / "s.toml")
    assert "turns and settles for 4.25 s" in cropline("check", tmp_path / "s.toml").stdout
    done = cropline("simulate", tmp_path / "s.toml", "--items", 2, "--realtime", "--json")
    summary = json.loads(done.stdout)
    assert [summary[key] for key in ("records", "misrouted", "uninspected")] == [2, 0, 0]
    refused = cropline("simulate", tmp_path / "s.toml", "--fault", "belt-stop", status=2)
    assert "a stand can't have" in refused.stderr


def test_real_tomatoes_on_the_stand(cropline, tmp_path, real_data, thinned, real_backbone):
    import cropline_models

    path, tomatoes = tmp_path / "m.onnx", real_data / "tomatoes"
    options = ["--backbone", real_backbone, "--group-by", r"tomato\d+"]
    cropline("train", thinned("tomatoes", 4), "-o", path, *options)
    model = cropline_models.load(path)
    produce = CarriedProduce(tomatoes / "test", model.info.good, seed=0)
    summary = simulate(
        tmp_path, model, STAND | {"stand.stops": 8}, items=63, produce=produce
    ).summary
    assert (summary["misrouted"], summary["uninspected"]) == (0, 0)
    assert summary["good_lost"] + summary["bad_passed"] < 0.2
