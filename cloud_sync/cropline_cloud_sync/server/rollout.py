"""Which model each station should run, and the orders that get it there.

A model goes `ready`, `canary` (one station), `live` (all), and `retired` once another is live.
Orders follow from comparing that with each station's health, so one that was away catches up.
"""

import contextlib
from collections.abc import Sequence

import sqlalchemy as sa

from cropline_cloud_sync.protocol.messages import Install, RollBack
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.alarms import set_alarms
from cropline_cloud_sync.server.crops import running_profile
from cropline_cloud_sync.server.database import Row, upsert
from cropline_cloud_sync.server.settings import Settings
from cropline_cloud_sync.server.stations import NotFound, Station, read_stations
from cropline_models.errors import InputError

WITHDRAWN = ("halted", "rolled-back")
APPROVABLE = ("ready", *WITHDRAWN)
ROLLING = ("canary", "live")

_m, _d = t.models.c, t.deployments.c


def read_model(db: sa.Connection, model_id: int) -> Row:
    if model := db.execute(t.models.select().where(_m.id == model_id)).first():
        return model
    raise NotFound(f"there is no model {model_id}.")


def set_model(db: sa.Connection, model_id: int, **values: object) -> None:
    db.execute(t.models.update().where(_m.id == model_id).values(values))


def approve(db: sa.Connection, model_id: int) -> None:
    model = read_model(db, model_id)
    if model.state not in APPROVABLE:
        raise InputError(f"model {model_id} is {model.state}, so it can't be rolled out.")
    if other := db.scalar(
        sa.select(_m.id).where(_m.crop_id == model.crop_id, _m.state == "canary")
    ):
        raise InputError(f"model {other} is on its first station. Wait, or roll it back.")
    if running_profile(db, model.crop_id).model != model.scores["current_sha256"]:
        raise InputError(f"model {model_id} was tested against one that no longer runs. Retrain.")
    stations = [s for s in read_stations(db, t.stations.c.crop_id == model.crop_id) if s.obeys]
    if not stations:
        raise InputError("no enrolled station of this crop is online. Start or enrol one.")
    # The busiest gets through its shadow period soonest.
    canary = max(stations, key=lambda station: station.health.items_per_s if station.health else 0)
    db.execute(t.deployments.delete().where(_d.model_id == model_id))
    attempt = model.attempt + 1
    set_model(db, model_id, state="canary", detail="", canary_id=canary.id, attempt=attempt)


def roll_back(db: sa.Connection, model_id: int) -> None:
    model = read_model(db, model_id)
    if model.state not in ROLLING:
        raise InputError(f"model {model_id} is {model.state}, so there is nothing to roll back.")
    set_model(db, model_id, state="rolled-back", detail="")
    _halt_waiting(db, model.crop_id, f"model {model_id} was rolled back meanwhile")
    retired = sa.select(sa.func.max(_m.id)).where(
        _m.crop_id == model.crop_id, _m.state == "retired"
    )
    if model.state == "live" and (earlier := db.scalar(retired)):
        set_model(db, earlier, state="live")


def may_fetch(db: sa.Connection, station: str, sha256: str) -> bool:
    query = sa.select(_m.id).join_from(t.models, t.stations, t.stations.c.crop_id == _m.crop_id)
    offered = t.stations.c.name == station, _m.sha256 == sha256, _m.state.in_(ROLLING)
    return db.scalar(query.where(*offered)) is not None


def reconcile(db: sa.Connection, settings: Settings) -> list[tuple[Station, Install | RollBack]]:
    """Note each station's progress, move rollouts on, and return the orders that are due."""
    if settings.auto_rollout:
        for model_id in db.scalars(sa.select(_m.id).where(_m.state == "ready")).all():
            with contextlib.suppress(InputError):  # Tried again on the next round.
                approve(db, model_id)
    models = db.execute(t.models.select().where(_m.state.in_([*ROLLING, *WITHDRAWN]))).all()
    orders = []
    for crop_id in {model.crop_id for model in models}:
        own = [model for model in models if model.crop_id == crop_id]
        stations = read_stations(db, t.stations.c.crop_id == crop_id)
        stations = [each for each in stations if each.profile and each.profile.enrolled]
        for station in stations:
            if station.online and (order := _order_for(db, station, own, len(stations), settings)):
                orders.append((station, order))
    return orders


