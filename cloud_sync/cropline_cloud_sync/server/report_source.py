"""The server's database and pictures, as the source of a report."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import cv2
import numpy as np
import sqlalchemy as sa

from cropline_cloud_sync.protocol.jpeg import marked_jpeg, unpack_map
from cropline_cloud_sync.reporting.outcome import Reason
from cropline_cloud_sync.reporting.selection import Json, Selection
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.stations import NotFound
from cropline_cloud_sync.server.storage import Storage, picture_key
from cropline_models.pictures import Bgr


class ServerSource:
    def __init__(self, db: sa.Connection, storage: Storage) -> None:
        self._db, self._storage = db, storage

    def query(self, sql: str, values: Mapping[str, Any]) -> Iterable[Sequence[Any]]:
        return self._db.execute(sa.text(sql), values).all()

    def pictures(self, selection: Selection, reason: Reason, most: int) -> list[Json]:
        rows = self.query(
            "SELECT sample_id, item FROM ("
            "  SELECT examples.*, item, stations.name AS station, simulated, time_s FROM examples"
            "  JOIN samples ON samples.id = sample_id"
            "  JOIN stations ON stations.id = samples.station_id"
            "  JOIN items ON items.station_id = stations.id AND items.key = item"
            "  WHERE complete"
            f") AS shown WHERE reason = :reason AND {selection.names()} "
            "AND time_s >= :from_s AND time_s < :to_s ORDER BY sample_id DESC LIMIT :most",
            selection.values() | {"reason": reason.key, "most": most},
        )
        found, p = [], t.pictures.c
        for sample_id, item in rows:
            views = sa.select(p.position, p.camera).where(p.sample_id == sample_id)
            position, camera = self._db.execute(views.order_by(p.score.desc()).limit(1)).one()
            url = f"/api/samples/{sample_id}/views/{position}?marked=true"
            found.append(
                {"item": item, "camera": camera, "picture": url}
                | {"sample": sample_id, "position": position}
            )
        return found

    def jpeg(self, picture: Json) -> bytes | None:
        try:
            return view_jpeg(self._db, self._storage, picture["sample"], picture["position"], True)
        except FileNotFoundError:
            return None


def view_jpeg(
    db: sa.Connection, storage: Storage, sample_id: int, position: int, marked: bool
) -> bytes:
    """The defect is drawn only on the way out, so what is stored stays fit for training."""
    query = sa.select(t.samples.c.key, t.pictures.c.defect_map).join_from(t.samples, t.pictures)
    query = query.where(t.samples.c.id == sample_id, t.pictures.c.position == position)
    if (view := db.execute(query).first()) is None:
        raise NotFound(f"sample {sample_id} has no view {position}.")
    jpeg = storage.read(picture_key(view.key, position))
    if not (marked and view.defect_map):
        return jpeg
    bgr = cast(Bgr, cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))
    return marked_jpeg(bgr, unpack_map(view.defect_map))
