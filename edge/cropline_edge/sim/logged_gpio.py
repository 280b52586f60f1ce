"""The plant's end of the motion process's GPIO. That process loads this, so it uses no numpy."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from cropline_hardware.gpio import Edge, Gpio, Wiring
from cropline_hardware.gpio.fake import FakeGpio, LoggedGpio
from cropline_hardware.units import Clock

MakeFake = Callable[[Iterable[Edge]], FakeGpio]


def logged_plant_gpio(
    connect: Callable[[MakeFake, Clock, int], Gpio], log: Path, start_ns: int, wiring: Wiring
) -> Gpio:
    return connect(
        lambda script: LoggedGpio(log, lambda: script, wiring), time.monotonic_ns, start_ns
    )
