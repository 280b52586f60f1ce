"""The motion logic on virtual time. The belt runs at 1 mm/ms unless a test says otherwise."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropline_hardware.gpio import Edge, Pin
from cropline_hardware.gpio.fake import FakeGpio
from cropline_hardware.motion.controller import Controller
from cropline_hardware.motion.messages import (
    Enable,
    EyeEdge,
    Flow,
    Heartbeat,
    Outcome,
    Pulse,
    Route,
    Trip,
)
from cropline_hardware.motion.setup import Encoder, MotionSetup, PanelSetup, SetSpeed, ValveSetup
from cropline_hardware.units import MS

ENCODER, EYE, SWITCH, VALVE, OTHER_VALVE, LINE_OK = 1, 2, 3, 10, 11, 20


def pulses(*stretches):
    """Encoder edges for (milliseconds, mm/ms) stretches."""
    start_ms, count = 0, itertools.count(1)
    for length_ms, speed in stretches:
        for n in range(1, round(length_ms * speed) + 1):
            yield Edge(round((start_ms + n / speed) * MS), ENCODER, True, next(count))
        start_ms += length_ms


class Bench:
    def __init__(self, script=None, max_on_ms=500, max_duty=1.0, enable=True, panel=None, **setup):
        self.now_ns, self.reports, self.heard = 0, [], True
        valves = [ValveSetup(Pin(n), 0.010, 0.020, max_on_ms * MS, max_duty) for n in (10, 11)]
        defaults = {"belt": Encoder(Pin(ENCODER), 1.0), "eyes": (Pin(EYE),)}
        setup = MotionSetup(
            valves=tuple(valves),
            panel=PanelSetup(line_ok=Pin(LINE_OK), **panel or {}),
            **defaults | setup,
        )
        script = pulses((100_000, 1)) if script is None else script
        self.gpio = FakeGpio(setup.wiring, lambda: self.now_ns, script)
        self.motion = Controller(setup, self.gpio, lambda: self.now_ns, self.hear)
        self.send(Heartbeat(True), *[Enable()] * enable)

    def hear(self, report):
        self.reports += [report] * self.heard
        return self.heard

    def send(self, *commands):
        self.motion.step(commands)

    def route(self, item, open_mm=None, close_mm=None, revision=0, pin=VALVE):
        pulse = None if open_mm is None else Pulse(pin, open_mm, close_mm)
        self.send(Route(item, revision, pulse, (close_mm or 500) + 100))

    def run_to(self, ms, heartbeat=Heartbeat(True)):  # noqa: B008
        while self.now_ns < ms * MS:
            self.now_ns = min(self.motion.step([heartbeat] if heartbeat else []), ms * MS)

    def switched(self, pin=VALVE):
        """When a pin changed, in milliseconds: on, off, on and so forth."""
        return [round(t.at_ns / MS, 1) for t in self.gpio.transitions if t.pin == pin]

    def events(self, kind):
        return [e for report in self.reports for e in report.events if isinstance(e, kind)]


def test_a_valve_is_commanded_early_by_its_lags():
    bench = Bench()
    bench.route(1, 300, 340)
    bench.run_to(1000)
    assert bench.switched() == [290, 320]
    assert bench.events(Outcome) == [Outcome(1, 0, VALVE, None, 0)]


def test_an_empty_belt_is_reported_seldom_but_an_edge_at_once():
    edges = sorted([*pulses((4000, 1)), Edge(2015 * MS, EYE, True, 1)])
    bench = Bench(edges, forewarned=True)
    bench.run_to(2100)
    reported_ms = [report.at_ns // MS for report in bench.reports if report.at_ns > 1900 * MS]
    assert reported_ms[:6] == [1920, 1960, 2000, 2020, 2030, 2040]
    bench.route(1, 3800, 3840)
    bench.run_to(3700)
    assert bench.reports[-1].at_ns - bench.reports[-2].at_ns == 10 * MS


def test_a_pulse_follows_a_change_of_speed():
    bench = Bench(pulses((100, 1), (1000, 2)))
    bench.route(1, 300, 380)
    bench.run_to(1000)
    assert bench.switched() == [190, 220]


def test_nothing_fires_while_the_belt_stands():
    bench = Bench(pulses((280, 1), (10_000, 0), (1000, 1)))
    bench.route(1, 300, 340)
    bench.run_to(11_000)
    assert bench.switched() == [10_290, 10_320]


def test_a_stop_in_mid_pulse_closes_the_valve_and_the_pulse_resumes():
    bench = Bench(pulses((300, 1), (5000, 0), (1000, 1)))
    bench.route(1, 300, 360)
    bench.run_to(6000)
    assert bench.switched() == pytest.approx([290, 315, 5305, 5340], abs=10)
    assert [outcome.failure for outcome in bench.events(Outcome)] == [None]


def test_flows_are_reported_where_they_happened_and_before_the_outcome():
    bench = Bench(pulses((320, 0.2), (5000, 0), (1000, 0.2)), belt=Encoder(Pin(ENCODER), 5.0))
    bench.route(1, 290, 370)
    bench.run_to(6000)
    *flows, outcome = bench.events(Flow | Outcome)
    assert [flow.on for flow in flows] == [True, False, True, False]
    for flow, true_mm in zip(flows, (290, 320, 335, 370), strict=True):
        assert true_mm - 7 < flow.least_mm <= true_mm <= flow.most_mm < true_mm + 7
    assert outcome == Outcome(1, 0, VALVE, None, 0)


def test_a_pulse_resumes_within_2_ms_of_the_belts_first_count():
    for stood_ms in range(5000, 5010):
        bench = Bench(pulses((300, 1), (stood_ms, 0), (1000, 1)))
        bench.route(1, 300, 360)
        bench.run_to(5400)
        assert bench.switched()[2] <= 300 + stood_ms + 3


def test_a_pulse_that_a_stop_cut_short_after_its_valve_closed_is_resumed():
    bench = Bench(pulses((325, 1), (5000, 0), (1000, 0.2)))
    bench.route(1, 300, 340)
    bench.run_to(6000)
    assert bench.switched() == pytest.approx([290, 320, 5330, 5380], abs=2)


def test_lost_encoder_edges_still_count():
    bench = Bench(edge for edge in pulses((1000, 1)) if not 50 < edge.seqno < 200)
    bench.route(1, 300, 340)
    bench.run_to(500)
    assert bench.switched() == [290, 320]


def test_a_set_speed_counts_only_while_the_belt_runs():
    edges = [Edge(0, 5, True, 1), Edge(100 * MS, 5, False, 2), Edge(600 * MS, 5, True, 3)]
    bench = Bench(edges, belt=SetSpeed(1000, Pin(5)))
    bench.route(1, 300, 340)
    bench.run_to(1000)
    assert bench.switched() == [790, 820]


def test_a_verdict_in_time_replaces_the_fallback():
    bench = Bench()
    bench.route(1, 300, 340)
    bench.route(2, 400, 440)
    bench.run_to(280)
    bench.route(1, revision=1)
    bench.route(2, 600, 640, revision=1, pin=OTHER_VALVE)
    bench.run_to(1000)
    assert (bench.switched(), bench.switched(OTHER_VALVE)) == ([], [590, 620])
    assert [outcome.revision for outcome in bench.events(Outcome)] == [1, 1]


@pytest.mark.parametrize("at_ms", [295, 900])
def test_a_pass_after_the_fallback_began_changes_nothing(at_ms):
    bench = Bench()
    bench.route(1, 300, 340)
    bench.run_to(at_ms)
    bench.route(1, revision=1)
    bench.run_to(2000)
    assert bench.switched() == [290, 320]
    assert bench.events(Outcome) == [Outcome(1, 0, VALVE, None, 0)]


def test_a_late_change_of_ejector_leaves_the_fallback():
    bench = Bench()
    bench.route(1, 600, 640)
    bench.run_to(295)
    bench.route(1, 300, 340, revision=1, pin=OTHER_VALVE)
    bench.run_to(1000)
    assert (bench.switched(), bench.switched(OTHER_VALVE)) == ([590, 620], [])


def test_a_late_command_is_refused_and_reported():
    bench = Bench()
    bench.run_to(295)
    bench.route(1, 300, 340)
    bench.run_to(1000)
    assert bench.switched() == []
    assert bench.events(Outcome) == [Outcome(1, 0, None, "too-late", None)]


def test_a_pulse_slept_through_is_not_fired_at_the_neighbour():
    bench = Bench()
    bench.route(1, 300, 340)
    bench.run_to(200)
    bench.now_ns = 350 * MS
    bench.run_to(1000)
    assert bench.switched() == []
    assert [outcome.failure for outcome in bench.events(Outcome)] == ["too-late"]


def test_an_open_pulse_grows_with_its_item():
    bench = Bench()
    bench.route(1, 300, 340)
    bench.run_to(300)
    bench.route(1, 300, 440, revision=1)
    bench.run_to(1000)
    assert bench.switched() == [290, 420]


def test_on_time_is_capped_and_drops_line_ok():
    bench = Bench(max_on_ms=100)
    bench.route(1, 300, 900)
    bench.run_to(2000)
    assert bench.switched() == [290, 390]
    assert bench.switched(LINE_OK) == [0, 390]
    assert bench.events(Trip) == [Trip("on-time-limit", VALVE)]


def test_the_duty_limit_rests_a_valve_and_drops_line_ok():
    bench = Bench(max_duty=0.25)
    for item in range(1, 200):
        bench.route(item, 100 * item, 100 * item + 95)
    bench.run_to(21_000)
    times = bench.switched()
    assert sum(times[1::2]) - sum(times[::2]) < 0.25 * 20_000 + 7600
    assert bench.events(Trip)[0] == Trip("duty-limit", VALVE)
    assert len(bench.switched(LINE_OK)) == 2
    assert "duty-limit" in {outcome.failure for outcome in bench.events(Outcome)}


def test_nothing_moves_before_an_enable():
    bench = Bench(enable=False)
    bench.route(1, 300, 340)
    bench.run_to(1000)
    assert bench.gpio.transitions == []
    assert [outcome.failure for outcome in bench.events(Outcome)] == ["not-enabled"]


def test_lost_heartbeats_close_everything_until_a_fresh_enable():
    bench = Bench()
    bench.route(1, 900, 1300)
    bench.route(2, 2500, 2540)
    bench.route(3, 3500, 3540)
    bench.run_to(2000, heartbeat=None)
    bench.run_to(3000)
    bench.send(Enable())
    bench.run_to(4000)
    assert bench.switched() == [890, 1010, 3490, 3520]
    assert bench.switched(LINE_OK) == [0, 1010, 3000]
    assert bench.events(Trip) == [Trip("heartbeat")]


def test_an_unhealthy_station_stops_the_feed_but_clears_the_belt():
    bench = Bench()
    bench.route(1, 300, 340)
    bench.run_to(100)
    bench.run_to(500, Heartbeat(False))
    bench.run_to(1000)
    assert bench.switched(LINE_OK) == [0, 100]
    assert bench.switched() == [290, 320]


def test_a_pause_holds_the_feed_and_its_end_is_no_enable():
    bench = Bench()
    for ms, healthy, paused in (100, 1, 0), (200, 1, 1), (300, 1, 0), (400, 0, 1), (500, 1, 0):
        bench.run_to(ms, Heartbeat(bool(healthy), bool(paused)))
    assert bench.switched(LINE_OK) == [0, 100, 200, 300]


def test_the_switch_enables_only_by_being_turned_on_and_a_spike_does_not():
    times_ms = [100, 102, 300, 600]
    edges = [Edge(ms * MS, SWITCH, n % 2 == 0, n + 1) for n, ms in enumerate(times_ms)]
    bench = Bench(edges, panel={"enable_switch": Pin(SWITCH)})
    bench.run_to(700)
    bench.send(Enable())
    bench.run_to(1000)
    assert bench.switched(LINE_OK) == [350, 600]


def test_eye_edges_carry_their_belt_position_and_wait_for_a_full_link():
    script = sorted([*pulses((1000, 1)), Edge(round(123.5 * MS), EYE, True, 1)])
    bench = Bench(script)
    bench.heard = False
    bench.run_to(500)
    bench.heard = True
    bench.run_to(600)
    assert bench.events(EyeEdge) == [EyeEdge(EYE, True, pytest.approx(123.5))]


def test_stopping_switches_off_and_reports_what_is_on_the_belt():
    bench = Bench()
    bench.route(1, 300, 400)
    bench.route(2, 800, 840)
    bench.run_to(320)
    bench.motion.stop()
    assert (bench.switched(), bench.switched(LINE_OK)) == ([290, 320], [0, 320])
    assert [(o.fired_pin, o.failure) for o in bench.events(Outcome)] == [
        (VALVE, "stopped"),
        (None, "stopped"),
    ]


@given(
    st.lists(st.tuples(st.integers(20, 300), st.sampled_from([0, 0.1, 0.5, 1, 2])), max_size=6),
    st.lists(st.tuples(st.integers(0, 60), st.integers(0, 900), st.integers(1, 400)), max_size=12),
)
def test_every_item_gets_one_outcome_and_no_valve_outstays_its_limit(stretches, routes):
    bench = Bench(pulses(*stretches, (3000, 1)), max_on_ms=150)
    for item, (wait_ms, open_mm, length_mm) in enumerate(routes):
        bench.run_to(bench.now_ns // MS + wait_ms)
        bench.route(item, open_mm, open_mm + length_mm)
    bench.run_to(3500)
    times = bench.switched()
    assert sorted(outcome.item for outcome in bench.events(Outcome)) == list(range(len(routes)))
    assert all(off - on <= 150.1 for on, off in zip(times[::2], times[1::2], strict=True))


def switched_on(pin, *times_ms):
    return [Edge(round(ms * MS), pin, n % 2 == 0, n + 1) for n, ms in enumerate(times_ms)]


def test_a_dip_on_the_switchs_wire_does_not_restart_a_stopped_line():
    script = switched_on(SWITCH, 10, 500, 500.1, 700, 800, 801, 802)
    bench = Bench(script, panel={"enable_switch": Pin(SWITCH)})
    bench.run_to(1000)
    assert bench.switched(LINE_OK) == [60, 500, 860]


def test_an_open_guard_stops_a_conveyor_until_a_fresh_enable():
    script = sorted([*pulses((2000, 1)), *switched_on(SWITCH, 0, 300, 400)])
    bench = Bench(script, panel={"guard": Pin(SWITCH)})
    bench.route(1, 300, 400)
    bench.route(2, 600, 640)
    bench.run_to(350)
    bench.send(Enable())
    bench.run_to(900)
    bench.send(Enable())
    assert (bench.switched(), bench.switched(LINE_OK)) == ([290, 300], [0, 300, 900])


def test_the_lights_and_the_heartbeat_end_when_vision_falls_silent():
    bench = Bench(panel={"lights": Pin(30), "heartbeat": Pin(31)})
    bench.run_to(2000, heartbeat=None)
    assert bench.switched(30) == [0, 1010]
    assert bench.switched(31) == list(range(0, 1020, 10))


def quadrature(quarters):
    """Edges for a wheel that is at each of these quarter pulses in turn, 0.25 ms apart."""
    counts = {ENCODER: itertools.count(1), 4: itertools.count(1)}
    for n, (before, after) in enumerate(itertools.pairwise(quarters), 1):
        pin = ENCODER if max(before, after) % 2 else 4
        level = after % 4 in ((1, 2) if pin == ENCODER else (2, 3))
        yield Edge(n * MS // 4, pin, level, next(counts[pin]))


@pytest.mark.parametrize(
    "detour",
    [[1001, 1000] * 400, [*range(999, 599, -1), *range(601, 1001)]],
    ids=["shaking", "rolling back"],
)
def test_a_quadrature_encoder_is_not_fooled_at_a_stop(detour):
    script = quadrature([*range(1001), *detour, *range(1001, 4000)])
    bench = Bench(script, belt=Encoder(Pin(ENCODER), 1.0, Pin(4)))
    bench.route(1, 300, 340)
    bench.run_to(1000)
    assert bench.switched() == pytest.approx([490, 520], abs=1)


def test_lost_quadrature_edges_still_count():
    script = (edge for edge in quadrature(range(4000)) if not 50 * MS < edge.at_ns < 201.3 * MS)
    bench = Bench(script, belt=Encoder(Pin(ENCODER), 1.0, Pin(4)))
    bench.route(1, 300, 340)
    bench.run_to(1000)
    assert bench.switched() == pytest.approx([290, 320], abs=1.5)
