"""Asking for a retraining: by button, by command, or because enough labels are new."""

import contextlib

import sqlalchemy as sa

from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.crops import read_crops
from cropline_cloud_sync.server.learning.material import gather
from cropline_models.errors import InputError

UNDER_WAY = ("queued", "training")


def request_retraining(db: sa.Connection, crop_id: int) -> int:
    """Return the new model's id. Refuse at once if the labels are too few."""
    m = t.models.c
    if db.scalar(sa.select(m.id).where(m.crop_id == crop_id, m.state.in_(UNDER_WAY))):
        raise InputError("this crop is being retrained already. Wait for the result.")
    gather(db, crop_id)
    row = {"crop_id": crop_id, "created_s": t.calendar_s(), "detail": "", "attempt": 0}
    insert = t.models.insert().values(state="queued", **row)
    return int(db.execute(insert.returning(m.id)).scalar_one())


def new_label_count(db: sa.Connection, crop_id: int) -> int:
    s, m = t.samples.c, t.models.c
    since_s = db.scalar(sa.select(sa.func.max(m.created_s)).where(m.crop_id == crop_id)) or 0.0
    new = s.crop_id == crop_id, s.label.is_not(None), s.labelled_s > since_s
    return int(db.execute(sa.select(sa.func.count()).where(*new)).scalar_one())


def request_where_due(db: sa.Connection, after_labels: int) -> None:
    for crop in read_crops(db):
        if after_labels and new_label_count(db, crop.id) >= after_labels:
            with contextlib.suppress(InputError):  # More labels will cure it.
                request_retraining(db, crop.id)
