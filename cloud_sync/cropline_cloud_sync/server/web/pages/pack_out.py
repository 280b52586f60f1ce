"""The live pack-out of what a station is sorting."""

from cropline_cloud_sync.reporting.report import make_report
from cropline_cloud_sync.reporting.selection import Json, Selection, Source
from cropline_cloud_sync.reporting.sums import HOUR_S, MINUTE_S, floor_to
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.stations import Station

RECENT = "24 hours"


def live_pack_out(source: Source, station: Station, wanted: str | None) -> Json:
    """Of the `wanted` scope if the station has it, and else of the narrowest that it has."""
    line, health = Selection(station=station.name, simulated=station.simulated), station.health
    scopes = {}
    if health and health.lot:
        scopes["lot"] = line._replace(lot=health.lot)
    if health and health.shift:
        scopes["shift"] = line._replace(shift=health.shift)
    scopes[RECENT] = line._replace(from_s=floor_to(t.calendar_s() - 24 * HOUR_S, MINUTE_S))
    scope = wanted if wanted in scopes else next(iter(scopes))
    report = make_report(source, scopes[scope], pictures=False)
    query = {key: report[key] for key in ("lot", "shift", "simulated")} | {"station": station.name}
    query["from"] = report["from"] if scope == RECENT else None
    return {"scopes": list(scopes), "scope": scope, "report": report, "query": query}
