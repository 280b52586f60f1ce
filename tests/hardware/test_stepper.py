"""The stand's motor logic on virtual time, against the simulator's rotor."""

import itertools
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropline_edge.sim.stand.mechanics import Build, Mechanics
from cropline_edge.sim.stand.wires import StandGpio
from cropline_hardware.gpio import Pin
from cropline_hardware.gpio.fake import FakeGpio
from cropline_hardware.motion.messages import Turn
from cropline_hardware.motion.ramp import move_s, step_delays_ns
from cropline_hardware.motion.setup import TIMER, Coils, MotionSetup, StepDir, StepperSetup
from cropline_hardware.motion.stepper import Stepper
from cropline_hardware.units import MS, SECOND

STEP, DIRECTION, ENABLE, HOME, COILS = 1, 2, 3, 4, (5, 6, 7, 8)
GEARED_STEPS = 64 * (32 * 22 * 26 * 31) / (9 * 11 * 9 * 10)  # From the teeth of its gears.
A4988 = StepperSetup(StepDir(Pin(STEP), Pin(DIRECTION), Pin(ENABLE)), 1600, 180, 720)
GEARED = StepperSetup(Coils(tuple(map(Pin, COILS))), 4075.7728395, 60, 360)
HOMED = replace(A4988, home_switch=Pin(HOME))


class Rotor:
    def __init__(self, setup, steps_per_turn=None, switch=HOME):
        self.now_ns, self.stops = 0, []
        home = switch if setup.home_switch else None
        self.mechanics = Mechanics(
            Build(
                steps_per_turn or setup.steps_per_turn,
                STEP,
                ENABLE,
                COILS,
                home,
                None,
                None,
                98,
                True,
                99,
                (),
                1,
            )
        )
        self.fake = FakeGpio(MotionSetup(TIMER, stepper=setup).wiring, lambda: self.now_ns)
        self.gpio = StandGpio(self.fake, self.mechanics, lambda: self.now_ns, 0)
        self.stepper = Stepper(setup, self.gpio, self.stops.append)

    def turn(self, by_deg, each_step=lambda: True):
        self.stepper.turn(Turn(by_deg), self.now_ns)
        while wake_ns := self.stepper.advance(self.now_ns, each_step()):
            self.now_ns = max(wake_ns, self.now_ns)
            for edge in self.gpio.edges():
                self.stepper.take_edge(edge)
        return self.stops.pop().result

    def rising_ns(self, pin):
        return [t.at_ns for t in self.fake.transitions if t.pin == pin and t.active]


@given(st.integers(1, 3000), st.floats(50, 3000), st.floats(100, 20_000))
def test_a_ramp_has_every_step_and_keeps_its_limits(steps, speed, acceleration):
    delays_s = [ns / SECOND for ns in step_delays_ns(steps, speed, acceleration)]
    assert len(delays_s) == steps and min(delays_s[1:], default=1) >= 1 / speed - 1e-8
    assert sum(delays_s) + delays_s[0] == pytest.approx(
        move_s(steps, speed, acceleration), rel=1e-4
    )
    for before, after in itertools.pairwise(delays_s[1:]):
        assert abs(1 / after - 1 / before) <= 1.05 * acceleration * (before + after) / 2 + 0.1


def test_a_step_dir_driver_is_woken_stepped_and_let_go():
    rotor = Rotor(replace(A4988, reverse=True))
    assert rotor.turn(45) == "ok"
    rotor.stepper.advance(rotor.now_ns + 4 * SECOND, armed=True)
    steps = [t for t in rotor.fake.transitions if t.pin == STEP]
    assert len(steps) == 2 * 200 and steps[0].at_ns - rotor.rising_ns(ENABLE)[0] >= 2 * MS
    assert min(b.at_ns - a.at_ns for a, b in itertools.pairwise(steps)) >= 2000
    others = [(t.pin, t.active) for t in rotor.fake.transitions if t.pin != STEP]
    assert others == [(DIRECTION, True), (ENABLE, True), (DIRECTION, False), (ENABLE, False)]


def test_a_late_wake_up_causes_no_burst_of_steps():
    rotor, calls = Rotor(A4988), itertools.count()

    def oversleep():
        rotor.now_ns += 20 * MS * (next(calls) == 401)
        return True

    rotor.turn(90, oversleep)
    steps_ns = rotor.rising_ns(STEP)
    assert len(steps_ns) == 400
    assert min(b - a for a, b in itertools.pairwise(steps_ns)) >= 0.74 * SECOND / 800


def test_disarming_stops_the_motor_at_once_and_it_homes_again():
    rotor = Rotor(HOMED)
    rotor.turn(None)
    home_steps = rotor.mechanics.steps
    assert rotor.turn(180, lambda: rotor.mechanics.steps < home_steps + 50) == "halted"
    assert rotor.mechanics.steps == home_steps + 50
    assert (rotor.fake.transitions[-1].pin, rotor.fake.transitions[-1].active) == (ENABLE, False)
    assert rotor.turn(None) == "ok" and rotor.mechanics.steps == home_steps + 1600


@pytest.mark.parametrize(
    ("slip_steps", "result"), [(-8, "ok"), (-60, "lost-steps"), (60, "lost-steps")]
)
def test_9_lost_steps_are_noticed_and_home_is_found_again(slip_steps, result):
    rotor = Rotor(HOMED)
    assert rotor.turn(None) == "ok"
    home_steps = rotor.mechanics.steps
    rotor.turn(120)
    rotor.mechanics.steps += slip_steps
    assert rotor.turn(None) == result
    assert [rotor.turn(120), rotor.turn(None)] == ["ok", "ok"]
    assert (rotor.mechanics.steps - home_steps) % 1600 == 0


def test_a_dead_home_switch_ends_the_search():
    rotor = Rotor(HOMED, switch=None)
    assert rotor.turn(None) == "no-home" and rotor.mechanics.steps == 2000


@pytest.mark.parametrize(
    ("moves", "by_deg"), [(10_000, 1.7), pytest.param(20_000, 180, marks=pytest.mark.soak)]
)
def test_9_a_28byj_48_does_not_creep(moves, by_deg):
    rotor = Rotor(GEARED, GEARED_STEPS)
    start_deg = rotor.mechanics.angle_deg
    for _ in range(moves):
        rotor.turn(by_deg)
        rotor.fake.transitions.clear()
    assert rotor.mechanics.angle_deg - start_deg == pytest.approx(moves * by_deg, abs=0.1)


@pytest.mark.parametrize("nudge_deg", [8, -10])
def test_a_nudge_while_the_motor_is_off_is_no_lost_step(nudge_deg):
    rotor = Rotor(HOMED)
    rotor.turn(None)
    rotor.stepper.advance(rotor.now_ns, armed=False)
    rotor.mechanics._step(round(nudge_deg / 360 * 1600), rotor.now_ns)
    for edge in rotor.gpio.edges():
        rotor.stepper.take_edge(edge)
    assert [rotor.turn(None), rotor.turn(120), rotor.turn(None)] == ["ok"] * 3
