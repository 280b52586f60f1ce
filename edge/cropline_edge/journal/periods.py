"""Accounts for a station's time: when it ran, and why it did not."""

import json
import secrets
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from cropline_edge.core.item import Labels, Record
from cropline_edge.journal.waiting import Waiting
from cropline_hardware.units import SECOND

PERIOD_FORMAT = 1
# A power cut loses the period that is open, and its time then counts as off.
LONGEST_NS = 30 * SECOND

LineCondition = Literal["off", "running", "belt-stopped", "paused", "not-enabled", "fault"]


class Spell(NamedTuple):
    state: LineCondition
    cause: str | None
    labels: Labels


class Periods:
    def __init__(
        self, station: str, simulated: bool, ended: Waiting[str], counts: Counter[str]
    ) -> None:
        self._ended, self._counts = ended, counts
        self._told_lost = 0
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
            lost = self._counts["records_lost"]
            stamp = self._stamp | {"records_lost": lost - self._told_lost}
            if self._ended.offer(_as_json(stamp, self._open, datetime.now(UTC) - length, length)):
                self._told_lost = lost
        self._open = None


def off_period(last_json: str | None, labels: Labels) -> list[str]:
    """Return the period from the journal's last until now, unless the clock has gone back."""
    if last_json is None:
        return []
    last = json.loads(last_json)
    began = datetime.fromisoformat(last["time"]) + timedelta(seconds=last["seconds"])
    length = datetime.now(UTC) - began
    stamp = {key: last[key] for key in ("station", "simulated")} | {"records_lost": 0}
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
