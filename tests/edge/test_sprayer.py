import json
import os
import pty
import re
from bisect import bisect_left
from contextlib import closing
from dataclasses import replace
from random import Random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rigs
from cropline_edge.demo.model import cached_demo_model
from cropline_edge.sim.field import feeds
from cropline_edge.sim.field.drive import STEP_S, Drive
from cropline_edge.sim.produce import Fruit
from cropline_edge.station.any_green import AnyGreen
from cropline_edge.station.rules import rules_by_lane
from cropline_hardware.speed_feed import SerialGps, read_sentence
from cropline_hardware.units import SECOND
from cropline_models.errors import InputError
from waiting import wait_for

SPRAYER = {"rig": "sprayer"}
GPS = {"travel.encoder": None, "travel.gps": {"port": "gps"}}
ROBOT = {"travel.encoder": None, "travel.robot": {}, "mqtt": {"broker": "mqtt://a:b@127.0.0.1"}}
SOURCES = pytest.mark.parametrize("source", [{}, GPS, ROBOT], ids=["encoder", "gps", "robot"])
NOZZLES = rigs.table(SPRAYER)["nozzle"]
NOZZLE_PINS = {nozzle["pin"] for nozzle in NOZZLES}
CAMERA = rigs.table(SPRAYER)["camera"][0]
UNMOUNTED = {
    f"camera.0.{key}": None for key in ("x_mm", "y_mm", "height_mm", "tilt_deg", "fov_deg")
}
MARKS = [[0, 0, 1400, 650], [639, 0, 1400, -650], [639, 479, 450, -560], [0, 479, 450, 560]]
WITH_MODEL = {"travel.speed_km_h": 7, "model": {"view_ms": 2}}
RMC = b"$GPRMC,123519,A,4807.038,N,01131.000,E,002.4,084.4,230394,003.1,W*68\r\n"


def spray(folder, changes=None, model=None, **options):
    return rigs.simulate(
        folder, model or AnyGreen(), SPRAYER | (changes or {}), **{"items": 40} | options
    )


def sown(*plants, speed_km_h, stops=()):
    """Replace the field by (along_mm, left_mm, size_mm, label) plants and a straight drive."""

    def tamper(simulation):
        field = simulation.plant
        field.fruit[:] = [
            Fruit(n, 1, x, size, label, label == "good")
            for n, (x, _, size, label) in enumerate(plants)
        ]
        field.sideways_mm = [plant[1] for plant in plants]
        field.drive = Drive(
            plants[-1][0] + 1500, speed_km_h / 3.6 * 1000, Random(0), list(stops), steady=True
        )

    return tamper


def valve_times_s(run, pins=NOZZLE_PINS):
    return [t.at_ns / SECOND for t in run.transitions if t.pin in pins]


@pytest.fixture(scope="module")
def field_model(offline):
    return cached_demo_model(field=True)


@SOURCES
def test_weeds_are_hit_at_changing_speed_and_in_turns(tmp_path, source):
    summary = spray(
        tmp_path, source | {"travel.speed_km_h": 20, "targets.margin_mm": 50}, items=100
    ).summary
    assert summary["hit"] >= 0.99 and summary["wasted"] < 0.1 and summary["alarms"] == []
    assert 90 <= summary["records"] <= 103
    assert summary["litres"] == pytest.approx(summary["true_litres"], rel=0.1)


def test_the_yaw_rate_keeps_the_outer_nozzles_of_a_wide_boom_right(tmp_path):
    wide = {
        "camera": [
            CAMERA | {"name": f"c{n}", "source": f"c{n}", "y_mm": y}
            for n, y in enumerate((1000, 0, -1000))
        ],
        "nozzle": [
            NOZZLES[0] | {"pin": 30 + n, "y_mm": 1406.25 - 187.5 * n, "width_mm": 187.5}
            for n in range(16)
        ],
    }
    with_yaw, without = (
        spray(tmp_path, wide | each, items=150, seed=0).summary for each in (ROBOT, {})
    )
    assert (
        with_yaw["hit"] >= 0.99
        and with_yaw["edge_error_p99_mm"] < 0.7 * without["edge_error_p99_mm"]
    )


