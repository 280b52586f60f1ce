"""What the server knows of each station."""

from typing import NamedTuple

import sqlalchemy as sa

from cropline_cloud_sync.protocol.messages import Health, Profile
from cropline_cloud_sync.server import tables as t
from cropline_models.errors import InputError

SILENT_AFTER_S = 10.0


class NotFound(InputError):
    pass


class Station(NamedTuple):
    id: int
    name: str
    simulated: bool
    crop_id: int | None
    profile: Profile | None
    health: Health | None
    seen_s: float | None
    online: bool

    @property
    def state(self) -> str:
        if not (self.online and self.health):
            return "offline"
        return "paused" if self.health.paused else "running" if self.health.line_ok else "stopped"

    @property
    def obeys(self) -> bool:
        return self.online and self.profile is not None and self.profile.enrolled


def read_stations(db: sa.Connection, *where: sa.ColumnElement[bool]) -> list[Station]:
    """Real ones first."""
    c, now_s = t.stations.c, t.calendar_s()
    return [
        Station(
            row.id,
            row.name,
            row.simulated,
            row.crop_id,
            row.profile and Profile.model_validate(row.profile),
            row.health and Health.model_validate(row.health),
            row.seen_s,
            row.seen_s is not None and row.seen_s > max(now_s - SILENT_AFTER_S, row.left_s or 0),
        )
        for row in db.execute(t.stations.select().where(*where).order_by(c.simulated, c.name))
    ]


def station_named(db: sa.Connection, name: str, simulated: bool | None = None) -> Station:
    named = read_stations(db, t.stations.c.name == name) if name.isprintable() else []
    for station in named:
        if simulated in (None, station.simulated):
            return station
    raise NotFound(f"no station is named {name!r}.")
