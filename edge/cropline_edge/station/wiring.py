"""Describes the config's machine to the motion process."""

from cropline_edge.config.conveyor import BeltEjector, ConveyorConfig, EncoderSection
from cropline_edge.config.schema import Config, EjectorSection, PinSection
from cropline_edge.config.sprayer import MM_S_PER_KM_H, Nozzle, SprayerConfig
from cropline_edge.config.stand import MotorSection, StandConfig
from cropline_hardware.gpio import Pin
from cropline_hardware.motion.setup import (
    TIMER,
    Coils,
    Encoder,
    FedSpeed,
    MotionSetup,
    PanelSetup,
    SetSpeed,
    StepDir,
    StepperSetup,
    ValveSetup,
)
from cropline_hardware.units import MS


def motion_setup(config: Config) -> MotionSetup:
    stand = config if isinstance(config, StandConfig) else None
    panel = PanelSetup(
        enable_switch=_optional(config.enable_switch),
        guard=_optional(config.guard),
        line_ok=_optional(config.line_ok),
        lights=_optional(config.lights),
        heartbeat=_optional(config.heartbeat),
        busy=_optional(stand.busy if stand else None),
        guard_opens_between_items=stand is not None,
    )
    valves = tuple(map(_valve, config.ejector))
    if stand:
        stepper = _stepper(stand.motor, stand.home_switch) if stand.motor else None
        return MotionSetup(TIMER, valves, (pin_of(stand.start),), panel, stepper)
    if isinstance(config, SprayerConfig):
        travel = config.travel
        wheel = (
            _encoder(travel.encoder)
            if travel.encoder
            else FedSpeed(round(travel.stale_after_ms * MS))
        )
        return MotionSetup(
            wheel, valves, (), panel, min_speed_mm_s=travel.min_speed_km_h * MM_S_PER_KM_H
        )
    assert isinstance(config, ConveyorConfig)
    eyes = tuple(map(pin_of, config.photo_eye))
    return MotionSetup(
        _belt(config), valves, eyes, panel, forewarned=len(eyes) == len(config.lanes)
    )


def pin_of(section: PinSection) -> Pin:
    return Pin(section.pin, active_low=section.active == "low")


def _optional(section: PinSection | None) -> Pin | None:
    return pin_of(section) if section else None


def _encoder(encoder: EncoderSection) -> Encoder:
    pin_b = None if encoder.pin_b is None else Pin(encoder.pin_b)
    return Encoder(Pin(encoder.pin), encoder.mm_per_pulse, pin_b)


def _belt(config: ConveyorConfig) -> Encoder | SetSpeed:
    if config.belt.encoder:
        return _encoder(config.belt.encoder)
    return SetSpeed(config.belt.speed_mm_s, _optional(config.belt.running))


def _valve(ejector: EjectorSection) -> ValveSetup:
    aimed = isinstance(ejector, BeltEjector | Nozzle) and (
        ejector.open_lag_ms,
        ejector.close_lag_ms,
    )
    open_lag_s, close_lag_s = (lag_ms / 1000 for lag_ms in aimed or (0, 0))
    max_on_ns = round(ejector.max_on_ms * MS)
    return ValveSetup(pin_of(ejector), open_lag_s, close_lag_s, max_on_ns, ejector.max_duty)


def _stepper(motor: MotorSection, home_switch: PinSection | None) -> StepperSetup:
    driver: StepDir | Coils
    if motor.step:
        driver = StepDir(pin_of(motor.step), _optional(motor.direction), _optional(motor.enable))
    else:
        pins, active_low = (
            (motor.coils.pins, motor.coils.active == "low") if motor.coils else ([], False)
        )
        driver = Coils(tuple(Pin(number, active_low) for number in pins))
    return StepperSetup(
        driver,
        motor.turn_steps,
        motor.speed_deg_s,
        motor.acceleration_deg_s2,
        motor.reverse,
        _optional(home_switch),
    )
