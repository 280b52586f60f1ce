"""When the ejectors may fire and the feed may run."""

from cropline_hardware.units import MS, SECOND

HEARTBEAT_TIMEOUT_NS = SECOND
# A spike on the switch's wire must not enable the machine.
SWITCH_SETTLE_NS = 50 * MS


class Interlock:
    """Both states latch off, and come back only with a fresh enable.

    `line_ok` can drop while `armed` stays, so that the ejectors clear the fruit still on the belt.
    """

    def __init__(self, switch_on: bool) -> None:
        self.armed = False
        self.line_ok = False
        self._switch_on = switch_on
        self._switched_on_at_ns: int | None = None
        self._heartbeat_at_ns: int | None = None
        self._healthy = self._paused = False

    @property
    def may_feed(self) -> bool:
        return self.line_ok and not self._paused

    def heartbeat(self, healthy: bool, paused: bool, now_ns: int) -> None:
        self._paused = paused
        self._heartbeat_at_ns = now_ns
        self._healthy = healthy
        self.line_ok &= healthy

    def switch(self, on: bool, at_ns: int) -> None:
        self._switch_on = on
        self._switched_on_at_ns = at_ns if on else None
        if not on:
            self.armed = self.line_ok = False

    def enable(self) -> None:
        if self._switch_on and self._heartbeat_at_ns is not None:
            self.armed = True
            self.line_ok = self._healthy

    def advance(self, now_ns: int) -> bool:
        """Return True at the moment when the heartbeat is lost."""
        on_at_ns, beat_at_ns = self._switched_on_at_ns, self._heartbeat_at_ns
        if on_at_ns is not None and now_ns - on_at_ns >= SWITCH_SETTLE_NS:
            self._switched_on_at_ns = None
            self.enable()
        if beat_at_ns is None or now_ns - beat_at_ns <= HEARTBEAT_TIMEOUT_NS:
            return False
        self._heartbeat_at_ns = None
        self.armed = self.line_ok = False
        return True
