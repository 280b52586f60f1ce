"""What is particular to each GPIO backend. test_gpio_contract.py has what they share."""

import sys

import pytest

from cropline_edge.config.devices import GpioSection
from cropline_edge.station.devices import gpio_opener
from cropline_hardware.errors import DeviceError
from cropline_hardware.gpio import Pin, Wiring
from gpio_benches import gpiod_on_a_stand_in

WIRING = Wiring(outputs=(Pin(17, active_low=True), Pin(27)))


def test_gpiod_pulls_an_output_towards_off_for_when_it_is_released(monkeypatch):
    chip = gpiod_on_a_stand_in(monkeypatch)
    chip.open(WIRING).close()
    assert chip.pulls == {17: True, 27: False}


def test_gpiod_keeps_the_kernels_count_so_that_lost_edges_show(monkeypatch):
    chip = gpiod_on_a_stand_in(monkeypatch)
    lines = chip.open(Wiring(counters=(Pin(23),)))
    chip.watchers[23].__self__.seqnos[23] = 70
    chip.drive(23, True)
    assert [edge.seqno for edge in lines.edges()] == [71]
    lines.close()


def test_a_missing_chip_is_an_error_and_never_a_fake(tmp_path):
    with pytest.raises(DeviceError, match=r"gpio\.chip"):
        gpio_opener(GpioSection(chip=tmp_path / "gpiochip9"))(WIRING)


def test_a_missing_rpi_gpio_is_an_error_and_never_a_fake(monkeypatch):
    monkeypatch.setitem(sys.modules, "RPi", None)
    with pytest.raises(DeviceError, match="apt install python3-rpi-lgpio"):
        gpio_opener(GpioSection(backend="rpi-gpio"))(WIRING)
