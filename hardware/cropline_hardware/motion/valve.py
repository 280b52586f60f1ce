"""One output, with the limits that hold whatever it is asked to do."""

from collections import deque
from typing import Literal

from cropline_hardware.gpio import Gpio
from cropline_hardware.motion.setup import ValveSetup
from cropline_hardware.units import SECOND

# A cold coil may run flat out for this long before the duty limit rests it.
DUTY_BURST_NS = 10 * SECOND


class Valve:
    def __init__(self, setup: ValveSetup, gpio: Gpio, now_ns: int) -> None:
        self.setup = setup
        self.resting = False
        self.close_by_ns: int | None = None  # None while closed.
        self.lagging: deque[tuple[int, bool]] = deque()
        """When each of its latest changes will reach the nozzle, and whether it opens."""
        self._gpio = gpio
        self._heat_ns = 0.0
        self._heat_at_ns = now_ns

    def limit_reached(self, now_ns: int) -> Literal["on-time-limit", "duty-limit"] | None:
        """Close the valve if it is at a limit, and say which."""
        close_by_ns, duty = self.close_by_ns, self.setup.max_duty
        heating = -duty if close_by_ns is None else 1 - duty
        self._heat_ns = max(self._heat_ns + (now_ns - self._heat_at_ns) * heating, 0.0)
        self._heat_at_ns = now_ns
        max_heat_ns = DUTY_BURST_NS * (1 - duty)
        self.resting = self._heat_ns > (max_heat_ns / 2 if self.resting else max_heat_ns)
        if close_by_ns is None or (now_ns < close_by_ns and not self.resting):
            return None
        self.drive(False, now_ns)
        return "duty-limit" if self.resting else "on-time-limit"

    def lag_s(self, opening: bool) -> float:
        return self.setup.open_lag_s if opening else self.setup.close_lag_s

    def drive(self, wanted: bool, now_ns: int) -> None:
        if wanted != (self.close_by_ns is not None):
            self._gpio.write(self.setup.pin.number, wanted)
            self.lagging.append((now_ns + round(self.lag_s(wanted) * SECOND), wanted))
            self.close_by_ns = now_ns + self.setup.max_on_ns if wanted else None
