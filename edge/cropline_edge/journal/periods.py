"""Accounts for a station's time: when it ran, and why it did not."""

import json
import secrets
from collections import deque
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from cropline_edge.core.item import Labels, Record
from cropline_hardware.units import SECOND

PERIOD_FORMAT = 1
# A power cut loses the period that is open, and its time then counts as off.
LONGEST_NS = 30 * SECOND
MAX_WAITING_PERIODS = 10_000

LineCondition = Literal["off", "running", "belt-stopped", "paused", "not-enabled", "fault"]


class Spell(NamedTuple):
    state: LineCondition
    cause: str | None
    labels: Labels


class Periods:
    def __init__(self, station: str, simulated: bool) -> None:
        self.ended: deque[str] = deque(maxlen=MAX_WAITING_PERIODS)
        """As JSON, for the journal."""
        self._stamp = {"station": station, "simulated": simulated}
        self._open: Spell | None = None
        self._since_ns = self._now_ns = 0

    def note(self, spell: Spell, now_ns: int) -> None:
        self._now_ns = now_ns
        if spell != self._open or now_ns - self._since_ns >= LONGEST_NS:
            self.end()
            self._open, self._since_ns = spell, now_ns

    def end(self) -> None:
        if self._open and self._now_ns > self._since_ns:
            length = timedelta(seconds=(self._now_ns - self._since_ns) / SECOND)
            self.ended.append(_as_json(self._stamp, self._open, datetime.now(UTC) - length, length))
        self._open = None


def off_period(last_json: str | None, labels: Labels) -> list[str]:
    """Return the period from the journal's last until now, unless the clock has gone back."""
    if last_json is None:
        return []
    last = json.loads(last_json)
    began = datetime.fromisoformat(last["time"]) + timedelta(seconds=last["seconds"])
    length = datetime.now(UTC) - began
    stamp = {key: last[key] for key in ("station", "simulated")}
    return [_as_json(stamp, Spell("off", None, labels), began, length)] * (length > timedelta(0))


def _as_json(stamp: Record, spell: Spell, began: datetime, length: timedelta) -> str:
    record = {
        "format": PERIOD_FORMAT,
        "id": secrets.token_hex(12),
        "time": began.isoformat(timespec="milliseconds"),
        **stamp,
        "seconds": round(length.total_seconds(), 3),
        "state": spell.state,
        "cause": spell.cause,
        **{key: getattr(spell.labels, key) for key in ("lot", "shift", "recipe")},
    }
    return json.dumps(record, separators=(",", ":"))
