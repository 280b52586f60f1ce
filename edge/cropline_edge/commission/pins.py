"""Checks the wiring: watches the inputs, pulses an output, turns the motor."""

from collections.abc import Iterator
from dataclasses import replace

from cropline_edge.commission.by_hand import Hand, by_hand
from cropline_edge.config.schema import Config
from cropline_edge.station import devices
from cropline_edge.station.wiring import motion_setup
from cropline_hardware.gpio import Pin, Wiring
from cropline_hardware.motion.messages import EyeEdge, Outcome, Pulse, Report, Route, Stopped, Turn
from cropline_hardware.motion.setup import TIMER, Encoder, MotionSetup, PanelSetup, ValveSetup
from cropline_hardware.units import MS, SECOND
from cropline_models.errors import InputError

MAX_PULSE_MS = 10_000
FIRE_IN_MS = 100
TRAVEL_EVERY_NS = SECOND // 2


def names_by_pin(config: Config) -> dict[int, str]:
    return {pin: key.removesuffix(".pin") for key, pin in config.pins_by_key().items()}


def switch_off(config: Config) -> None:
    """Claiming an output switches it off."""
    devices.gpio_opener(config.gpio)(Wiring(motion_setup(config).wiring.outputs)).close()


def watch_inputs(config: Config, for_s: float) -> Iterator[tuple[str, object]]:
    """Yield each input's state, and then every change. Nothing is driven."""
    real, names = motion_setup(config), names_by_pin(config)
    inputs = real.wiring.inputs
    setup = MotionSetup(real.belt if isinstance(real.belt, Encoder) else TIMER, eyes=inputs)
    with by_hand(config, setup) as hand:
        shown_mm, shown_at_ns = 0.0, 0
        for number, report in enumerate(hand.reports(for_s)):
            edges = [(e.pin, e.blocked) for e in report.events if isinstance(e, EyeEdge)]
            if number == 0:
                edges = list(
                    (dict.fromkeys([pin.number for pin in inputs], False) | dict(edges)).items()
                )
            yield from ((names[pin], "active" if active else "inactive") for pin, active in edges)
            due = report.at_ns - shown_at_ns > TRAVEL_EVERY_NS and setup.belt is not TIMER
            if due and round(report.belt_mm) != shown_mm:
                shown_mm, shown_at_ns = round(report.belt_mm), report.at_ns
                yield "belt_mm", shown_mm


def timed_valve(
    config: Config, pin: int, pulse_ms: float, eyes: tuple[Pin, ...] = ()
) -> MotionSetup:
    """Describe a machine on which one output fires by time, under its guard and enable switch."""
    real = motion_setup(config)
    signals = filter(None, (real.panel.line_ok, real.panel.lights))
    valves = [
        *real.valves,
        *(ValveSetup(each, 0, 0, (MAX_PULSE_MS + 100) * MS, 1) for each in signals),
    ]
    valve = next((each for each in valves if each.pin.number == pin), None)
    if valve is None:
        names = names_by_pin(config)
        choices = ", ".join(f"{each.pin.number} ({names[each.pin.number]})" for each in valves)
        raise InputError(f"pin {pin} can't be pulsed. The outputs are: {choices or 'none'}.")
    if pulse_ms * MS >= valve.max_on_ns:
        raise InputError(f"{pulse_ms:g} ms reaches the max_on_ms of pin {pin}. Ask for less.")
    return MotionSetup(
        TIMER, (replace(valve, open_lag_s=0, close_lag_s=0),), eyes, _safety_of(real)
    )


def fire(hand: Hand, pin: int, pulse_ms: float, listen_ms: float = 0) -> tuple[Pulse, list[Report]]:
    """Return the pulse, in milliseconds, and the reports from during it and `listen_ms` after."""
    for _ in hand.reports(0.05):
        pass  # The pulse is timed from a fresh report.
    pulse = Pulse(
        pin, hand.latest.belt_mm + FIRE_IN_MS, hand.latest.belt_mm + FIRE_IN_MS + pulse_ms
    )
    hand.send(Route(round(pulse.open_mm), 0, pulse, pulse.close_mm))
    reports = list(hand.reports((2 * FIRE_IN_MS + pulse_ms + listen_ms) / 1000))
    for outcome in (
        event for each in reports for event in each.events if isinstance(event, Outcome)
    ):
        if outcome.failure:
            raise InputError(f"pin {pin} did not fire in full ({outcome.failure}). Try again.")
    return pulse, reports


def pulse_output(config: Config, pin: int, pulse_ms: float) -> None:
    with by_hand(config, timed_valve(config, pin, pulse_ms)) as hand:
        hand.enable()
        fire(hand, pin, pulse_ms)


def flush_nozzles(config: Config, bank: str | None, for_s: float) -> Iterator[str]:
    """Open one nozzle after another, so that each has the full pressure. Yield each one's name."""
    pins = [each.pin for each in config.ejector if bank in (None, each.outlet)]
    if config.rig != "sprayer" or not pins:
        raise InputError(f"the config has no nozzles{f' in bank {bank!r}' if bank else ''}.")
    setups = [timed_valve(config, pin, 1000 * for_s) for pin in pins]
    # Line OK runs the pump, so here it is on.
    panel = replace(setups[0].panel, line_ok=motion_setup(config).panel.line_ok)
    with by_hand(
        config, MotionSetup(TIMER, tuple(each.valves[0] for each in setups), panel=panel)
    ) as hand:
        hand.healthy = True
        hand.enable()
        for pin in pins:
            yield names_by_pin(config)[pin]
            fire(hand, pin, 1000 * for_s)


def turn_motor(config: Config, by_deg: float | None) -> str:
    """Turn the stand, or with None send it home. Return how that ended."""
    real = motion_setup(config)
    if not real.stepper or not (by_deg or real.stepper.home_switch):
        raise InputError("this needs a [motor] in the config, and to go home a [home_switch].")
    with by_hand(config, MotionSetup(TIMER, panel=_safety_of(real), stepper=real.stepper)) as hand:
        hand.enable()
        hand.send(Turn(by_deg))
        events = (event for report in hand.reports(float("inf")) for event in report.events)
        return next(event.result for event in events if isinstance(event, Stopped))


def _safety_of(real: MotionSetup) -> PanelSetup:
    # The heartbeat must run, or an external cut-off would keep the power from the outputs.
    panel = real.panel
    return PanelSetup(panel.enable_switch, panel.guard, heartbeat=panel.heartbeat)
