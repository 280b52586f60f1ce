"""Operators' commands wait in the database until the station answers, or for a short while."""

import sqlalchemy as sa

from cropline_cloud_sync.protocol.messages import Answer, OperatorAction
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.database import Row
from cropline_cloud_sync.server.stations import NotFound, Station
from cropline_models.errors import InputError

GIVE_UP_AFTER_S = 15


def new_serial() -> int:
    """Microseconds, so that serials keep growing when a database is restored."""
    return int(t.calendar_s() * 1e6)


def queue_command(db: sa.Connection, station: Station, action: OperatorAction) -> int:
    if not station.online:
        raise InputError(f"{station.name} is offline, and commands are not kept for later.")
    if not station.obeys:
        raise InputError(f"{station.name} takes no commands. Enrol it with `cropline enrol`.")
    # One that is still repeated could reach the station after this one, and undo it.
    for earlier in waiting_commands(db):
        kinds = {name.replace("resume", "pause") for name in (earlier.action["name"], action.name)}
        if earlier.station_id == station.id and len(kinds) == 1:
            overtaken = t.commands.update().where(t.commands.c.id == earlier.id)
            db.execute(overtaken.values(state="unanswered"))
    row = {"station_id": station.id, "serial": new_serial(), "action": action.model_dump()}
    insert = t.commands.insert().values(state="waiting", **row)
    return int(db.execute(insert.returning(t.commands.c.id)).scalar_one())


def command_state(db: sa.Connection, command_id: int) -> dict[str, object]:
    """The state is `waiting`, `done`, `refused` or `unanswered`."""
    c = t.commands.c
    row = db.execute(
        sa.select(c.id, c.action, c.state, c.refusal).where(c.id == command_id)
    ).first()
    if row is None:
        raise NotFound(f"there is no command {command_id}.")
    return row._asdict()


def waiting_commands(db: sa.Connection) -> list[Row]:
    c, oldest = t.commands.c, new_serial() - GIVE_UP_AFTER_S * 10**6
    waiting = db.execute(t.commands.select().where(c.state == "waiting").order_by(c.id)).all()
    if expired := [row.id for row in waiting if row.serial < oldest]:
        db.execute(t.commands.update().where(c.id.in_(expired)).values(state="unanswered"))
    return [row for row in waiting if row.serial >= oldest]


def take_answers(db: sa.Connection, station_id: int, answers: list[Answer]) -> None:
    c = t.commands.c
    for answer in answers:
        asked = c.state.in_(["waiting", "unanswered"]), c.station_id == station_id
        update = t.commands.update().where(*asked, c.serial == answer.serial)
        state = "refused" if answer.refusal else "done"
        db.execute(update.values(state=state, refusal=answer.refusal))
