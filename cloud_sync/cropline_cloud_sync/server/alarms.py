"""The history of alarms: those that stations report, and the server's own alerts."""

from typing import Literal

import sqlalchemy as sa

from cropline_cloud_sync.server import tables as t

Source = Literal["station", "link", "trend", "rollout"]


def set_alarms(db: sa.Connection, station_id: int, source: Source, active: dict[str, str]) -> None:
    """Open, reword and end this source's alarms, so that just these are open."""
    c, now_s = t.alarms.c, t.calendar_s()
    is_open = c.station_id == station_id, c.source == source, c.ended_s.is_(None)
    known = db.execute(t.alarms.select().where(*is_open)).all()
    for row in known:
        if row.message != (message := active.get(row.key)):
            change = {"ended_s": now_s} if message is None else {"message": message}
            db.execute(t.alarms.update().where(c.id == row.id).values(change))
    for key in active.keys() - {row.key for row in known}:
        new = {"station_id": station_id, "source": source, "key": key, "message": active[key]}
        db.execute(t.alarms.insert().values(started_s=now_s, **new))