def test_four_marks_place_the_camera_too(tmp_path):
    summary = spray(tmp_path, UNMOUNTED | {"camera.0.marks": MARKS}).summary
    assert summary["hit"] == 1 and summary["wasted"] < 0.1


def test_13_two_weeds_close_together_are_both_hit_on_time(tmp_path):
    changes = {"travel.speed_km_h": 2, "camera.0.x_mm": 300, "camera.0.tilt_deg": 0}
    weeds = [(x_mm, 62.5, 40, "vegetation") for x_mm in (3000, 3200)]
    run = spray(tmp_path, changes, tamper=sown(*weeds, speed_km_h=2))
    under_camera_s = STEP_S * bisect_left(run.plant.drive.travel_mm, 3000 - 300)
    times_s = [at_s - under_camera_s for at_s in valve_times_s(run)]
    # Each is 20 mm to its edge, and 30 mm of margin; the valve's lags are 40 and 45 ms.
    expected_s = [
        middle_s + offset_s
        for middle_s in (0.54, 0.90)
        for offset_s in (-0.09 - 0.04, 0.09 - 0.045)
    ]
    assert times_s == pytest.approx(expected_s, abs=0.018)
    assert (run.summary["hit"], run.summary["records"]) == (1, 2)
    assert run.summary["edge_error_p99_mm"] < 20


def test_near_weeds_share_one_opening_of_the_valve(tmp_path):
    weeds = [(x_mm, 62.5, 40, "vegetation") for x_mm in (4000, 4115)]
    run = spray(tmp_path, {"travel.speed_km_h": 5}, tamper=sown(*weeds, speed_km_h=5))
    assert len(valve_times_s(run)) == 2 and run.summary["records"] == 2


def test_a_patch_larger_than_a_plant_is_sprayed_from_end_to_end(tmp_path):
    weeds = [(4000 + 60 * n, 62.5 + y_mm, 100, "vegetation") for n in range(30) for y_mm in (0, 60)]
    run = spray(tmp_path, {"travel.speed_km_h": 7}, tamper=sown(*weeds, speed_km_h=7))
    assert run.summary["hit"] == 1 and len(valve_times_s(run, {NOZZLES[3]["pin"]})) == 2


@SOURCES
@pytest.mark.parametrize("speed_mm_s", [0.0, -400.0], ids=["standing", "reversing"])
def test_14_standing_or_reversing_over_a_weed_gives_no_second_dose(tmp_path, source, speed_mm_s):
    # At 2 km/h the machine brakes within 150 mm, so it stops with the nozzle over the weed.
    tamper = sown((3000, 62.5, 200, "vegetation"), speed_km_h=2, stops=[(2850, 3.0, speed_mm_s)])
    summary = spray(tmp_path, source | {"travel.speed_km_h": 2}, tamper=tamper).summary
    assert summary["sprayed_standing_s"] == 0 and summary["true_litres"] > 0
    # With GPS, the first centimetres in reverse are taken for forwards.
    assert summary["sprayed_twice_mm"] < (150 if source is GPS else 20)


@pytest.mark.parametrize("source", [GPS, ROBOT], ids=["gps", "robot"])
def test_14_stale_speed_closes_the_valves_and_raises_an_alarm(tmp_path, source):
    run = spray(tmp_path, source, faults=["speed-loss"])
    ((from_s, to_s),) = run.plant._outages
    before_s = [
        t for t in run.transitions if t.pin in NOZZLE_PINS and t.at_ns < (from_s + 0.52) * SECOND
    ]
    assert sum(1 if t.active else -1 for t in before_s) == 0
    assert not [at_s for at_s in valve_times_s(run) if from_s + 0.52 < at_s < to_s]
    assert "gives no speed" in run.summary["alarms"][0] and run.summary["hit"] > 0.3


def test_15_the_machines_green_frame_is_never_sprayed(tmp_path):
    frame = {"camera.0.ignore_px": [[0, 430, 640, 50], [300, 380, 40, 50]]}
    summary = spray(tmp_path, frame).summary  # Hard shadows cross every simulated field.
    assert summary["hit"] == 1 and summary["wasted"] < 0.1 and summary["records"] <= 41


