"""Decides when a button or a presence sensor starts the stand."""

from cropline_edge.config.stand import StartSection
from cropline_hardware.units import MS

DEBOUNCE_NS = 30 * MS
# A sensor that loses sight of the fruit for less than this still sees the same one.
GONE_NS = 200 * MS


class StartSignal:
    """Each press, or each fruit, starts one cycle. A press that comes too early is forgotten."""

    def __init__(self, start: StartSection) -> None:
        self._presence = start.kind == "presence"
        self._hold_ns = round(start.delay_ms * MS) if self._presence else DEBOUNCE_NS
        self._active = self._spent = False
        self._changed_at_ns = self._ready_since_ns = 0

    def edge(self, active: bool, now_ns: int) -> None:
        self._active, self._changed_at_ns = active, now_ns

    def starts(self, ready: bool, now_ns: int) -> bool:
        """Call on every turn. `ready` means idle, enabled and with the guard closed."""
        if not ready:
            self._ready_since_ns = now_ns
            self._spent |= self._active and not self._presence
        if not self._active:
            gone_ns = GONE_NS if self._presence else DEBOUNCE_NS
            self._spent &= now_ns - self._changed_at_ns < gone_ns
            return False
        if self._spent or now_ns - max(self._changed_at_ns, self._ready_since_ns) < self._hold_ns:
            return False
        self._spent = True
        return True
