"""A station's journal and saved views, as the source of a report."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cropline_cloud_sync.reporting.outcome import Reason
from cropline_cloud_sync.reporting.selection import Json, Selection
from cropline_edge.journal.store import Journal
from cropline_models.errors import InputError

if TYPE_CHECKING:
    from cropline_models.model import Model

# The quota takes the oldest pictures first, so when the newest are gone there are no others.
TRIES_A_PICTURE = 4


class JournalSource:
    def __init__(
        self, journal: Journal, model_for: "Callable[[str], Model | None]" = lambda _: None
    ) -> None:
        """`model_for` takes a SHA-256. It is asked only when pictures are drawn."""
        journal.check_sums()
        self._journal, self._model_for = journal, model_for

    def query(self, sql: str, values: Mapping[str, Any]) -> Iterable[Sequence[Any]]:
        return self._journal.query(sql, values)

    def pictures(self, selection: Selection, reason: Reason, most: int) -> list[Json]:
        rows = self.query(
            "SELECT json(record) FROM examples JOIN items USING (seq) "
            f"WHERE reason = :reason AND {selection.names()} "
            "AND time_s >= :from_s AND time_s < :to_s ORDER BY time_s DESC LIMIT :tries",
            selection.values() | {"reason": reason.key, "tries": TRIES_A_PICTURE * most},
        )
        found = []
        for record in (json.loads(text) for (text,) in rows):
            saved = (view for view in record["views"] if "picture" in view)
            view = max(saved, key=lambda view: view["score"] or 0)
            if (path := self._journal.data_dir / view["picture"]).exists():
                found.append(
                    {"item": record["id"], "camera": view["camera"], "picture": str(path)}
                    | {"model": record["model"]}
                )
        return found[:most]

    def jpeg(self, picture: Json) -> bytes | None:
        from cropline_cloud_sync.protocol.jpeg import marked_jpeg
        from cropline_models.pictures import read_picture

        try:
            bgr = read_picture(Path(picture["picture"]))
        except InputError:  # The quota has just taken it, or a power cut left half of it.
            return None
        model = self._model_for(picture["model"])
        return marked_jpeg(bgr, model.defect_map(bgr) if model else None)
