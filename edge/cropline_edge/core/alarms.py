"""What is wrong with the station now."""

from typing import NamedTuple

from cropline_hardware.units import SECOND

# An alarm about something that happened stays for this long, so that it can be seen.
HOLD_NS = 2 * SECOND


class AlarmChange(NamedTuple):
    key: str
    message: str | None  # None: the alarm has ended.


class Alarms:
    def __init__(self) -> None:
        self.active: dict[str, str] = {}
        self._stopping: set[str] = set()
        self._ends_at_ns: dict[str, int] = {}
        self._changes: list[AlarmChange] = []

    @property
    def stop_the_feed(self) -> bool:
        return bool(self._stopping)

    @property
    def stopping_message(self) -> str | None:
        """Of the oldest alarm that stops the feed."""
        return next((text for key, text in self.active.items() if key in self._stopping), None)

    def set(self, key: str, message: str | None, *, stops_feed: bool = False) -> None:
        """Raise an alarm, or end it with None."""
        if self.active.get(key) == message:
            return
        self._changes.append(AlarmChange(key, message))
        self._stopping.discard(key)
        if message is None:
            del self.active[key]
            return
        self.active[key] = message
        if stops_feed:
            self._stopping.add(key)

    def flash(self, key: str, message: str, now_ns: int, *, stops_feed: bool = False) -> None:
        """Raise an alarm that ends by itself."""
        self.set(key, message, stops_feed=stops_feed)
        self._ends_at_ns[key] = now_ns + HOLD_NS

    def take_changes(self, now_ns: int) -> list[AlarmChange]:
        for key in [key for key, end_ns in self._ends_at_ns.items() if now_ns >= end_ns]:
            del self._ends_at_ns[key]
            self.set(key, None)
        changes, self._changes = self._changes, []
        return changes
