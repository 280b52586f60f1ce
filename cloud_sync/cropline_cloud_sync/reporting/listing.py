"""The lots and shifts that there are records of."""

import math
from datetime import UTC, datetime
from typing import Literal, get_args

from cropline_cloud_sync.reporting.selection import Json, Selection, Source
from cropline_cloud_sync.reporting.sums import COUNTED, HOUR_S

Kind = Literal["lot", "shift"]
# Shifts are called the same day after day. A name that returns after this long is a new shift.
NEW_SHIFT_AFTER_S = 4 * HOUR_S


def one_world(source: Source, selection: Selection) -> Selection:
    """Settle whether it is about real records or simulated ones, so that they never mix.

    The span plays no part, or a simulation would stand in for a real line's day off.
    """
    if selection.simulated is not None:
        return selection

    def matches(simulated: bool) -> bool:
        each = selection._replace(simulated=simulated)
        sql = f"SELECT 1 FROM stints WHERE {each.names()} LIMIT 1"
        return bool(list(source.query(sql, each.values())))

    return selection._replace(simulated=not matches(False) and matches(True))


def listing(
    source: Source, kind: Kind, selection: Selection, limit: int | None = None
) -> list[Json]:
    """Those that overlap the selection's span, each with its whole counts. Newest first."""
    selection = one_world(source, selection)
    span = selection.values()
    counts = ", ".join(f"sum({name})" for name in COUNTED)
    rows = source.query(
        f"SELECT {kind}, min(station), max(station), min(first_s), max(last_s), {counts} "
        f"FROM stints WHERE {kind} <> '' AND {selection.names()} "
        f"GROUP BY {'lot' if kind == 'lot' else 'shift, start_s'} ORDER BY max(last_s) DESC",
        span,
    )
    found: list[Json] = []
    latest: dict[str, Json] = {}
    for name, station, other_station, first_s, last_s, *amounts in rows:
        entry = latest.get(name)
        if (entry["first_s"] if entry else math.inf) - last_s >= NEW_SHIFT_AFTER_S:
            entry = latest[name] = {"station": station, "last_s": last_s}
            entry |= {"name": name, "simulated": selection.simulated} | dict.fromkeys(COUNTED, 0)
            found.append(entry)
        assert entry
        entry["first_s"] = first_s
        if not entry["station"] == station == other_station:
            entry["station"] = None
        for key, amount in zip(COUNTED, amounts, strict=True):
            entry[key] += int(amount)
    found = [e for e in found if e["last_s"] >= span["from_s"] and e["first_s"] < span["to_s"]]
    return [_finished(entry) for entry in found[:limit]]


def both_lists(
    source: Source, selection: Selection, limit: int | None = None
) -> dict[str, list[Json]]:
    return {f"{kind}s": listing(source, kind, selection, limit) for kind in get_args(Kind)}


def _finished(entry: Json) -> Json:
    span = Selection().during(entry.pop("first_s"), entry.pop("last_s"))
    times = {"from": as_utc(span.from_s), "to": as_utc(span.to_s)}
    return entry | times | {"pack_out": share(entry["packed"], entry["items"])}


def as_utc(time_s: float | None) -> str | None:
    return None if time_s is None else datetime.fromtimestamp(time_s, UTC).isoformat()


def share(part: float, whole: float) -> float | None:
    return round(part / whole, 6) if whole else None
