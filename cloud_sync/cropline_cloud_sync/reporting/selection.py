"""Which records a report covers, and where they are read from."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple, Protocol

from cropline_cloud_sync.reporting.outcome import Reason
from cropline_cloud_sync.reporting.sums import MINUTE_S, floor_to
from cropline_models.errors import InputError

END_OF_TIME_S = 2**40
DAYS_AGO = {"today": 0, "yesterday": 1}

Json = dict[str, Any]


class NoRecords(InputError):
    pass


class Selection(NamedTuple):
    lot: str | None = None
    shift: str | None = None
    station: str | None = None
    simulated: bool | None = None
    """None: the real records, or the simulated ones if no real one matches."""
    from_s: int | None = None
    to_s: int | None = None
    """Both are whole minutes, and `to_s` is the first that is left out."""

    def names(self) -> str:
        """SQL for all but the times. It takes `values`."""
        given = (key for key in self._fields[:4] if getattr(self, key) is not None)
        return " AND ".join(["TRUE", *(f"{key} = :{key}" for key in given)])

    def values(self) -> Json:
        to_s = END_OF_TIME_S if self.to_s is None else self.to_s
        return self._asdict() | {"from_s": self.from_s or 0, "to_s": to_s}

    def during(self, first_s: float, last_s: float) -> "Selection":
        """Narrowed to the minutes from one moment to another."""
        limits = self.values()
        return self._replace(
            from_s=max(floor_to(first_s, MINUTE_S), limits["from_s"]),
            to_s=min(floor_to(last_s, MINUTE_S) + MINUTE_S, limits["to_s"]),
        )


class Source(Protocol):
    """A station's journal, or the server's database."""

    def query(self, sql: str, values: Mapping[str, Any]) -> Iterable[Sequence[Any]]: ...

    def pictures(self, selection: Selection, reason: Reason, most: int) -> list[Json]:
        """The worst view of the newest items with this reason: `item`, `camera` and `picture`."""

    def jpeg(self, picture: Json) -> bytes | None:
        """One of those, with its defect drawn if that is known. None if it has gone since."""


def tidy_name(name: str) -> str:
    """Space around a name, or another way to spell an accent, does not make another lot."""
    return unicodedata.normalize("NFC", name).strip()


def between(start: str | None, end: str | None, zone: tzinfo | None) -> tuple[int | None, ...]:
    """Return `from_s` and `to_s`, widened to whole minutes. Without `zone`, times are local."""
    from_s = floor_to(_moment_s(start, zone, 0), MINUTE_S) if start else None
    to_s = -floor_to(-_moment_s(end, zone, 1), MINUTE_S) if end else None
    if from_s is not None and to_s is not None and to_s <= from_s:
        raise InputError(f"the span from {start} to {end} is empty. Give the earlier time first.")
    return from_s, to_s


def _moment_s(text: str, zone: tzinfo | None, days_on: int) -> float:
    """A day alone stands for its start, or with `days_on` for its end."""
    today, text = datetime.now(zone).date(), text.strip()
    try:
        if text in DAYS_AGO:
            moment = datetime.combine(today + timedelta(days_on - DAYS_AGO[text]), time())
        elif ":" in text[:3]:
            moment = datetime.combine(today, time.fromisoformat("0" * (text[1] == ":") + text))
        elif len(text) <= len("2026-03-14"):
            moment = datetime.combine(date.fromisoformat(text) + timedelta(days_on), time())
        else:
            moment = datetime.fromisoformat(text)
        if not 1970 < moment.year < 9999:
            raise ValueError
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError, IndexError):
        raise InputError(
            f"{text!r} is no time. Write 2026-03-14, 2026-03-14T06:00, 06:00, today or yesterday."
        ) from None
