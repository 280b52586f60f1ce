"""The figures that pages, the API and the metrics share. None reads more than a page of items."""

import json
from collections import Counter, defaultdict
from typing import Any, Literal

import sqlalchemy as sa

from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.crops import read_crops
from cropline_cloud_sync.server.learning.labels import known_classes, label_counts, queue_length
from cropline_cloud_sync.server.learning.requests import new_label_count
from cropline_cloud_sync.server.rollout import ROLLING, read_model
from cropline_cloud_sync.server.stations import NotFound, Station

Window = Literal["10m", "1h", "24h", "7d"]
# How far back, which sums are read, and how long a point of the chart is.
SPANS_S: dict[Window, tuple[int, int, int]] = {
    "10m": (600, t.FINE_S, 10),
    "1h": (3600, t.FINE_S, 60),
    "24h": (86_400, t.COARSE_S, 600),
    "7d": (7 * 86_400, t.COARSE_S, 3600),
}
VERDICTS = ("pass", "reject", "uninspected")

Json = dict[str, Any]
_c = t.counts.c
_count, _late = sa.func.sum(_c["count"]), sa.func.sum(_c.late)


def summaries(db: sa.Connection, stations: list[Station]) -> list[Json]:
    ids = [station.id for station in stations]
    totals: defaultdict[int, Counter[str]] = defaultdict(Counter)
    query = sa.select(_c.station_id, _c.verdict, _count, _late)
    query = query.where(_c.station_id.in_(ids), _c.span_s == t.EVER)
    for station_id, verdict, count, late in db.execute(query.group_by(_c.station_id, _c.verdict)):
        totals[station_id].update({"items": int(count), "late": int(late)})
        totals[station_id][f"verdict {verdict}"] += int(count)
    open_alarms = defaultdict(list)
    for row in db.execute(t.alarms.select().where(t.alarms.c.ended_s.is_(None))):
        open_alarms[row.station_id].append(_alarm(row._asdict()))
    return [_summary(each, totals[each.id], open_alarms[each.id]) for each in stations]


def _summary(station: Station, totals: Counter[str], alarms: list[Json]) -> Json:
    health, profile = station.health, station.profile
    live = health if station.online else None
    return {
        "name": station.name,
        "simulated": station.simulated,
        "items": totals["items"],
        "passed": totals["verdict pass"],
        "rejected": totals["verdict reject"],
        "uninspected": totals["verdict uninspected"],
        "late": totals["late"],
        "state": station.state,
        "seen_s": station.seen_s,
        "enrolled": bool(profile and profile.enrolled),
        "crop": profile and profile.crop,
        "model": health and health.model,
        "lot": health and health.lot,
        "shift": health and health.shift,
        "recipe": health and health.recipe,
        "items_per_s": live and live.items_per_s,
        "reject_rate": live and live.reject_rate,
        "temperature_c": live and live.temperature_c,
        "waiting": live and live.counts.get("waiting"),
        "alarms": alarms,
    }


def _alarm(row: Json) -> Json:
    return {key: row[key] for key in ("source", "key", "message", "started_s", "ended_s")}


def alarm_history(db: sa.Connection, station_id: int, limit: int) -> list[Json]:
    query = t.alarms.select().where(t.alarms.c.station_id == station_id)
    rows = db.execute(query.order_by(t.alarms.c.id.desc()).limit(limit))
    return [_alarm(row._asdict()) for row in rows]


def series(db: sa.Connection, station_id: int, window: Window) -> Json:
    """Counts by time, and the reasons why items did not pass. The last point is still filling."""
    length_s, span_s, step_s = SPANS_S[window]
    now_s = t.calendar_s()
    last_s = int(now_s // step_s * step_s)
    starts_s = range(last_s - length_s + step_s, last_s + 1, step_s)
    during = _c.station_id == station_id, _c.span_s == span_s, _c.start_s >= starts_s[0]
    points = {start_s: dict.fromkeys(VERDICTS, 0) for start_s in starts_s}
    reasons: Counter[tuple[str, str]] = Counter()
    rows = db.execute(sa.select(_c.start_s, _c.verdict, _c.cause, _c["count"]).where(*during))
    for start_s, verdict, cause, count in rows:
        point = points[min(start_s // step_s * step_s, last_s)]
        point[verdict] = point.get(verdict, 0) + int(count)
        if verdict != "pass":
            reasons[verdict, cause] += int(count)
    return {
        "step_s": step_s,
        "now_s": now_s,
        "points": [{"start_s": start_s, "counts": counts} for start_s, counts in points.items()],
        "reasons": [{"verdict": v, "cause": c, "items": n} for (v, c), n in reasons.most_common()],
    }


def latest_items(db: sa.Connection, station_id: int, limit: int) -> list[Json]:
    c = t.items.c
    query = sa.select(c.time_s, c.record).where(c.station_id == station_id)
    rows = db.execute(query.order_by(c.time_s.desc()).limit(limit))
    return [{"time_s": time_s, "record": json.loads(record)} for time_s, record in rows]


def item(db: sa.Connection, station_id: int, key: str) -> Json:
    c = t.items.c
    query = sa.select(c.time_s, c.record).where(c.station_id == station_id, c.key == key)
    if not key.isprintable() or (row := db.execute(query).first()) is None:
        raise NotFound(f"the station has no item {key!r}.")
    return {"time_s": row.time_s, "record": json.loads(row.record)}


def items_of_samples(db: sa.Connection, sample_ids: list[int]) -> dict[int, Json]:
    """A sample can come before its item's record."""
    s, c = t.samples.c, t.items.c
    same = sa.and_(c.station_id == s.station_id, c.key == s.item)
    query = sa.select(s.id, c.time_s, c.record).join_from(t.samples, t.items, same)
    rows = db.execute(query.where(s.id.in_(sample_ids)))
    return {n: {"time_s": time_s, "record": json.loads(record)} for n, time_s, record in rows}


def crops(db: sa.Connection) -> list[Json]:
    return [
        crop._asdict()
        | {
            "classes": known_classes(db, crop.id),
            "labels": label_counts(db, crop.id),
            "new_labels": new_label_count(db, crop.id),
            "queued": queue_length(db, crop.id),
        }
        for crop in read_crops(db)
    ]


def model_report(db: sa.Connection, model_id: int) -> Json:
    return models(db, t.models.c.id == read_model(db, model_id).id)[0]


def models(db: sa.Connection, *where: sa.ColumnElement[bool]) -> list[Json]:
    """Newest first."""
    m, d = t.models.c, t.deployments.c
    shown = m["id", "crop_id", "created_s", "state", "detail", "sha256", "size_bytes", "scores"]
    query = sa.select(*shown, t.crops.c.name.label("crop"), t.crops.c.simulated)
    query = query.join_from(t.models, t.crops).where(*where).order_by(m.id.desc())
    found: dict[int, Json] = {row.id: row._asdict() | {"stations": []} for row in db.execute(query)}
    progress = sa.select(d.model_id, t.stations.c.name, d.state, d.detail)
    rolling = [model_id for model_id, model in found.items() if model["state"] in ROLLING]
    progress = progress.join_from(t.deployments, t.stations).where(d.model_id.in_(rolling))
    for model_id, name, state, detail in db.execute(progress.order_by(t.stations.c.name)):
        found[model_id]["stations"].append({"name": name, "state": state, "detail": detail})
    return list(found.values())
