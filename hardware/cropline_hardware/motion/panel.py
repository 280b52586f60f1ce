"""The interlock: when anything may move and the feed may run, and the signals that say so."""

from cropline_hardware.gpio import Edge, Gpio
from cropline_hardware.motion.messages import Heartbeat
from cropline_hardware.motion.setup import PanelSetup
from cropline_hardware.units import MS, SECOND

HEARTBEAT_TIMEOUT_NS = SECOND
# Cameras open in this time, and need the lights for their first frames.
FIRST_HEARTBEAT_WITHIN_NS = 60 * SECOND
# The switch must be off, and then on, for this long: a spike on its wire is no enable.
SWITCH_SETTLE_NS = 50 * MS
PULSE_EVERY_NS = 10 * MS


class Panel:
    """Being enabled and being allowed to feed both latch off, until a fresh enable.

    The feed can stop alone, so that the ejectors clear the fruit still on the belt.
    """

    def __init__(self, setup: PanelSetup, gpio: Gpio, now_ns: int) -> None:
        self.busy = False
        self.guard_closed = setup.guard is None or gpio.read(setup.guard.number)
        self._setup, self._gpio = setup, gpio
        self._enabled = self._feeding = False
        self._switch_on = setup.enable_switch is None or gpio.read(setup.enable_switch.number)
        self._turned_off, self._switched_at_ns = not self._switch_on, now_ns
        self._heartbeat: Heartbeat | None = None
        self._lost_at_ns: int | None = now_ns + FIRST_HEARTBEAT_WITHIN_NS
        self._pulse, self._pulse_at_ns = False, now_ns
        self._shown = (False,) * 4

    @property
    def armed(self) -> bool:
        return self._enabled and self.guard_closed

    @property
    def line_ok(self) -> bool:
        return self._feeding and not (self._heartbeat and self._heartbeat.paused)

    def take_edge(self, edge: Edge) -> bool:
        """Return whether the edge was from one of the panel's own switches."""
        setup = self._setup
        if setup.enable_switch and edge.pin == setup.enable_switch.number:
            off_ns = edge.at_ns - self._switched_at_ns if edge.active and not self._switch_on else 0
            self._turned_off |= off_ns >= SWITCH_SETTLE_NS
            self._switch_on, self._switched_at_ns = edge.active, edge.at_ns
        elif setup.guard and edge.pin == setup.guard.number:
            self.guard_closed = edge.active
        else:
            return False
        if not self._may_be_enabled():
            self.disable()
        return True

    def heartbeat(self, heartbeat: Heartbeat, now_ns: int) -> None:
        self._heartbeat, self._lost_at_ns = heartbeat, now_ns + HEARTBEAT_TIMEOUT_NS
        self._feeding &= heartbeat.healthy

    def enable(self) -> None:
        if self._heartbeat and self._may_be_enabled():
            self._enabled, self._feeding = True, self._heartbeat.healthy

    def stop_feed(self) -> None:
        self._feeding = False

    def disable(self) -> None:
        self._enabled = self._feeding = False

    def advance(self, now_ns: int) -> bool:
        """Return True at the moment when the heartbeat is lost."""
        settled = now_ns - self._switched_at_ns >= SWITCH_SETTLE_NS
        if self._turned_off and self._switch_on and settled:
            self._turned_off = False
            self.enable()
        if self._lost_at_ns is None or now_ns <= self._lost_at_ns:
            return False
        self._heartbeat = self._lost_at_ns = None
        self.disable()
        return True

    def show(self, now_ns: int) -> None:
        if now_ns >= self._pulse_at_ns:
            self._pulse, self._pulse_at_ns = not self._pulse, now_ns + PULSE_EVERY_NS
        alive, setup = self._lost_at_ns is not None, self._setup
        levels = self.line_ok, alive, self._pulse and self.armed, self.busy and alive
        if levels != self._shown:
            pins = setup.line_ok, setup.lights, setup.heartbeat, setup.busy
            for pin, level, shown in zip(pins, levels, self._shown, strict=True):
                if pin and level != shown:
                    self._gpio.write(pin.number, level)
            self._shown = levels

    def _may_be_enabled(self) -> bool:
        # A stand's guard opens for every fruit. There it takes a new start, not a new enable.
        return self._switch_on and (self.guard_closed or self._setup.guard_opens_between_items)