def test_nothing_sprays_until_enabled_or_in_shadow_mode(tmp_path):
    def no_enable(simulation):
        simulation.plant.closed_pins = list

    run = spray(tmp_path, items=10, tamper=no_enable)
    assert run.transitions == [] and run.summary["uninspected_m2"] == run.summary["covered_m2"]
    shadow = spray(tmp_path, {"station.shadow": True}, items=10)
    assert valve_times_s(shadow) == [] and shadow.summary["records"] >= 9


def test_ground_under_a_failed_camera_is_not_sprayed_but_counted_and_mapped(tmp_path):
    run = spray(tmp_path, faults=["camera-freeze"])
    (failure,) = run.plant.camera_faults
    assert not [at_s for at_s in valve_times_s(run) if failure.at_s + 1 < at_s < failure.at_s + 3]
    blind_m2 = (
        run.plant.drive.mm_at(failure.at_s + 3.5) - run.plant.drive.mm_at(failure.at_s)
    ) / 1000
    assert run.summary["uninspected_m2"] == pytest.approx(blind_m2, abs=1.2)
    assert any(
        shape["what"] == "uninspected" for r in run.records[3:] for shape in r.get("shapes", [])
    )


def test_a_camera_upside_down_stops_the_spraying(tmp_path):
    run = spray(
        tmp_path,
        {"camera.0.tilt_deg": 0},
        items=10,
        tamper=rigs.refilmed(lambda bgr, _: bgr[::-1, ::-1].copy()),
    )
    assert "wrong way" in run.summary["alarms"][0] and valve_times_s(run) == []


@pytest.mark.parametrize(("mode", "crop_hit"), [("green-on-green", 0), ("disease", 1)])
def test_only_green_on_green_keeps_a_buffer_round_the_crop(tmp_path, field_model, mode, crop_hit):
    plants = (
        (4000, 62.5, 120, "rot"),
        (4000, -120, 120, "good"),
        (4160, 62.5, 120, "good"),
        (5000, 62.5, 120, "rot"),
    )
    changes = WITH_MODEL | {"targets.mode": mode, "targets.margin_mm": 70}
    run = spray(tmp_path, changes, field_model, tamper=sown(*plants, speed_km_h=7))
    assert run.summary["crop_hit"] == crop_hit and run.summary["hit"] == 1
    rejected = [record for record in run.records if record.get("verdict") == "reject"]
    assert [record["spared"] for record in rejected] == [not crop_hit, False]


@pytest.mark.parametrize("speed_km_h", [2, 3, 6])
def test_a_tile_never_grows_into_its_neighbour(tmp_path, field_model, speed_km_h):
    targets = {"targets.mode": "disease", "targets.units": "tiles", "targets.max_plant_mm": 125}
    changes = WITH_MODEL | targets | {"camera.0.tilt_deg": 0, "travel.speed_km_h": speed_km_h}
    tamper = sown((2000, 62.5, 120, "rot"), speed_km_h=speed_km_h)
    run = spray(tmp_path, changes, field_model, tamper=tamper)
    sizes_mm = [max(record["size_mm"]) for record in run.records if "size_mm" in record]
    assert max(sizes_mm) == pytest.approx(125, abs=15)


def leafy(along_mm, left_mm):
    return [(along_mm + 72 * n, left_mm, 60, "vegetation") for n in (-1, 0, 1)]


def test_a_plant_does_not_shrink_to_its_last_leaf_as_it_leaves_the_picture(tmp_path):
    run = spray(tmp_path, {"travel.speed_km_h": 2}, tamper=sown(*leafy(4000, 62.5), speed_km_h=2))
    assert run.summary["hit"] == 1
    assert [r["size_mm"][0] for r in run.records if "size_mm" in r] == pytest.approx([204], abs=12)


def test_a_slow_closing_valve_still_sprays_small_weeds(tmp_path):
    lags = {"nozzle.*.open_lag_ms": 15, "nozzle.*.close_lag_ms": 50}
    run = spray(tmp_path, lags, tamper=sown((9000, 62.5, 30, "vegetation"), speed_km_h=12))
    assert run.summary["hit"] == 1


