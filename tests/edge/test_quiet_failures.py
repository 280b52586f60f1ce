"""Parts of a conveyor that fail, or are set wrongly, without saying so."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest

import rigs
from cropline_hardware.units import SECOND
from rigs import NO_EYE, refilmed, simulate

BOTH_WAYS = pytest.mark.parametrize("finder", [{}, NO_EYE], ids=["photo-eye", "vision"])
ONE_CAMERA = NO_EYE | {"camera": rigs.table()["camera"][:1]}
LINE_OK, ENCODER_A, ENCODER_B, EYE = 27, 23, 22, 24


def rewired(**changes):
    def tamper(simulation):
        wires = simulation.plant.wires()
        changed = {
            key: value(wires) if callable(value) else value for key, value in changes.items()
        }
        simulation.plant.wires = lambda: replace(wires, **changed)

    return tamper


def feed_stopped_at_s(run):
    return next(t.at_ns for t in run.transitions if t.pin == LINE_OK and not t.active) / SECOND


def alarmed(run, words):
    return any(words in message for message in run.summary["alarms"])


def test_the_cameras_stand_in_for_a_dead_photo_eye(tmp_path, demo_model):
    run = simulate(tmp_path, demo_model, items=20, tamper=rewired(eye_edges_mm={}))
    assert (run.summary["records"], run.summary["misrouted"]) == (20, 0)
    assert alarmed(run, "photo-eye misses")


def test_a_dirty_photo_eye_stops_the_feed_and_later_fruit_are_still_sorted(tmp_path, demo_model):
    run = simulate(tmp_path, demo_model, items=30, tamper=rewired(eye_edges_mm={EYE: [300]}))
    assert alarmed(run, "no end") and feed_stopped_at_s(run) < 4
    assert all(run.claims[fruit].outlet == run.landed[fruit] for fruit in run.plant.fruit[6:])


@BOTH_WAYS
@pytest.mark.parametrize("dies_at_s", [0, 4.0, 4.2])
def test_a_dead_encoder_stops_the_feed(tmp_path, demo_model, finder, dies_at_s):
    def tamper(simulation):
        wires = simulation.plant.wires()

        class Dying:
            def connect(self, make_fake, clock, start_ns):
                edges = itertools.takewhile(lambda e: e.at_ns < 30 * SECOND, wires.edges(0))
                encoder = ENCODER_A, ENCODER_B
                return make_fake(
                    e for e in edges if e.pin not in encoder or e.at_ns < dies_at_s * SECOND
                )

        simulation.plant.wires = Dying

    run = simulate(tmp_path, demo_model, finder, items=25, tamper=tamper)
    assert alarmed(run, "Check the encoder") and feed_stopped_at_s(run) < max(dies_at_s, 1) + 3


@pytest.mark.parametrize(("error", "stops"), [(1.01, False), (1.04, True), (0.9, True)])
def test_a_wrong_encoder_scale_stops_the_feed(tmp_path, demo_model, error, stops):
    tamper = rewired(encoder=(ENCODER_A, ENCODER_B, error))
    run = simulate(tmp_path, demo_model, items=25, tamper=tamper)
    assert alarmed(run, "jets would miss") == stops


def test_swapped_encoder_channels_stop_the_feed(tmp_path, demo_model):
    run = simulate(
        tmp_path, demo_model, items=20, tamper=rewired(encoder=(ENCODER_B, ENCODER_A, 1))
    )
    assert alarmed(run, "Check the encoder") and feed_stopped_at_s(run) < 5


def test_a_fruit_that_rolls_after_the_photo_eye_is_still_hit(tmp_path, demo_model):
    def shifted(wires):
        return {EYE: [mm - 22 * (n // 2 % 4 == 3) for n, mm in enumerate(wires.eye_edges_mm[EYE])]}

    everything = {"outlets": {"pass": "reject", "reject": "end"}}
    run = simulate(
        tmp_path,
        demo_model,
        everything,
        items=30,
        items_per_s=1,
        tamper=rewired(eye_edges_mm=shifted),
    )
    assert (run.summary["misrouted"], run.summary["alarms"]) == (0, [])


def test_a_toucher_that_the_beam_misses_is_ejected_with_its_neighbour(tmp_path, demo_model):
    def without_touchers(wires):
        spans = list(zip(wires.eye_edges_mm[EYE][::2], wires.eye_edges_mm[EYE][1::2], strict=True))
        apart = [
            now for before, now in itertools.pairwise([(0, 0), *spans]) if now[0] - before[1] > 5
        ]
        return {EYE: [mm for span in apart for mm in span]}

    tamper = rewired(eye_edges_mm=without_touchers)
    run = simulate(tmp_path, demo_model, faults=["touching"], tamper=tamper)
    assert run.summary["doubles"] > 1 and run.summary["misrouted"] == 0


def test_a_fruit_whose_end_has_the_belts_colour_does_not_pass(tmp_path, demo_model):
    class HalfHidden(rigs.RenderedProduce):
        def sprite(self, *arguments):
            sprite = super().sprite(*arguments)
            mask = sprite.mask.copy()
            mask[:, : len(mask) // 3] = 0
            return sprite._replace(mask=mask)

    run = simulate(tmp_path, demo_model, items=8, produce=HalfHidden(0))
    assert {(r["verdict"], r["reason"]) for r in run.records} == {("uninspected", "cut-off")}


def test_a_camera_set_the_wrong_way_round_stops_the_feed(tmp_path, demo_model):
    mirrored = refilmed(lambda bgr, _: cv2.flip(bgr, 1))
    run = simulate(tmp_path, demo_model, ONE_CAMERA, items=20, tamper=mirrored)
    assert alarmed(run, "direction") and feed_stopped_at_s(run) < 4


def test_a_short_gap_in_the_frames_of_a_fast_line_stops_the_feed(tmp_path, demo_model):
    gap = refilmed(lambda bgr, at_s: None if 2 < at_s < 2.4 else bgr)
    run = simulate(
        tmp_path, demo_model, ONE_CAMERA | {"belt.speed_mm_s": 1000}, items=30, tamper=gap
    )
    assert alarmed(run, "passed unseen") and feed_stopped_at_s(run) < 2.6


@pytest.mark.parametrize("from_s", [0, 3])
def test_a_dead_lamp_stops_the_feed(tmp_path, demo_model, from_s):
    rng = np.random.default_rng(0)
    noise = rng.integers(14, 21, (500, 640, 3), np.uint8)
    dark = refilmed(
        lambda bgr, at_s: bgr if at_s < from_s else noise[round(at_s * 30) % 20 :][:480]
    )
    run = simulate(tmp_path, demo_model, ONE_CAMERA, items=20, tamper=dark)
    assert alarmed(run, "Check the lamps")
    assert not [
        t for t in run.transitions if t.pin == LINE_OK and t.at_ns > (from_s + 1.5) * SECOND
    ]
    assert [t.active for t in run.transitions if t.pin == LINE_OK] == [True, False][
        : 2 * bool(from_s)
    ]


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0, 0)], ids=["dimmer", "warmer"])
def test_fading_light_is_announced_before_it_costs_fruit(tmp_path, demo_model, tint):
    fading = refilmed(
        lambda bgr, at_s: cv2.transform(bgr, np.diag(1 - np.array(tint) * at_s / 130))
    )
    run = simulate(tmp_path, demo_model, tamper=fading)
    clean = simulate(tmp_path, demo_model)
    assert alarmed(run, "changed light") and not alarmed(clean, "")
    assert run.summary["uninspected"] == 0 and feed_stopped_at_s(run) >= run.plant.end_s
    assert run.summary["good_lost"] <= clean.summary["good_lost"] + 0.05


def test_a_lens_that_blurs_is_announced(tmp_path, demo_model):
    blurring = refilmed(lambda bgr, at_s: cv2.GaussianBlur(bgr, (0, 0), 1.2) if at_s > 15 else bgr)
    run = simulate(tmp_path, demo_model, ONE_CAMERA, items=70, tamper=blurring)
    assert alarmed(run, "is blurred") and run.summary["uninspected"] == 0


@pytest.mark.parametrize(("dark_until_s", "starts"), [(0.3, True), (6, False)])
def test_an_enable_given_at_the_start_does_not_wait_out_a_fault(
    tmp_path, demo_model, dark_until_s, starts
):
    def tamper(simulation):
        refilmed(lambda bgr, at_s: bgr * (at_s > dark_until_s))(simulation)
        config, attend = simulation.plant.config, simulation._attend
        by_hand = config.station.model_copy(update={"auto_enable": False})
        simulation.plant.config = config.model_copy(update={"station": by_hand})
        simulation._attend = lambda line, ns: (ns or line.enable(), attend(line, ns))[1]

    run = simulate(tmp_path, demo_model, {"enable_switch": None}, items=20, tamper=tamper)
    assert any(t.pin == LINE_OK for t in run.transitions) == starts
