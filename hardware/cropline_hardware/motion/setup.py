"""What the motion process is told about the machine."""

from dataclasses import dataclass

from cropline_hardware.gpio import Pin, Wiring


@dataclass(frozen=True)
class Encoder:
    pin: Pin
    mm_per_pulse: float


@dataclass(frozen=True)
class SetSpeed:
    speed_mm_s: float
    running: Pin | None  # None: the belt always runs.


@dataclass(frozen=True)
class ValveSetup:
    pin: Pin
    open_lag_s: float
    close_lag_s: float
    max_on_ns: int
    max_duty: float


@dataclass(frozen=True)
class MotionSetup:
    belt: Encoder | SetSpeed
    valves: tuple[ValveSetup, ...] = ()
    eyes: tuple[Pin, ...] = ()
    line_ok: Pin | None = None
    enable_switch: Pin | None = None

    @property
    def wiring(self) -> Wiring:
        running = self.belt.running if isinstance(self.belt, SetSpeed) else None
        return Wiring(
            outputs=tuple(filter(None, (*(valve.pin for valve in self.valves), self.line_ok))),
            inputs=tuple(filter(None, (*self.eyes, running, self.enable_switch))),
            counters=(self.belt.pin,) if isinstance(self.belt, Encoder) else (),
        )
