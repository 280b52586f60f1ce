"""The default backend: the kernel's GPIO character device, through gpiod 2."""

import errno
from pathlib import Path

import gpiod
from gpiod.line import Bias, Direction, Value
from gpiod.line import Edge as Detect

from cropline_hardware.errors import DeviceError
from cropline_hardware.gpio import Edge, Pin, Wiring

# Chip numbers differ between boards and kernels; labels don't.
HEADER_LABELS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")
KERNEL_EVENT_LIMIT = 1024
REMEDY_BY_ERRNO = {
    errno.EACCES: "Add this user to the gpio group.",
    errno.EBUSY: "Another program holds one of the pins; `gpioinfo` names it.",
    errno.EINVAL: "Check that the chip has every configured pin.",
}


class GpiodLines:
    def __init__(self, wiring: Wiring, chip: Path | None = None) -> None:
        self._outputs = wiring.outputs
        self._request: gpiod.LineRequest | None = None
        settings = {pin.number: _output(pin) for pin in wiring.outputs}
        settings |= {pin.number: _input(pin, Detect.BOTH) for pin in wiring.inputs}
        settings |= {pin.number: _input(pin, Detect.BOTH) for pin in wiring.quadrature}
        settings |= {pin.number: _input(pin, Detect.RISING) for pin in wiring.counters}
        if not settings:
            return
        try:
            self._request = gpiod.request_lines(
                str(chip or _header_chip()),
                config={number: line for number, line in settings.items()},  # noqa: C416
                consumer="cropline",
                event_buffer_size=KERNEL_EVENT_LIMIT,
            )
        except (OSError, ValueError) as raised:
            # gpiod raises ValueError for a pin beyond the chip's last.
            error = raised if isinstance(raised, OSError) else OSError(errno.EINVAL, "no such pin")
            remedy = REMEDY_BY_ERRNO.get(error.errno or 0, "Check gpio.chip in the config.")
            raise DeviceError(
                f"can't claim GPIO {', '.join(map(str, settings))}: {error.strerror}. {remedy}"
            ) from None

    def write(self, pin: int, active: bool) -> None:
        assert self._request
        self._request.set_value(pin, Value.ACTIVE if active else Value.INACTIVE)

    def read(self, pin: int) -> bool:
        assert self._request
        return self._request.get_value(pin) is Value.ACTIVE

    def edges(self) -> list[Edge]:
        edges: list[Edge] = []
        rising = gpiod.EdgeEvent.Type.RISING_EDGE
        # The bound keeps a noisy input from holding up the valves.
        while self._request and len(edges) < KERNEL_EVENT_LIMIT:
            if not self._request.wait_edge_events(0):
                break
            edges += (
                Edge(e.timestamp_ns, e.line_offset, e.event_type is rising, e.line_seqno)
                for e in self._request.read_edge_events()
            )
        return edges

    def close(self) -> None:
        if self._request:
            # A Pi keeps a released output driven, so it must be off first.
            for pin in self._outputs:
                self.write(pin.number, False)
            self._request.release()


def _output(pin: Pin) -> gpiod.LineSettings:
    return gpiod.LineSettings(
        direction=Direction.OUTPUT,
        active_low=pin.active_low,
        output_value=Value.INACTIVE,
        bias=_towards_inactive(pin),
    )


def _input(pin: Pin, detect: Detect) -> gpiod.LineSettings:
    return gpiod.LineSettings(
        direction=Direction.INPUT,
        edge_detection=detect,
        active_low=pin.active_low,
        bias=_towards_inactive(pin),
    )


def _towards_inactive(pin: Pin) -> Bias:
    """A broken wire then reads as "off", and a released output is not pulled on."""
    return Bias.PULL_UP if pin.active_low else Bias.PULL_DOWN


def _header_chip() -> Path:
    for path in sorted(Path("/dev").glob("gpiochip*")):
        with gpiod.Chip(str(path)) as chip:
            if chip.get_info().label in HEADER_LABELS:
                return path
    raise DeviceError(
        "no Raspberry Pi GPIO chip found. On another board, name it as gpio.chip in the config. "
        "Without hardware, use `cropline simulate`."
    )
