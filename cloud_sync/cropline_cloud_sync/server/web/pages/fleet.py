"""Every line at a glance. Those that need someone come first."""

import sqlalchemy as sa

from cropline_cloud_sync.server import reports
from cropline_cloud_sync.server.reports import Json
from cropline_cloud_sync.server.stations import read_stations
from cropline_cloud_sync.server.web.pages.frame import Panel, Site, frame


def fleet_page(site: Site) -> None:
    with frame(site, "lines"):
        site.keep_fresh(_read, Panel("fleet").show)


def _read(db: sa.Connection) -> Json:
    stations = read_stations(db)
    summaries = zip(stations, reports.summaries(db, stations), strict=True)
    cards = [summary | {"id": station.id} for station, summary in summaries]
    cards.sort(key=lambda card: (not card["alarms"], card["state"] == "offline"))
    groups = [[card for card in cards if card["simulated"] == flag] for flag in (False, True)]
    return {"groups": [_group(group) for group in groups if group]}


def _group(cards: list[Json]) -> Json:
    items_per_s = sum(card["items_per_s"] or 0 for card in cards)
    rejected_per_s = sum((card["items_per_s"] or 0) * (card["reject_rate"] or 0) for card in cards)
    return {
        "simulated": cards[0]["simulated"],
        "cards": cards,
        "running": sum(card["state"] == "running" for card in cards),
        "alarms": sum(len(card["alarms"]) for card in cards),
        "items": sum(card["items"] for card in cards),
        "items_per_s": items_per_s,
        "reject_rate": rejected_per_s / items_per_s if items_per_s else None,
    }