def test_with_gps_a_camera_upside_down_raises_an_alarm(tmp_path):
    turned = rigs.refilmed(lambda bgr, _: bgr[::-1, ::-1].copy())
    run = spray(tmp_path, GPS | {"camera.0.tilt_deg": 0}, items=20, tamper=turned)
    assert "which way up" in run.summary["alarms"][0] and valve_times_s(run) == []


def test_a_wheel_that_stands_while_the_ground_moves_raises_an_alarm(tmp_path):
    def lifted(simulation):
        wires = simulation.plant.wires()
        simulation.plant.wires = lambda: replace(wires, travel_mm=wires.travel_mm[:300])

    assert "Check the encoder" in spray(tmp_path, tamper=lifted).summary["alarms"][0]


@pytest.mark.parametrize("level", [255, 60], ids=["glare", "mud"])
def test_ground_that_a_camera_cannot_make_out_is_uninspected(tmp_path, level):
    def hide_left(bgr, _):
        bgr[:, :330] = level
        return bgr

    summary = spray(tmp_path, items=20, tamper=rigs.refilmed(hide_left)).summary
    assert "can't make out" in summary["alarms"][0]
    assert summary["uninspected_m2"] == pytest.approx(summary["covered_m2"] / 2, rel=0.3)


def test_a_turn_on_the_spot_calls_off_what_was_seen_before_it(tmp_path):
    def pivoting(simulation):
        sown((3000, 62.5, 60, "vegetation"), speed_km_h=2, stops=[(2650, 3.0, 0.0)])(simulation)
        make_feeds = simulation.plant.feeds

        def with_yaw(*arguments):
            feed = make_feeds(*arguments)["robot"]

            def turned(fix):
                stopped = fix.speed_mm_s == 0 and fix.arrived_at_ns > 3 * SECOND
                return fix._replace(yaw_rad_s=0.5 * stopped)

            return {"robot": SimpleNamespace(take=lambda: list(map(turned, feed.take())))}

        simulation.plant.feeds = with_yaw

    run = spray(tmp_path, ROBOT | {"travel.speed_km_h": 2}, tamper=pivoting)
    assert run.summary["records"] == 1 and valve_times_s(run) == []


