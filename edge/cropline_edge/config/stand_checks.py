"""Checks across a stand's keys."""

import math
from collections.abc import Iterator

from cropline_edge.config.stand import MotorSection, StandConfig
from cropline_hardware.cameras.settings import MULTIPLEXER_PORTS
from cropline_models.segmentation.catalogue import BACKGROUND

# Python paces the steps; and a 28BYJ-48 stalls sooner than that.
MAX_STEPS_S = {"step-dir": 3000, "28byj-48": 1000}
KEYS_BY_DRIVER = {"step-dir": ("step", "steps_per_turn"), "28byj-48": ("coils",)}
FOREIGN_KEYS_BY_DRIVER = {"step-dir": ("coils",), "28byj-48": ("step", "direction", "enable")}


def stand_problems(config: StandConfig) -> Iterator[str]:
    stand, motor = config.stand, config.motor
    if motor:
        yield from _motor_wired(motor)
        if stand.turn_deg * motor.turn_steps < 360:
            yield f"stand.step_deg = {stand.turn_deg:g} is less than one motor step. Raise it."
    elif stand.stops > 1 or config.home_switch:
        yield "a stand with several stops, or a home switch, needs a [motor]. Add one."
    if (stand.stops - 1) * stand.turn_deg > 355:
        yield (
            f"{stand.stops} stops of {stand.turn_deg:g} degrees come round to the first again. "
            "Lower stand.stops or stand.step_deg."
        )
    if motor and config.start.kind == "presence" and not config.guard:
        yield (
            "start.kind = 'presence' would turn the stand while a hand is still on the fruit. "
            "Fit a [guard], or start with a button."
        )
    if sum(camera.multiplexed for camera in config.camera) > MULTIPLEXER_PORTS:
        yield f"at most {MULTIPLEXER_PORTS} cameras can be multiplexed. Connect the others by USB."
    for n, camera in enumerate(config.camera, 1):
        if camera.segmentation != BACKGROUND and not camera.background:
            yield (
                f"camera[{n}].segmentation needs a picture of the empty stand. "
                "Run `cropline calibrate background`, or remove the key."
            )
    for n, ejector in enumerate(config.ejector, 1):
        if ejector.pulse_ms >= ejector.max_on_ms:
            yield f"ejector[{n}].pulse_ms must be less than its max_on_ms, {ejector.max_on_ms:g}."


def _motor_wired(motor: MotorSection) -> Iterator[str]:
    for key in KEYS_BY_DRIVER[motor.driver]:
        if getattr(motor, key) is None:
            yield f"motor.{key} is missing. The driver {motor.driver!r} needs it."
            return
    for key in FOREIGN_KEYS_BY_DRIVER[motor.driver]:
        if getattr(motor, key):
            yield f"motor.{key} has no use with the driver {motor.driver!r}. Remove it."
    if motor.reverse and motor.step and not motor.direction:
        yield "motor.reverse needs motor.direction. Add that pin, or swap one coil's wires."
    top_deg_s = MAX_STEPS_S[motor.driver] * 360 / motor.turn_steps
    if motor.speed_deg_s > top_deg_s:
        yield (
            f"motor.speed_deg_s = {motor.speed_deg_s:g} needs over {MAX_STEPS_S[motor.driver]} "
            f"steps a second. The highest speed that works is {math.floor(top_deg_s)}."
        )
