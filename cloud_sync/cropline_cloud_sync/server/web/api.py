"""The JSON API. It gives what the pages show, and does what their buttons do."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Path, Query, Response

from cropline_cloud_sync.protocol.messages import OperatorAction
from cropline_cloud_sync.server import commands, ground, reports, rollout
from cropline_cloud_sync.server.coordinator import Coordinator
from cropline_cloud_sync.server.crops import crop_named
from cropline_cloud_sync.server.database import Row
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.learning import labels
from cropline_cloud_sync.server.learning.requests import request_retraining
from cropline_cloud_sync.server.report_source import view_jpeg
from cropline_cloud_sync.server.reports import Json, Window
from cropline_cloud_sync.server.stations import NotFound, Station, read_stations, station_named
from cropline_cloud_sync.server.storage import model_key

MAX_ID = 2**31 - 1

Id = Annotated[int, Path(ge=0, le=MAX_ID)]
Limit = Annotated[int, Query(ge=1, le=1000)]


def station_routes(home: Home, coordinator: Coordinator) -> APIRouter:
    api, begin = APIRouter(prefix="/api"), home.engine.begin

    def find(name: str, simulated: bool | None = None) -> Station:
        with begin() as db:
            return station_named(db, name, simulated)

    named: Any = Depends(find)

    @api.get("/stations")
    def stations() -> list[Json]:
        with begin() as db:
            return reports.summaries(db, read_stations(db))

    @api.get("/stations/{name}")
    def station(station: Station = named) -> Json:
        with begin() as db:
            (summary,) = reports.summaries(db, [station])
        return summary | {"profile": station.profile, "health": station.health}

    @api.get("/stations/{name}/series")
    def series(station: Station = named, window: Window = "1h") -> Json:
        with begin() as db:
            return reports.series(db, station.id, window)

    @api.get("/stations/{name}/items")
    def items(station: Station = named, limit: Limit = 100) -> list[Json]:
        with begin() as db:
            return [item["record"] for item in reports.latest_items(db, station.id, limit)]

    @api.get("/stations/{name}/items/{item_id}")
    def item(item_id: str, station: Station = named) -> Json:
        with begin() as db:
            return dict(reports.item(db, station.id, item_id)["record"])

    @api.get("/stations/{name}/alarms")
    def alarms(station: Station = named, limit: Limit = 100) -> list[Json]:
        with begin() as db:
            return reports.alarm_history(db, station.id, limit)

    @api.get("/stations/{name}/map.geojson")
    def as_applied(station: Station = named) -> Response:
        with begin() as db:
            drawn = json.dumps(ground.latest_geojson(db, station.id))
        return download(drawn, "application/geo+json", "map.geojson")

    @api.get("/stations/{name}/preview")
    def preview(
        camera: Annotated[str, Query(pattern=r"^[\w.-]{1,64}$")], station: Station = named
    ) -> Response:
        if not (latest := coordinator.watch(station, camera)):
            raise NotFound("no picture has come yet. An enrolled station sends one within seconds.")
        return Response(latest.jpeg, 200, {"Cache-Control": "no-store"}, "image/jpeg")

    @api.post("/stations/{name}/commands", status_code=202)
    def command(action: Annotated[OperatorAction, Body()], station: Station = named) -> Json:
        with begin() as db:
            return commands.command_state(db, commands.queue_command(db, station, action))

    @api.get("/commands/{command_id}")
    def command_state(command_id: Id) -> Json:
        with begin() as db:
            return commands.command_state(db, command_id)

    return api


def learning_routes(home: Home) -> APIRouter:
    api, begin = APIRouter(prefix="/api"), home.engine.begin

    def find(crop: str | None = None, simulated: bool | None = None) -> Row:
        with begin() as db:
            return crop_named(db, crop, simulated)

    named: Any = Depends(find)

    @api.get("/crops")
    def crops() -> list[Json]:
        with begin() as db:
            return reports.crops(db)

    @api.get("/review")
    def review(crop: Any = named, limit: Limit = 100) -> list[Json]:
        with begin() as db:
            return labels.review_queue(db, crop.id, limit)

    @api.put("/samples/{sample_id}/label")
    def label(sample_id: Id, label: Annotated[str, Body(embed=True)]) -> Json:
        with begin() as db:
            return {"id": sample_id, "label": labels.set_label(db, sample_id, label)}

    @api.delete("/samples/{sample_id}/label")
    def unlabel(sample_id: Id) -> Json:
        with begin() as db:
            return {"id": sample_id, "label": labels.set_label(db, sample_id, None)}

    @api.get("/samples/{sample_id}/views/{position}")
    def view(sample_id: Id, position: Id, marked: bool = False) -> Response:
        with begin() as db:
            jpeg = view_jpeg(db, home.storage, sample_id, position, marked)
        return Response(jpeg, 200, {"Cache-Control": "private, max-age=600"}, "image/jpeg")

    @api.post("/retrain", status_code=202)
    def retrain(crop: Any = named) -> Json:
        with begin() as db:
            return reports.model_report(db, request_retraining(db, crop.id))

    @api.get("/models")
    def models() -> list[Json]:
        with begin() as db:
            return reports.models(db)

    @api.get("/models/{model_id}")
    def model(model_id: Id) -> Json:
        with begin() as db:
            return reports.model_report(db, model_id)

    @api.get("/models/{model_id}/file")
    def model_file(model_id: Id) -> Response:
        with begin() as db:
            sha256 = rollout.read_model(db, model_id).sha256
        if not sha256:
            raise NotFound(f"model {model_id} has no file.")
        onnx = home.storage.read(model_key(sha256))
        return download(onnx, "application/octet-stream", f"model-{model_id}.onnx")

    @api.post("/models/{model_id}/approve")
    def approve(model_id: Id) -> Json:
        with begin() as db:
            rollout.approve(db, model_id)
            return reports.model_report(db, model_id)

    @api.post("/models/{model_id}/roll-back")
    def roll_back(model_id: Id) -> Json:
        with begin() as db:
            rollout.roll_back(db, model_id)
            return reports.model_report(db, model_id)

    return api


def download(content: str | bytes, media_type: str, file_name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return Response(content, 200, headers, media_type)
