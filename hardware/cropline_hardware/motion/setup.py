"""What the motion process is told about the machine."""

from dataclasses import dataclass

from cropline_hardware.gpio import Pin, Wiring


@dataclass(frozen=True)
class Encoder:
    pin: Pin
    mm_per_pulse: float
    pin_b: Pin | None = None  # With it, the encoder tells forwards from backwards.


@dataclass(frozen=True)
class SetSpeed:
    speed_mm_s: float
    running: Pin | None  # None: the belt always runs.


@dataclass(frozen=True)
class FedSpeed:
    """Speed comes in `Speed` commands, and counts for nothing once the last is this old."""

    stale_after_ns: int


TIMER = SetSpeed(1000, None)
"""For outputs that fire by time: on this belt a millimetre is a millisecond."""


@dataclass(frozen=True)
class ValveSetup:
    pin: Pin
    open_lag_s: float
    close_lag_s: float
    max_on_ns: int
    max_duty: float


@dataclass(frozen=True)
class StepDir:
    step: Pin
    direction: Pin | None = None
    enable: Pin | None = None

    @property
    def pins(self) -> tuple[Pin, ...]:
        return tuple(filter(None, (self.step, self.direction, self.enable)))


@dataclass(frozen=True)
class Coils:
    """A unipolar motor such as the 28BYJ-48, driven in half steps."""

    pins: tuple[Pin, ...]


@dataclass(frozen=True)
class StepperSetup:
    driver: StepDir | Coils
    steps_per_turn: float
    speed_deg_s: float
    acceleration_deg_s2: float
    reverse: bool = False
    home_switch: Pin | None = None


@dataclass(frozen=True)
class PanelSetup:
    """The switches and signals that any rig may have."""

    enable_switch: Pin | None = None
    guard: Pin | None = None  # Active while closed, so that a broken wire means open.
    line_ok: Pin | None = None
    lights: Pin | None = None
    heartbeat: Pin | None = None
    busy: Pin | None = None
    guard_opens_between_items: bool = False


@dataclass(frozen=True)
class MotionSetup:
    belt: Encoder | SetSpeed | FedSpeed
    valves: tuple[ValveSetup, ...] = ()
    eyes: tuple[Pin, ...] = ()
    panel: PanelSetup = PanelSetup()
    stepper: StepperSetup | None = None
    held_off: tuple[Pin, ...] = ()  # Outputs that are claimed only to keep them inactive.
    min_speed_mm_s: float = 0.0  # Below it the valves stay shut.
    forewarned: bool = (
        False  # A photo-eye announces every item, so an empty belt needs few reports.
    )

    @property
    def wiring(self) -> Wiring:
        belt, panel, stepper = self.belt, self.panel, self.stepper
        outputs = [*(valve.pin for valve in self.valves), *(stepper.driver.pins if stepper else ())]
        signals = [panel.line_ok, panel.lights, panel.heartbeat, panel.busy]
        switches = [panel.enable_switch, panel.guard, stepper.home_switch if stepper else None]
        running = belt.running if isinstance(belt, SetSpeed) else None
        channels = tuple(filter(None, (belt.pin, belt.pin_b))) if isinstance(belt, Encoder) else ()
        return Wiring(
            outputs=tuple(filter(None, (*outputs, *signals, *self.held_off))),
            inputs=tuple(filter(None, (*self.eyes, running, *switches))),
            counters=channels if len(channels) == 1 else (),
            quadrature=channels if len(channels) == 2 else (),
        )