def test_each_class_goes_to_its_own_bank(tmp_path, field_model):
    second = [
        each | {"bank": "fungicide", "pin": 30 + n, "x_mm": -200} for n, each in enumerate(NOZZLES)
    ]
    changes = WITH_MODEL | {"targets.mode": "disease", "nozzle": NOZZLES + second}
    with pytest.raises(InputError, match="no bank for rot, scab"):
        rules_by_lane(rigs.config(SPRAYER | changes), field_model)
    changes["targets.banks"] = {"rot": "fungicide", "scab": "herbicide"}
    run = spray(tmp_path, changes, field_model, items=12)
    assert run.summary["hit"] >= 0.9 and set(run.summary["litres_by_bank"]) == {
        "fungicide",
        "herbicide",
    }
    assert all(len(r["views"]) == 2 for r in run.records if "views" in r)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"targets.mode": None}, "targets.mode is missing"),
        ({"travel.speed_km_h": 40}, "highest speed that works is 24.9 km/h"),
        ({"camera.0.exposure_us": 5000}, "would blur the plants"),
        ({"camera.0.fps": 5, "camera.0.x_mm": 4000}, "too few frames"),
        ({"camera.0.x_mm": -900}, "no speed works"),
        ({"nozzle.0.y_mm": 2000}, "whole track of nozzle[1]"),
        ({"nozzle.1.pin": 9}, "nozzle[2].pin = 9 is already used by nozzle[1].pin"),
        ({"nozzle": NOZZLES * 3}, "at most 16"),
        ({"nozzle.0.bank": "other"}, "needs one bank"),
        ({"travel.encoder": None}, "[travel.gps]"),
        ({"travel.encoder.pin_b": None}, "reversing would look like"),
        ({"travel.encoder.mm_per_pulse": 100}, "with 30 mm a pulse or less"),
        ({"travel.robot": {}}, "only the robot"),
        ({"camera.0.height_mm": None}, "lacks height_mm"),
        (UNMOUNTED | {"camera.0.marks": [[c, r, x, -y] for c, r, x, y in MARKS]}, "mirrored"),
        (UNMOUNTED | {"camera.0.marks": [[n, n, n, n] for n in range(4)]}, "in a line"),
    ],
)
def test_a_mistake_in_a_sprayers_config_is_named(changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        rigs.config(SPRAYER | changes)


def test_the_config_from_init_runs_through_the_real_processes(cropline, tmp_path):
    config, out = tmp_path / "s.toml", tmp_path / "out"
    cropline("init", "sprayer", "-o", config)
    assert json.loads(cropline("check", config, "--json").stdout)["max_speed_km_h"] > 20
    summary = json.loads(
        cropline("simulate", config, "--items", 12, "--realtime", "--out", out, "--json").stdout
    )
    assert summary["targets"] == 12 and summary["hit"] > 0.7
    assert json.loads(cropline("map", out, "--json").stdout)["litres"] == summary["litres"]


def test_the_map_puts_each_weed_under_spray_on_the_globe(cropline, tmp_path):
    spray(tmp_path, items=5)
    run = spray(tmp_path, {"travel.gps": {"port": "gps"}}, items=30)
    cropline("map", tmp_path, "-o", tmp_path / "map.geojson")
    drawn = json.loads((tmp_path / "map.geojson").read_text())
    assert drawn["georeferenced"] and drawn["totals"]["covered_m2"] == run.summary["covered_m2"]
    rings = [
        f["geometry"]["coordinates"][0]
        for f in drawn["features"]
        if f["properties"]["what"] == "sprayed"
    ]
    for weed in run.plant.fruit:
        place = run.plant.place_of(weed)
        east, north = (
            feeds.START_DEG[0] + place.real / 68_535_000,
            feeds.START_DEG[1] + place.imag / 111_317_000,
        )
        assert (
            min(abs(complex(east - x, north - y)) for ring in rings for x, y in ring) < 3e-6
        )  # 0.3 m.


def test_a_gps_on_a_serial_port_gives_fixes_and_skips_what_is_damaged():
    ours, theirs = pty.openpty()
    with closing(SerialGps(os.ttyname(theirs), 38400)) as gps:
        void = b"$GPRMC,123519,V,,,,,,,230394,,*33\r\n"
        os.write(ours, b"\xff\x00" * 300 + b"\n" + RMC.replace(b"2.4", b"9.4") + void + RMC[:20])
        os.write(ours, RMC[20:])
        (fix,) = wait_for(gps.take)
    list(map(os.close, (ours, theirs)))
    assert (fix.speed_mm_s, *fix.place) == pytest.approx(
        (1234.67, 11.51667, 48.1173, 84.4), abs=0.01
    )


@given(
    st.lists(
        st.sampled_from(["", "A", "N", "E", "nan", "inf", "-1", "1e9", "4807.0", "2.4", "x"]),
        max_size=13,
    )
)
def test_no_sentence_crashes_the_reader_or_gives_a_wild_speed(fields):
    body = ",".join(["GPRMC", "123519", "A", *fields]).encode()
    checksum = 0
    for byte in body:
        checksum ^= byte
    fix = read_sentence(b"$%s*%02X\r\n" % (body, checksum), 0)
    assert fix is None or 0 <= fix.speed_mm_s <= 30_000


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("weeds", "green-on-green", ["--good", "no_weed"]),
        pytest.param("bean-leaves", "disease", [], marks=pytest.mark.soak),
    ],
)
def test_the_model_modes_run_on_real_pictures(
    cropline, tmp_path, real_data, thinned, real_backbone, name, mode, options
):
    model = tmp_path / "m.onnx"
    cropline("train", thinned(name, 3), "-o", model, "--backbone", real_backbone, *options)
    targets = {"mode": mode, "units": "tiles", "margin_mm": 0, "crop_buffer_mm": 0, "merge_mm": 0}
    config = rigs.write_config(
        tmp_path,
        SPRAYER
        | WITH_MODEL
        | {"targets": targets, "camera.0.size_px": [1280, 960], "travel.speed_km_h": 5},
    )
    done = cropline(
        "simulate",
        config,
        "--model",
        model,
        "--pictures",
        real_data / name / "test",
        "--items",
        80,
        "--json",
    )
    summary = json.loads(done.stdout)
    assert summary["hit"] > summary["crop_hit"] + 0.3
