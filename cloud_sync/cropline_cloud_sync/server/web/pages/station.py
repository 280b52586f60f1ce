"""One station: its figures, its latest items, its cameras and its controls."""

import asyncio
from base64 import b64encode
from typing import Any, NamedTuple, get_args
from urllib.parse import quote

import sqlalchemy as sa
from fastapi import HTTPException
from nicegui import ui
from pydantic import TypeAdapter, ValidationError

from cropline_cloud_sync.protocol.messages import OperatorAction
from cropline_cloud_sync.server import commands, ground, reports
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.learning.labels import read_samples
from cropline_cloud_sync.server.report_source import ServerSource
from cropline_cloud_sync.server.reports import Json, Window
from cropline_cloud_sync.server.stations import Station, read_stations
from cropline_cloud_sync.server.web.pages import charts
from cropline_cloud_sync.server.web.pages.frame import Panel, Site, card, frame, refuse
from cropline_cloud_sync.server.web.pages.items import described, with_items
from cropline_cloud_sync.server.web.pages.pack_out import live_pack_out
from cropline_cloud_sync.server.web.pages.threshold import ThresholdControl

PREVIEW_EVERY_S = 0.3
ANSWER_EVERY_S = 0.2
_ACTION: TypeAdapter[OperatorAction] = TypeAdapter(OperatorAction)


class _Found(NamedTuple):
    station: Station
    summary: Json
    series: Json
    samples: list[Json]
    items: list[Json]
    alarms: list[Json]
    ground: Json | None
    pack_out: Json


class StationPage:
    def __init__(self, site: Site, station_id: int) -> None:
        self._site, self._id = site, station_id
        self._window: Window = "10m"
        self._camera: str | None = None
        self._scope: str | None = None
        if not (known := site.do(lambda db: read_stations(db, t.stations.c.id == station_id))):
            raise HTTPException(404, "There is no such station.")
        self._station = known[0]
        with frame(site, "lines"):
            self._head = Panel("station")
            self._head.on_act(self._on_act)
            with card("As applied, in the latest run") as self._map_card:
                self._map = Panel("map")
            self._pack_out = Panel("pack_out")
            self._pack_out.on_act(self._on_act)
            self._windows = Panel("windows")
            self._windows.on_act(self._on_act)
            with ui.element().classes("grid"):
                with card("Items a minute"):
                    self._throughput = ui.echart({}).classes("chart")
                with card("Reject rate"):
                    self._reject_rate = ui.echart({}).classes("chart")
                with card("Reasons"):
                    self._reasons = Panel("reasons")
            with card("Latest items with pictures"):
                self._samples = Panel("samples")
            with ui.element().classes("grid"):
                with card("Threshold"):
                    self._threshold = ThresholdControl(self._send)
                with card("Cameras"):
                    self._preview = Panel("preview")
                    self._preview.on_act(self._on_act)
                with card("Latest items"):
                    self._items = Panel("items")
                    self._items.on_act(self._on_act)
            with card("Alarm history"):
                self._alarms = Panel("alarms")
        with ui.dialog() as self._item_dialog, ui.card().classes("sheet"):
            self._item = Panel("item")
            ui.button("Close", on_click=self._item_dialog.close).props("flat no-caps")
        site.keep_fresh(self._read, self._show)
        ui.timer(PREVIEW_EVERY_S, self._show_preview)

    def _read(self, db: sa.Connection) -> _Found:
        (station,) = read_stations(db, t.stations.c.id == self._id)
        return _Found(
            station,
            reports.summaries(db, [station])[0],
            reports.series(db, station.id, self._window),
            with_items(db, read_samples(db, 8, t.samples.c.station_id == station.id)),
            reports.latest_items(db, station.id, 10),
            reports.alarm_history(db, station.id, 10),
            ground.latest_map(db, station.id),
            live_pack_out(ServerSource(db, self._site.home.storage), station, self._scope),
        )

    def _show(self, found: _Found) -> None:
        station = self._station = found.station
        query = f"simulated={str(station.simulated).lower()}"
        self._head.show(
            found.summary
            | {
                "obeys": station.obeys,
                "recipes": station.profile.recipes if station.profile else [],
            }
        )
        self._pack_out.visible = found.ground is None
        self._pack_out.show(found.pack_out)
        self._windows.show({"windows": get_args(Window), "window": self._window, "id": self._id})
        download = f"/api/stations/{quote(station.name, safe='')}/map.geojson?{query}"
        self._map_card.visible = found.ground is not None
        if found.ground:
            self._map.show(found.ground | {"download": download})
        for chart, draw in (
            (self._throughput, charts.throughput),
            (self._reject_rate, charts.reject_rate),
        ):
            chart.options.update(draw(found.series))
            chart.update()
        total = sum(sum(point["counts"].values()) for point in found.series["points"])
        self._reasons.show({"reasons": found.series["reasons"][:7], "total": total})
        threshold = station.profile.current.threshold if station.profile else 1.0
        self._samples.show({"samples": found.samples, "threshold": threshold})
        self._items.show({"items": [described(item) for item in found.items]})
        self._alarms.show({"alarms": found.alarms})
        self._threshold.show(station.profile, station.obeys)

    def _show_preview(self) -> None:
        station = self._station
        latest = self._site.coordinator.watch(station, self._camera) if station.obeys else None
        self._preview.show(
            {
                "cameras": station.health.cameras if station.health and station.obeys else [],
                "camera": self._camera,
                "jpeg": latest and b64encode(latest.jpeg).decode(),
                "sharpness": latest and latest.sharpness,
            }
        )

    async def _on_act(self, what: Json) -> None:
        if "camera" in what:
            cameras = self._station.health.cameras if self._station.health else []
            self._camera = what["camera"] if what["camera"] in cameras else None
        elif what.get("window") in get_args(Window):
            self._window = what["window"]
            await self._refresh()
        elif "scope" in what:
            self._scope = str(what["scope"])
            await self._refresh()
        elif "item" in what:
            key = str(what["item"])
            if item := await self._site.attempt(lambda db: reports.item(db, self._id, key)):
                self._item.show(described(item))
                self._item_dialog.open()
        else:
            try:
                action = _ACTION.validate_python(what)
            except ValidationError:
                refuse("a name has up to 255 characters, on one line.")
                return
            await self._send(action)

    async def _refresh(self) -> None:
        if found := await self._site.attempt(self._read):
            self._show(found)

    async def _send(self, action: OperatorAction) -> None:
        site, station = self._site, self._station
        if not (sent := await site.attempt(lambda db: commands.queue_command(db, station, action))):
            return
        answer: dict[str, Any] | None = {"state": "waiting"}
        while answer and answer["state"] == "waiting":
            await asyncio.sleep(ANSWER_EVERY_S)
            answer = await site.attempt(lambda db: commands.command_state(db, sent))
        if self._head.is_deleted or not answer:
            return
        if answer["state"] == "done":
            ui.notify("The station has done it.", type="positive")
        else:
            refuse(answer["refusal"] or "the station did not answer.")
        await self._refresh()
