"""Stores the pictures that stations send for labelling, and forgets those that nobody labels."""

import hashlib

import sqlalchemy as sa

from cropline_cloud_sync.protocol.batches import Ack
from cropline_cloud_sync.protocol.jpeg import MAX_MAP_PX, unpack_map
from cropline_cloud_sync.protocol.messages import Count, Sample, Text
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.database import id_for, upsert
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.storage import picture_key
from cropline_models.decoding.jpeg import SIGNATURE, decode, read_header
from cropline_models.errors import InputError

HELD_OUT_SHARE = 0.3
MAX_SIDE_PX = 2048
FORGET_AT_ONCE = 200


class NumberedSample(Sample):
    journal: Text
    seq: Count

    @property
    def ack(self) -> Ack:
        return Ack(self.journal, "samples", self.seq, self.seq)


def is_picture(jpeg: bytes) -> bool:
    """Its size is read first, since a few bytes can ask the decoder for gigabytes."""
    try:
        header = read_header(jpeg)
        if not jpeg.startswith(SIGNATURE) or max(header.rows, header.columns) > MAX_SIDE_PX:
            return False
        decode(jpeg, min_side_px=1)
    except InputError:
        return False
    return True


def is_map(packed: bytes | None) -> bool:
    try:
        return packed is None or len(unpack_map(packed)) <= MAX_MAP_PX
    except ValueError:
        return False


def store_sample(home: Home, station: str, sample: Sample) -> None:
    key = hashlib.sha256(f"{station}\0{sample.simulated}\0{sample.id}".encode()).hexdigest()[:32]
    # The key settles for good which side an item is on, so no model ever trains on a held-out one.
    # An item sent only because someone was watching gets labelled only when it is wrong.
    fair = sample.random or sample.doubt is not None
    held_out = fair and int(key, 16) < HELD_OUT_SHARE * 16 ** len(key)
    home.storage.write(picture_key(key, sample.position), sample.jpeg)
    with home.engine.begin() as db:
        row = sample.model_dump(include={"random", "doubt", "model", "verdict", "score"})
        row |= {"key": key, "predicted": sample.label, "held_out": held_out, "complete": False}
        row["crop_id"] = id_for(db, t.crops, sample.crop, sample.simulated)
        row["station_id"] = id_for(db, t.stations, station, sample.simulated)
        row |= {"item": sample.id, "received_s": t.calendar_s()}
        # Updating locks the row, so that of two workers the later sees both views.
        insert = upsert(db, t.samples).values(row)
        locking = insert.on_conflict_do_update(index_elements=["key"], set_={"key": key})
        sample_id = db.execute(locking.returning(t.samples.c.id)).scalar_one()
        view = {"position": sample.position, "camera": sample.camera, "score": sample.view_score}
        view["defect_map"] = sample.defect_map
        db.execute(
            upsert(db, t.pictures).values(sample_id=sample_id, **view).on_conflict_do_nothing()
        )
        if example := sample.example:
            shows = {
                "reason": example.reason,
                "lot": example.lot or "",
                "shift": example.shift or "",
            }
            insert = upsert(db, t.examples).values(sample_id=sample_id, **shows)
            db.execute(insert.on_conflict_do_nothing())
        stored = sa.select(sa.func.count()).where(t.pictures.c.sample_id == sample_id)
        if db.execute(stored).scalar_one() >= sample.views:
            db.execute(t.samples.update().where(t.samples.c.id == sample_id).values(complete=True))


def forget_oldest(home: Home, station_id: int) -> None:
    s, p = t.samples.c, t.pictures.c
    unlabelled = sa.select(s.id, s.key).where(s.station_id == station_id, s.label.is_(None))
    unlabelled = unlabelled.where(~sa.exists().where(t.examples.c.sample_id == s.id))
    beyond = unlabelled.order_by(s.id.desc()).offset(home.settings.unlabelled_samples)
    with home.engine.begin() as db:
        key_by_id = dict(db.execute(beyond.limit(FORGET_AT_ONCE)).all())
        if not key_by_id:
            return
        gone = t.pictures.delete().where(p.sample_id.in_(key_by_id))
        views = db.execute(gone.returning(p.sample_id, p.position)).all()
        db.execute(t.samples.delete().where(s.id.in_(key_by_id)))
    for sample_id, position in views:
        home.storage.delete(picture_key(key_by_id[sample_id], position))
