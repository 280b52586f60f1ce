"""The RPi.GPIO backend, which on a Pi 5 is rpi-lgpio. Inputs are polled: it has no edge times."""

import time
from typing import Any

from cropline_hardware.errors import DeviceError
from cropline_hardware.gpio import Edge, Wiring


class RpiGpioLines:
    def __init__(self, wiring: Wiring) -> None:
        if wiring.counters or wiring.quadrature:
            raise DeviceError(
                'the rpi-gpio backend would miss encoder pulses. Set backend = "gpiod" in [gpio].'
            )
        self._library = library = _library()
        self._active_low: dict[int, bool] = {}
        self._outputs: list[int] = []
        try:
            library.setwarnings(False)
            library.setmode(library.BCM)
            for pin in wiring.outputs:
                # Without `initial` it would adopt the level that a crash left behind.
                library.setup(pin.number, library.OUT, initial=pin.active_low)
                self._active_low[pin.number] = pin.active_low
                self._outputs.append(pin.number)
            for pin in wiring.inputs:
                pull = library.PUD_UP if pin.active_low else library.PUD_DOWN
                library.setup(pin.number, library.IN, pull_up_down=pull)
                self._active_low[pin.number] = pin.active_low
        except Exception as error:  # lgpio's errors have no narrower base class.
            self.close()
            raise DeviceError(
                f"can't claim the GPIO pins: {error}. Check that no other program holds them, that "
                "this user is in the gpio group, and that a Pi 5 has rpi-lgpio."
            ) from None
        self._last = {
            pin.number: Edge(0, pin.number, self.read(pin.number), 0) for pin in wiring.inputs
        }

    def write(self, pin: int, active: bool) -> None:
        self._library.output(pin, active != self._active_low[pin])

    def read(self, pin: int) -> bool:
        return bool(self._library.input(pin)) != self._active_low[pin]

    def edges(self) -> list[Edge]:
        """A pulse that begins and ends between two calls is missed."""
        edges = [
            Edge(time.monotonic_ns(), pin, not last.active, last.seqno + 1)
            for pin, last in self._last.items()
            if self.read(pin) != last.active
        ]
        self._last |= {edge.pin: edge for edge in edges}
        return edges

    def close(self) -> None:
        for pin in self._outputs:
            self.write(pin, False)
        if self._active_low:
            self._library.cleanup(list(self._active_low))
        self._outputs, self._active_low = [], {}


def _library() -> Any:
    try:
        from RPi import GPIO
    except (ImportError, AttributeError) as error:  # One release of lgpio is an empty module.
        raise DeviceError(
            f"RPi.GPIO can't be loaded ({error}). Run `sudo apt install python3-rpi-lgpio`, or "
            "install the `pi` extra."
        ) from None
    except (RuntimeError, OSError) as error:
        raise DeviceError(
            f"RPi.GPIO can't start ({error}). It needs a Raspberry Pi, and a working folder that "
            "this user can write to."
        ) from None
    return GPIO
