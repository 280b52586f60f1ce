"""What every GPIO backend and the fake must do. gpio_benches.py says how to use real lines."""

import time
from contextlib import ExitStack, closing

import pytest

from cropline_hardware.errors import DeviceError
from cropline_hardware.gpio import Pin, Wiring
from gpio_benches import BENCHES, WATCH_ONLY

A, B, C = 17, 22, 5
EVERY = BENCHES | WATCH_ONLY
FAST = [name for name in BENCHES if "rpi-gpio" not in name]
either_polarity = pytest.mark.parametrize("low", [False, True], ids=["high", "low"])


def on(names):
    return pytest.mark.parametrize("bench", list(names), indirect=True)


@pytest.fixture
def bench(request, monkeypatch):
    bench = EVERY[request.param](monkeypatch)
    with ExitStack() as stack:
        stack.callback(getattr(bench, "close", lambda: None))
        bench.claim = lambda **pins: stack.enter_context(closing(bench.open(Wiring(**pins))))
        yield bench


@on(EVERY)
@either_polarity
def test_an_output_is_off_from_its_claim_and_follows_its_polarity(bench, low):
    lines = bench.claim(outputs=(Pin(A, low), Pin(B, not low)))
    levels = [(bench.level(A), bench.level(B))]
    for active in True, False:
        lines.write(A, active)
        levels.append((bench.level(A), bench.level(B)))
    assert levels == [(low, not low), (not low, not low), (low, not low)]


@on(EVERY)
def test_closing_switches_an_output_off_and_frees_it(bench):
    lines = bench.claim(outputs=(Pin(A),))
    lines.write(A, True)
    lines.close()
    assert not bench.level(A)
    bench.claim(outputs=(Pin(A),)).write(A, True)
    assert bench.level(A)


@on(EVERY)
def test_a_wiring_without_inputs_has_no_edges(bench):
    assert bench.claim().edges() == bench.claim(outputs=(Pin(A),)).edges() == []


@on(BENCHES)
@either_polarity
def test_an_input_with_a_broken_wire_is_inactive(bench, low):
    assert bench.claim(inputs=(Pin(A, low),)).read(A) is False


@on(BENCHES)
@either_polarity
def test_an_input_reports_each_change_once_with_its_time(bench, low):
    lines = bench.claim(inputs=(Pin(A, low),))
    for seqno, active in enumerate([True, False, True], 1):
        before_ns = time.monotonic_ns()
        bench.drive(A, active != low)
        (edge,) = lines.edges()
        assert (edge.pin, edge.active, edge.seqno) == (A, active, seqno)
        assert before_ns <= edge.at_ns <= time.monotonic_ns()
        assert (lines.read(A), lines.edges()) == (active, [])


@on(FAST)
def test_a_counter_misses_no_pulse_between_two_looks(bench):
    lines = bench.claim(counters=(Pin(A),))
    for level in [True, False] * 100:
        bench.drive(A, level)
    assert [(e.active, e.seqno) for e in lines.edges()] == [(True, n) for n in range(1, 101)]


@on(FAST)
def test_quadrature_edges_share_one_ordered_stream_with_the_other_inputs(bench):
    lines = bench.claim(inputs=(Pin(C),), quadrature=(Pin(A), Pin(B)))
    changes = [(A, True), (B, True), (C, True), (A, False), (B, False), (C, False)] * 20
    for pin, level in changes:
        bench.drive(pin, level)
    edges = lines.edges()
    assert [(edge.pin, edge.active) for edge in edges] == changes
    assert edges == sorted(edges)


@on(name for name in BENCHES if name not in FAST)
@pytest.mark.parametrize("use", ["counters", "quadrature"])
def test_a_backend_that_polls_refuses_an_encoder(bench, use):
    with pytest.raises(DeviceError, match='backend = "gpiod"'):
        bench.claim(**{use: (Pin(A),)})


@on(["gpiod", "rpi-gpio"])
@either_polarity
def test_an_output_that_a_crash_left_on_is_never_driven_on_again(bench, low):
    bench.driven[A] = not low
    bench.claim(outputs=(Pin(A, low),)).close()
    assert set(bench.history) == {(A, low)}


@on(["gpiod", "rpi-gpio"])
@pytest.mark.parametrize(("pin", "remedy"), [(B, "program holds"), (99, "pin|channel")])
def test_a_busy_or_unknown_pin_is_explained_and_nothing_stays_claimed(bench, pin, remedy):
    bench.claimed.add(B)
    with pytest.raises(DeviceError, match=remedy):
        bench.claim(outputs=(Pin(A), Pin(pin)))
    assert bench.claimed == {B}
