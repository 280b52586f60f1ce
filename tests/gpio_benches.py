"""Each GPIO backend, with a way to see its outputs' levels and to set its inputs' levels.

Off a Pi, the real libraries' Python code runs over a stand-in for the chip. To use real lines too,
join GPIO 17 to 27, 22 to 23 and 5 to 6 through 1 kOhm, and set CROPLINE_GPIO=wired. With
CROPLINE_GPIO=unwired, as root, the outputs' levels are read from the kernel instead.
"""

import errno
import importlib.util
import os
import re
import sys
import time
from collections import Counter, deque
from pathlib import Path
from types import SimpleNamespace

import gpiod
import pytest
from gpiod import _ext

from cropline_hardware.gpio import Edge, Pin, Wiring
from cropline_hardware.gpio.character_device import GpiodLines
from cropline_hardware.gpio.fake import FakeGpio
from cropline_hardware.gpio.rpi_gpio import RpiGpioLines

PARTNERS = {17: 27, 22: 23, 5: 6}
PI_LIBRARIES = Path(sys.prefix) / "pi-libraries"


def pi_library(name):
    if not (PI_LIBRARIES / name).exists():
        pytest.skip(f"{name} is not in {PI_LIBRARIES}; `make test` puts it there")
    return PI_LIBRARIES / name


class Chip:
    """Pins with levels and pulls. As on a Pi, a released output stays driven."""

    PINS = 54

    def __init__(self):
        self.driven, self.wires, self.pulls, self.watchers = {}, {}, {}, {}
        self.claimed, self.history = set(), []

    def level(self, pin):
        return self.driven.get(pin, self.wires.get(pin, self.pulls.get(pin)))

    def take(self, pin, pull, level=None):
        self.claimed.add(pin)
        self.pulls[pin] = pull
        self.driven.pop(pin, None)
        if level is not None:
            self.output(pin, level)

    def release(self, pin):
        self.claimed.discard(pin)
        self.watchers.pop(pin, None)

    def output(self, pin, level):
        self.driven[pin] = bool(level)
        self.history.append((pin, bool(level)))

    def drive(self, pin, level):
        before, self.wires[pin] = self.level(pin), level
        if before != level and pin in self.watchers:
            self.watchers[pin](pin)


class KernelRequest:
    """Stands in for gpiod._ext.Request."""

    chip_name = "gpiochip0"

    def __init__(self, chip, settings):
        if chip.claimed & set(settings):
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
        self.chip, self.settings, self.offsets = chip, settings, list(settings)
        self.events, self.seqnos = deque(), Counter()
        self.fd = os.eventfd(0, os.EFD_SEMAPHORE)
        for pin, line in settings.items():
            pull = {_ext.BIAS_PULL_UP: True, _ext.BIAS_PULL_DOWN: False}.get(line.bias)
            level = (line.output_value == _ext.VALUE_ACTIVE) != line.active_low
            chip.take(pin, pull, level if line.direction == _ext.DIRECTION_OUTPUT else None)
            chip.watchers[pin] = self._changed

    def _active(self, pin):
        return bool(self.chip.level(pin)) != self.settings[pin].active_low

    def _changed(self, pin):
        active = self._active(pin)
        wanted = _ext.EDGE_BOTH, _ext.EDGE_RISING if active else _ext.EDGE_FALLING
        if self.settings[pin].edge_detection in wanted:
            self.seqnos[pin] += 1
            kind = _ext.EDGE_EVENT_TYPE_RISING if active else _ext.EDGE_EVENT_TYPE_FALLING
            counts = self.seqnos.total(), self.seqnos[pin]
            self.events.append(gpiod.EdgeEvent(kind, time.monotonic_ns(), pin, *counts))
            os.eventfd_write(self.fd, 1)

    def get_values(self, offsets, values):
        values[:] = [gpiod.line.Value(int(self._active(pin))) for pin in offsets]

    def set_values(self, values):
        for pin, value in values.items():
            self.chip.output(pin, bool(value.value) != self.settings[pin].active_low)

    def read_edge_events(self, max_events):
        count = min(len(self.events), max_events or 64)
        return [self.events.popleft() for _ in range(count) if os.eventfd_read(self.fd)]

    def release(self):
        os.close(self.fd)
        for pin in self.offsets:
            self.chip.release(pin)


class LineConfig(dict):
    def add_line_settings(self, offsets, settings):
        self.update(dict.fromkeys(offsets, settings))


def gpiod_on_a_stand_in(monkeypatch):
    chip = Chip()
    kernel = SimpleNamespace(
        get_info=lambda: gpiod.ChipInfo("gpiochip0", "pinctrl-bcm2711", chip.PINS),
        get_line_name=lambda pin: f"GPIO{pin}",
        request_lines=lambda config, *_: KernelRequest(chip, config),
        close=lambda: None,
    )
    monkeypatch.setattr(_ext, "Chip", lambda path: kernel)
    monkeypatch.setattr(_ext, "LineConfig", LineConfig)
    monkeypatch.setattr(_ext, "LineSettings", SimpleNamespace)
    chip.open = lambda wiring: GpiodLines(wiring, Path("stand-in"))
    return chip


