"""The gpiod backend against the real package's classes and signatures. No chip is involved."""

import errno
from pathlib import Path
from unittest.mock import call, create_autospec

import gpiod
import pytest
from gpiod.line import Bias, Direction, Value

from cropline_hardware.errors import DeviceError
from cropline_hardware.gpio import Edge, Pin, Wiring
from cropline_hardware.gpio.character_device import GpiodLines

WIRING = Wiring(outputs=(Pin(17, True), Pin(27)), inputs=(Pin(24, True),), counters=(Pin(23),))
CHIP = Path("chip")


@pytest.fixture
def request_lines(monkeypatch):
    request = create_autospec(gpiod.LineRequest, instance=True)
    request.__bool__.return_value = True
    function = create_autospec(gpiod.request_lines, return_value=request)
    monkeypatch.setattr(gpiod, "request_lines", function)
    return function


def test_outputs_are_claimed_inactive_with_their_polarity(request_lines):
    GpiodLines(WIRING, CHIP)
    lines = request_lines.call_args.kwargs["config"]
    assert [(lines[n].direction, lines[n].active_low, lines[n].output_value) for n in (17, 27)] == [
        (Direction.OUTPUT, True, Value.INACTIVE),
        (Direction.OUTPUT, False, Value.INACTIVE),
    ]
    assert (lines[24].edge_detection, lines[24].bias) == (gpiod.line.Edge.BOTH, Bias.PULL_UP)
    assert lines[23].edge_detection == gpiod.line.Edge.RISING


def test_outputs_are_switched_off_before_their_release(request_lines):
    lines = GpiodLines(WIRING, CHIP)
    lines.write(17, True)
    lines.close()
    assert request_lines.return_value.method_calls == [
        call.set_value(17, Value.ACTIVE),
        call.set_value(17, Value.INACTIVE),
        call.set_value(27, Value.INACTIVE),
        call.release(),
    ]


def test_edges_keep_the_kernels_time_and_count(request_lines):
    request, kinds = request_lines.return_value, gpiod.EdgeEvent.Type
    request.wait_edge_events.side_effect = [True, True, False]
    request.read_edge_events.side_effect = [
        [gpiod.EdgeEvent(kinds.RISING_EDGE.value, 1000, 23, 90, 70)],
        [gpiod.EdgeEvent(kinds.FALLING_EDGE.value, 2000, 24, 91, 21)],
    ]
    assert GpiodLines(WIRING, CHIP).edges() == [Edge(1000, 23, True, 70), Edge(2000, 24, False, 21)]


def test_a_busy_pin_is_explained(request_lines):
    request_lines.side_effect = OSError(errno.EBUSY, "Device or resource busy")
    with pytest.raises(DeviceError, match="Another program holds"):
        GpiodLines(WIRING, CHIP)


def test_a_missing_chip_is_an_error_and_never_a_fake(tmp_path):
    with pytest.raises(DeviceError, match=r"gpio\.chip"):
        GpiodLines(WIRING, tmp_path / "gpiochip9")
