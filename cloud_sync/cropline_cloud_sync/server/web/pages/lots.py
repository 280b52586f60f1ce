"""The lots and shifts, each with its report."""

import sqlalchemy as sa

from cropline_cloud_sync.reporting.listing import both_lists
from cropline_cloud_sync.reporting.selection import Json, Selection, between
from cropline_cloud_sync.server.report_source import ServerSource
from cropline_cloud_sync.server.stations import read_stations
from cropline_cloud_sync.server.web.pages.frame import Panel, Site, frame

MOST_SHOWN = 50
REFRESH_S = 5.0


class LotsPage:
    def __init__(self, site: Site, station_id: int | None) -> None:
        self._site = site
        self._filter = {"line": "" if station_id is None else str(station_id)}
        with frame(site, "reports"):
            self._panel = Panel("lots")
            self._panel.on_act(self._on_act)
        site.keep_fresh(self._read, self._panel.show, REFRESH_S)

    def _read(self, db: sa.Connection) -> Json:
        asked, lines = self._filter, _lines(db)
        line = next((each for each in lines if each["id"] == asked["line"]), lines[0])
        query = {key: line[key] for key in ("station", "simulated")}
        times = {key: asked.get(key) or None for key in ("from", "to")}
        from_s, to_s = between(times["from"], times["to"], None)
        selection = Selection(**query, from_s=from_s, to_s=to_s)
        lists = both_lists(ServerSource(db, self._site.home.storage), selection)
        part = asked.get("name", "").strip().casefold()
        named = {k: [e for e in each if part in e["name"].casefold()] for k, each in lists.items()}
        return {
            "lines": lines,
            "line": line["id"],
            "query": query,
            "times": times,
            "lists": [
                {"kind": kinds[:-1], "entries": each[:MOST_SHOWN], "more": len(each[MOST_SHOWN:])}
                for kinds, each in named.items()
            ],
        }

    async def _on_act(self, what: Json) -> None:
        before = self._filter
        self._filter = {key: str(what.get(key) or "") for key in ("line", "name", "from", "to")}
        if found := await self._site.attempt(self._read):
            self._panel.show(found)
        else:
            self._filter = before


def _lines(db: sa.Connection) -> list[Json]:
    """The choices. None holds both real and simulated lines."""
    stations, lines = read_stations(db), []
    for simulated in sorted({each.simulated for each in stations}) or [False]:
        text = "All simulated lines" if simulated else "All lines"
        lines.append({"id": text, "text": text, "station": None, "simulated": simulated})
        lines += [
            {"id": str(each.id), "text": each.name, "station": each.name, "simulated": simulated}
            for each in stations
            if each.simulated == simulated
        ]
    return lines