class Lgpio:
    """Stands in for the lgpio module, under rpi-lgpio."""

    SET_PULL_UP, SET_PULL_DOWN, SET_PULL_NONE = 32, 64, 128
    error = type("error", (Exception,), {})

    def __init__(self, chip):
        self.chip, self.modes = chip, {}

    def gpiochip_open(self, number):
        return 0

    def _claim(self, pin, mode, flags, level=None):
        if pin in self.chip.claimed and pin not in self.modes:
            raise self.error("GPIO busy")
        self.modes[pin] = mode
        self.chip.take(pin, {self.SET_PULL_UP: True, self.SET_PULL_DOWN: False}.get(flags), level)
        return 0

    def gpio_claim_input(self, handle, pin, flags):
        return self._claim(pin, 0x100, flags)

    def gpio_claim_output(self, handle, pin, level, flags):
        return self._claim(pin, 0x200, flags, level)

    def gpio_get_mode(self, handle, pin):
        return self.modes.get(pin, 0)

    def gpio_read(self, handle, pin):
        return int(bool(self.chip.level(pin)))

    def gpio_write(self, handle, pin, level):
        self.chip.output(pin, level)
        return 0

    def gpio_free(self, handle, pin):
        if self.modes.pop(pin, None):
            self.chip.release(pin)
        return 0


def rpi_gpio_on_a_stand_in(monkeypatch):
    chip = Chip()
    monkeypatch.setenv("RPI_LGPIO_REVISION", "d04170")  # A Pi 5.
    monkeypatch.setitem(sys.modules, "lgpio", Lgpio(chip))
    spec = importlib.util.spec_from_file_location("GPIO", pi_library("RPi") / "GPIO/__init__.py")
    library = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(library)
    monkeypatch.setitem(sys.modules, "RPi", SimpleNamespace(GPIO=library))
    chip.open = RpiGpioLines
    return chip


class Fake:
    """The fake knows only active and inactive, so levels are worked out from the wiring."""

    def __init__(self, monkeypatch):
        self.seqnos, self.wires = Counter(), {}

    def open(self, wiring):
        pins = wiring.outputs + wiring.inputs + wiring.counters + wiring.quadrature
        self.wiring, self.low = wiring, {pin.number: pin.active_low for pin in pins}
        self.gpio = FakeGpio(wiring, time.monotonic_ns)
        return self.gpio

    def level(self, pin):
        changes = [each.active for each in self.gpio.transitions if each.pin == pin]
        return [False, *changes][-1] != self.low[pin]

    def drive(self, pin, level):
        before, self.wires[pin] = self.wires.get(pin, self.low[pin]), level
        active = level != self.low[pin]
        if before != level and (active or pin not in {p.number for p in self.wiring.counters}):
            self.seqnos[pin] += 1
            self.gpio.play([Edge(time.monotonic_ns(), pin, active, self.seqnos[pin])])


class Wired:
    """Real lines, each joined to a partner pin that watches or drives it."""

    def __init__(self, backend):
        self.open, self.partners = backend, {}

    def level(self, pin):
        watcher = GpiodLines(Wiring(inputs=(Pin(PARTNERS[pin]),)))
        try:
            return watcher.read(PARTNERS[pin])
        finally:
            watcher.close()

    def drive(self, pin, level):
        if pin not in self.partners:
            # Claimed as inactive, which is this level, so that no stray edge comes first.
            self.partners[pin] = GpiodLines(Wiring((Pin(PARTNERS[pin], level),))), level
        lines, inactive_level = self.partners[pin]
        lines.write(PARTNERS[pin], level != inactive_level)
        time.sleep(0.001)  # The kernel must see each edge before the next.

    def close(self):
        for lines, _ in self.partners.values():
            lines.close()


class Unwired:
    def __init__(self, backend):
        self.open = backend

    def level(self, pin):
        files = Path("/sys/kernel/debug/pinctrl").glob("*gpio*/pins")
        state = re.search(rf"\(gpio{pin}\).* in (hi|lo)", "".join(f.read_text() for f in files))
        return state[1] == "hi"


BENCHES = {"fake": Fake, "gpiod": gpiod_on_a_stand_in, "rpi-gpio": rpi_gpio_on_a_stand_in}
WATCH_ONLY = {}
match os.environ.get("CROPLINE_GPIO"):
    case "wired":
        BENCHES["real-gpiod"] = lambda _: Wired(GpiodLines)
        BENCHES["real-rpi-gpio"] = lambda _: Wired(RpiGpioLines)
    case "unwired":
        WATCH_ONLY["real-gpiod"] = lambda _: Unwired(GpiodLines)