def _order_for(
    db: sa.Connection, station: Station, models: Sequence[Row], fleet: int, settings: Settings
) -> Install | RollBack | None:
    health = station.health
    assert health
    trial = health.trial
    rolling = [model for model in models if model.state in ROLLING]
    # Training on the same labels again can give the very same file.
    unwanted = {m.sha256 for m in models if m.state in WITHDRAWN} - {m.sha256 for m in rolling}
    for sha256 in (health.model, trial and trial.state != "failed" and trial.sha256):
        if isinstance(sha256, str) and sha256 in unwanted:
            return RollBack(sha256=sha256)
    mine = [m for m in rolling if m.state == "live" or m.canary_id == station.id]
    if not mine:
        set_alarms(db, station.id, "rollout", {})
        return None
    model = min(mine, key=lambda each: each.state != "canary")
    here = _d.model_id == model.id, _d.station_id == station.id
    known = db.execute(sa.select(_d.state, _d.detail).where(*here)).first()
    if trial and (trial.sha256, trial.attempt) == (model.sha256, model.attempt):
        state, detail = str(trial.state), trial.detail
    elif health.model == model.sha256:
        state, detail = "running", known.detail if known and known.state == "running" else ""
    elif not _succeeds(db, model, health.model):
        state, detail = "failed", "this station runs a model that it was not tested against"
    else:  # A failure stands, even when the station restarts and forgets it.
        state, detail = known if known and known.state == "failed" else ("waiting", "")
    if known != (state, detail):
        progress = {"state": state, "detail": detail}
        insert = upsert(db, t.deployments).values(model_id=model.id, station_id=station.id)
        keys = list(t.deployments.primary_key)
        db.execute(
            insert.values(progress).on_conflict_do_update(index_elements=keys, set_=progress)
        )
        refused = {"model": f"model {model.id} was refused: {detail}"} if state == "failed" else {}
        set_alarms(db, station.id, "rollout", refused)
    proven = fleet == 1 or (health.items_with_model >= settings.shadow_items and health.line_ok)
    if model.state == "canary" and state == "failed":
        _leave_canary(db, model, "halted", f"{station.name} refused it: {detail}")
    elif model.state == "canary" and health.model == model.sha256 and proven:
        _leave_canary(db, model, "live", "")
    if state != "waiting" or not station.profile:
        return None
    return Install(
        sha256=model.sha256,
        attempt=model.attempt,
        crop=station.profile.crop,
        size_bytes=model.size_bytes,
        shadow_items=settings.shadow_items,
        expected_reject_rate=min(model.scores["candidate"]["rejected"], 1.0),
    )


def _leave_canary(db: sa.Connection, model: Row, state: str, detail: str) -> None:
    """Unless someone has rolled it back in the meantime."""
    still = t.models.update().where(_m.id == model.id, _m.state == "canary")
    if db.execute(still.values(state=state, detail=detail)).rowcount and state == "live":
        others = _m.crop_id == model.crop_id, _m.state == "live", _m.id != model.id
        db.execute(t.models.update().where(*others).values(state="retired"))
        _halt_waiting(db, model.crop_id, f"model {model.id} went live first")


def _halt_waiting(db: sa.Connection, crop_id: int, detail: str) -> None:
    """Otherwise a rollback would let an automatic rollout install one of these."""
    waiting = t.models.update().where(_m.crop_id == crop_id, _m.state == "ready")
    db.execute(waiting.values(state="halted", detail=detail))


def _succeeds(db: sa.Connection, model: Row, sha256: str) -> bool:
    """Tell whether a model beat this one, or beat one that did."""
    rows = db.execute(sa.select(_m.sha256, _m.scores).where(_m.crop_id == model.crop_id))
    beaten = {row.sha256: row.scores["current_sha256"] for row in rows if row.scores}
    earlier = model.scores["current_sha256"]
    while earlier not in (sha256, None):
        earlier = beaten.pop(earlier, None)
    return bool(earlier)
