"""Measures a conveyor: the encoder's scale, and each ejector's distance and lags."""

from dataclasses import replace
from statistics import median

from cropline_edge.commission.by_hand import by_hand
from cropline_edge.commission.config_file import Key
from cropline_edge.commission.pins import fire, timed_valve
from cropline_edge.config.conveyor import BeltEjector, ConveyorConfig
from cropline_edge.config.schema import Config
from cropline_edge.station.wiring import motion_setup, pin_of
from cropline_hardware.motion.messages import EyeEdge
from cropline_hardware.motion.setup import Encoder, MotionSetup
from cropline_models.errors import InputError

# With fewer, one pulse is over half a per cent.
MIN_PULSES = 200
LAG_PULSES, LAG_PULSE_MS, LAG_LISTEN_MS = 5, 250, 400


def as_conveyor(config: Config) -> ConveyorConfig:
    if not isinstance(config, ConveyorConfig):
        raise InputError(f"this step is for a conveyor, and the config describes a {config.rig}.")
    return config


def measure_encoder(config: Config, travel_mm: float) -> dict[Key, object]:
    pulses = _travel(
        config,
        replace(_encoder(config), mm_per_pulse=1),
        "Stop, and make a mark",
        f"Run forwards until the mark has moved {travel_mm:g} mm",
    )
    if pulses < MIN_PULSES:
        raise InputError(
            f"the encoder gave only {pulses:.0f} pulses, and {MIN_PULSES} are needed. "
            "Go further, or check the encoder with `cropline pins`."
        )
    table = "belt" if isinstance(config, ConveyorConfig) else "travel"
    return {(table, "encoder", "mm_per_pulse"): float(f"{travel_mm / pulses:.5g}")}


def measure_distance(config: ConveyorConfig, number: int) -> dict[Key, object]:
    lane = _ejector(config, number).lane
    eye, camera = config.eye_on(lane), config.cameras_over(lane)[0]
    place = "the photo-eye's beam" if eye else f"the middle of the picture of {camera.name!r}"
    travel_mm = _travel(
        config,
        _encoder(config),
        f"Mark the belt at {place}",
        f"Run the belt until the mark is at the nozzle of ejector {number}",
    )
    if travel_mm < config.items.min_length_mm:
        raise InputError(f"the belt moved only {travel_mm:.0f} mm. Check it with `cropline pins`.")
    return {("ejector", number - 1, "position_mm"): round((eye or camera).position_mm + travel_mm)}


def measure_lags(config: ConveyorConfig, number: int) -> dict[Key, object]:
    """The jet blows a light flag into the lane's photo-eye, or out of it."""
    ejector = _ejector(config, number)
    if not (eye := config.eye_on(ejector.lane)):
        raise InputError(
            "the lags are timed with a photo-eye. Add one to the config, if only for this."
        )
    pulse_ms = min(LAG_PULSE_MS, 0.9 * ejector.max_on_ms)
    lags_ms = []
    with by_hand(config, timed_valve(config, ejector.pin, pulse_ms, (pin_of(eye),))) as hand:
        hand.belt_mm_at_enter(
            "Hang a paper flag so that the jet blows it into the beam, and stand clear"
        )
        hand.enable()
        for _ in range(LAG_PULSES):
            pulse, reports = fire(hand, ejector.pin, pulse_ms, LAG_LISTEN_MS)
            edges = [e for report in reports for e in report.events if isinstance(e, EyeEdge)]
            opened = [e.belt_mm for e in edges if pulse.open_mm < e.belt_mm < pulse.close_mm]
            closed = [e.belt_mm for e in edges if pulse.close_mm <= e.belt_mm]
            if not opened or not closed:
                raise InputError(
                    "the photo-eye did not follow the jet. Check the air and the flag."
                )
            lags_ms.append((opened[0] - pulse.open_mm, closed[0] - pulse.close_mm))
    keys = [("ejector", number - 1, name) for name in ("open_lag_ms", "close_lag_ms")]
    return {
        key: round(median(each), 1)
        for key, each in zip(keys, zip(*lags_ms, strict=True), strict=True)
    }


def _travel(config: Config, encoder: Encoder, first: str, second: str) -> float:
    with by_hand(config, MotionSetup(encoder)) as hand:
        travel = -hand.belt_mm_at_enter(first) + hand.belt_mm_at_enter(second)
    if travel < -2 * encoder.mm_per_pulse:
        raise InputError("the encoder counts backwards. Swap its pin and pin_b.")
    return travel


def _encoder(config: Config) -> Encoder:
    belt = motion_setup(config).belt
    if not isinstance(belt, Encoder):
        raise InputError("this step needs an encoder. Without one, measure with a tape.")
    return belt


def _ejector(config: ConveyorConfig, number: int) -> BeltEjector:
    if not 1 <= number <= len(config.ejector):
        raise InputError(f"there is no ejector {number}. The config has {len(config.ejector)}.")
    ejector = config.ejector[number - 1]
    if not config.cameras_over(ejector.lane):
        raise InputError(f"no camera sees lane {ejector.lane}. Correct ejector[{number}].lane.")
    return ejector
