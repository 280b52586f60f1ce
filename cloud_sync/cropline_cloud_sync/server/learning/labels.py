"""The review queue, and labels from it or from a folder."""

import hashlib
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from cropline_cloud_sync.protocol.jpeg import small_jpeg
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.database import Row, upsert
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.stations import NotFound, read_stations
from cropline_cloud_sync.server.storage import picture_key
from cropline_models.dataset import match_class, read_dataset
from cropline_models.errors import InputError
from cropline_models.pictures import read_picture
from cropline_models.progress import Progress, quiet

MAX_LABEL_LENGTH = 64
MAX_CLASSES = 100
MOST_COUNTED = 10_000

_s = t.samples.c
_QUEUED = sa.and_(_s.label.is_(None), _s.complete, _s.random | _s.doubt.is_not(None))


def label_counts(db: sa.Connection, crop_id: int) -> dict[str, int]:
    query = sa.select(_s.label, sa.func.count()).where(_s.crop_id == crop_id, _s.label.is_not(None))
    return dict(db.execute(query.group_by(_s.label)).all())


def known_classes(db: sa.Connection, crop_id: int) -> list[str]:
    """Good ones first, then the models' other classes, then names that were added."""
    profiles = [s.profile for s in read_stations(db, t.stations.c.crop_id == crop_id) if s.profile]
    good = [name for profile in profiles for name in profile.good]
    trained = [name for profile in profiles for name in profile.classes]
    return list(dict.fromkeys([*good, *trained, *sorted(label_counts(db, crop_id))]))


def spelt_as_known(label: str, classes: Sequence[str]) -> str:
    label = unicodedata.normalize("NFC", " ".join(label.split()))
    if not (0 < len(label) <= MAX_LABEL_LENGTH and label.isprintable()):
        raise InputError(f"a label has 1 to {MAX_LABEL_LENGTH} printable characters.")
    known = match_class(label, classes)
    if known is None and len(classes) >= MAX_CLASSES:
        raise InputError(f"a crop has at most {MAX_CLASSES} labels. Use one of them.")
    return known or label


def set_label(db: sa.Connection, sample_id: int, label: str | None) -> str | None:
    """Return the label as stored. None puts the sample back in the queue."""
    crop_id = db.scalar(sa.select(_s.crop_id).where(_s.id == sample_id, _s.complete))
    if crop_id is None:
        raise NotFound(f"there is no sample {sample_id}.")
    if label is not None:
        label = spelt_as_known(label, known_classes(db, crop_id))
    when_s = None if label is None else t.calendar_s()
    db.execute(t.samples.update().where(_s.id == sample_id).values(label=label, labelled_s=when_s))
    return label


def queue_length(db: sa.Connection, crop_id: int) -> int:
    queued = sa.select(_s.id).where(_s.crop_id == crop_id, _QUEUED).limit(MOST_COUNTED)
    return int(db.execute(sa.select(sa.func.count()).select_from(queued.subquery())).scalar_one())


def review_queue(
    db: sa.Connection, crop_id: int, limit: int, skipped: Collection[int] = ()
) -> list[dict[str, Any]]:
    """Newest first, whatever the verdict, so that labels favour no kind of mistake."""
    return read_samples(db, limit, _s.crop_id == crop_id, _QUEUED, _s.id.not_in(skipped))


def read_samples(
    db: sa.Connection, limit: int, *where: sa.ColumnElement[bool]
) -> list[dict[str, Any]]:
    shown = _s["id", "crop_id", "received_s", "verdict", "predicted", "score", "doubt", "random"]
    query = sa.select(*shown, _s.label, t.stations.c.name.label("station"))
    query = query.join_from(t.samples, t.stations).where(_s.complete, *where)
    found: dict[int, dict[str, Any]] = {
        row.id: row._asdict() | {"views": []}
        for row in db.execute(query.order_by(_s.id.desc()).limit(limit))
    }
    views = t.pictures.select().where(t.pictures.c.sample_id.in_(found))
    for view in db.execute(views.order_by(t.pictures.c.position)):
        url = f"/api/samples/{view.sample_id}/views/{view.position}"
        found[view.sample_id]["views"].append(
            {"camera": view.camera, "score": view.score, "url": url}
        )
    return list(found.values())


def import_folder(home: Home, crop: Row, data: Path, progress: Progress = quiet) -> dict[str, int]:
    """Add labelled pictures for training. The running model may know them, so none is held out."""
    items, added = read_dataset(data), 0
    with home.engine.connect() as db:
        classes = known_classes(db, crop.id)
    label_by_folder = {}
    for name in dict.fromkeys(item.label for item in items):
        label_by_folder[name] = spelt_as_known(name, classes)
        classes = list(dict.fromkeys([*classes, label_by_folder[name]]))
    for done, item in enumerate(items, 1):
        jpegs = [small_jpeg(read_picture(path)) for path in item.views]
        key = hashlib.sha256(b"".join([str(crop.id).encode(), *jpegs])).hexdigest()[:32]
        for position, jpeg in enumerate(jpegs):
            home.storage.write(picture_key(key, position), jpeg)
        now_s = t.calendar_s()
        row = {"key": key, "crop_id": crop.id, "label": label_by_folder[item.label]}
        row |= {"received_s": now_s, "labelled_s": now_s}
        with home.engine.begin() as db:
            insert = upsert(db, t.samples).values(
                complete=True, random=False, held_out=False, **row
            )
            if sample_id := db.scalar(insert.on_conflict_do_nothing().returning(_s.id)):
                views = [{"sample_id": sample_id, "position": n} for n in range(len(jpegs))]
                db.execute(t.pictures.insert(), views)
                added += 1
        progress("Importing", done, len(items))
    return {"added": added, "known": len(items) - added}
