"""Describes the config's machine to the motion process."""

from cropline_edge.config.schema import Config, PinSection
from cropline_hardware.gpio import Pin
from cropline_hardware.motion.setup import Encoder, MotionSetup, SetSpeed, ValveSetup
from cropline_hardware.units import MS


def motion_setup(config: Config) -> MotionSetup:
    belt = config.belt
    return MotionSetup(
        belt=Encoder(Pin(belt.encoder.pin), belt.encoder.mm_per_pulse)
        if belt.encoder
        else SetSpeed(belt.speed_mm_s, _pin(belt.running) if belt.running else None),
        valves=tuple(
            ValveSetup(
                _pin(ejector),
                open_lag_s=ejector.open_lag_ms / 1000,
                close_lag_s=ejector.close_lag_ms / 1000,
                max_on_ns=round(ejector.max_on_ms * MS),
                max_duty=ejector.max_duty,
            )
            for ejector in config.ejector
        ),
        eyes=tuple(map(_pin, config.photo_eye)),
        line_ok=_pin(config.line_ok) if config.line_ok else None,
        enable_switch=_pin(config.enable_switch) if config.enable_switch else None,
    )


def _pin(section: PinSection) -> Pin:
    return Pin(section.pin, active_low=section.active == "low")
