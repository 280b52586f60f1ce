"""What a step is on the pins of each kind of stepper driver."""

from typing import Protocol

from cropline_hardware.gpio import Gpio
from cropline_hardware.motion.setup import Coils, StepDir, StepperSetup

HALF_STEPS = ("1000", "1100", "0100", "0110", "0010", "0011", "0001", "1001")


class StepDriver(Protocol):
    def energise(self, on: bool) -> None: ...

    def step(self) -> None: ...

    def end_step(self) -> None:
        """Called between two steps, and long enough from both for any driver chip."""


class StepDirDriver:
    def __init__(self, pins: StepDir, reverse: bool, gpio: Gpio) -> None:
        self._pins, self._reverse, self._gpio = pins, reverse, gpio

    def energise(self, on: bool) -> None:
        self.end_step()
        if self._pins.direction:
            self._gpio.write(self._pins.direction.number, on and self._reverse)
        if self._pins.enable:
            self._gpio.write(self._pins.enable.number, on)

    def step(self) -> None:
        self._gpio.write(self._pins.step.number, True)

    def end_step(self) -> None:
        self._gpio.write(self._pins.step.number, False)


class CoilDriver:
    def __init__(self, coils: Coils, reverse: bool, gpio: Gpio) -> None:
        self._pins = coils.pins[::-1] if reverse else coils.pins
        self._gpio = gpio
        self._phase = 0  # Kept while the coils are off, since the gears hold the rotor.
        self._pattern = "0000"

    def energise(self, on: bool) -> None:
        pattern = HALF_STEPS[self._phase] if on else "0000"
        for pin, level, before in zip(self._pins, pattern, self._pattern, strict=True):
            if level != before:
                self._gpio.write(pin.number, level == "1")
        self._pattern = pattern

    def step(self) -> None:
        self._phase = (self._phase + 1) % len(HALF_STEPS)
        self.energise(True)

    def end_step(self) -> None:
        """The coils hold their pattern."""


def driver_for(setup: StepperSetup, gpio: Gpio) -> StepDriver:
    if isinstance(setup.driver, Coils):
        return CoilDriver(setup.driver, setup.reverse, gpio)
    return StepDirDriver(setup.driver, setup.reverse, gpio)
