"""Alerts from a station's last minutes, set against its last hours."""

import math
from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa

from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.database import Row
from cropline_cloud_sync.server.stations import Station

RECENT_S, USUAL_S = 600, 6 * 3600
MIN_ITEMS = 100
# Fruit come in clumps and the test is repeated all day, so a rise must be both sure and large.
MIN_Z, MIN_RATIO, MIN_RISE = 4.0, 1.5, 0.01
MAX_COLOUR_SHIFT, DARKEST = 0.1, 40.0


def silence_alert(station: Station) -> dict[str, str]:
    """A station that is stopped says so first. One that died passes every fruit."""
    if station.online or not (station.health and station.health.line_ok):
        return {}
    return {"silent": "the station fell silent while running. Check that the feed has stopped"}


def trend_alerts(db: sa.Connection, station_id: int, now_s: float) -> dict[str, str]:
    since_s = int(now_s - RECENT_S)
    recent = _sums(db, station_id, t.FINE_S, since_s, int(now_s) + 1)
    usual = _sums(db, station_id, t.COARSE_S, since_s - USUAL_S, since_s - t.COARSE_S + 1)
    return _rising(recent, usual) | _drifting(recent, usual)


def _sums(db: sa.Connection, station_id: int, span_s: int, from_s: int, to_s: int) -> Sequence[Row]:
    c = t.counts.c
    sums = (sa.func.sum(c[name]).label(f"sum_{name}") for name in t.SUMMED)
    during = c.station_id == station_id, c.span_s == span_s, c.start_s >= from_s, c.start_s < to_s
    query = sa.select(c.verdict, c.cause, *sums).where(*during, c.verdict != "uninspected")
    return db.execute(query.group_by(c.verdict, c.cause)).all()


def _rising(recent: Sequence[Row], usual: Sequence[Row]) -> dict[str, str]:
    n, m = (sum(row.sum_count for row in rows) for rows in (recent, usual))
    if min(n, m) < MIN_ITEMS:
        return {}
    now, before = (
        Counter({row.cause: row.sum_count for row in rows if row.verdict == "reject"})
        for rows in (recent, usual)
    )

    def alert(what: str, count: float, usual_count: float) -> str | None:
        rate, usual_rate, pooled = count / n, usual_count / m, (count + usual_count) / (n + m)
        noise = math.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m))
        if rate - usual_rate < max(MIN_Z * noise, (MIN_RATIO - 1) * usual_rate, MIN_RISE):
            return None
        return f"{what} rose to {rate:.1%} of items, from {usual_rate:.1%} in the hours before"

    alerts = {f"rising:{cause}": alert(cause, count, before[cause]) for cause, count in now.items()}
    if not any(alerts.values()):
        alerts = {"rising": alert("rejects", now.total(), before.total())}
    return {key: message for key, message in alerts.items() if message}


def _drifting(recent: Sequence[Row], usual: Sequence[Row]) -> dict[str, str]:
    """All inspected items count, since a failing lamp may well get them all rejected."""
    n, m = (sum(row.sum_coloured for row in rows) for rows in (recent, usual))
    if min(n, m) < MIN_ITEMS:
        return {}
    shifts = {}
    for name in ("blue", "green", "red"):
        now, before = (sum(getattr(r, f"sum_{name}") for r in rows) for rows in (recent, usual))
        shifts[name] = (now / n - before / m) / max(before / m, DARKEST)
    name = max(shifts, key=lambda channel: abs(shifts[channel]))
    if abs(shifts[name]) < MAX_COLOUR_SHIFT:
        return {}
    return {
        "drift": f"the pictures have drifted: {name} is {shifts[name]:+.0%} from the hours before. "
        "Check the lamps and lenses, or label some of the new fruit"
    }
