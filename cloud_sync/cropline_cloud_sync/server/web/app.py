"""Puts the API, the metrics and the pages behind one guard."""

import json
from pathlib import Path

import sqlalchemy as sa
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from nicegui import ui
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp

from cropline_cloud_sync.reporting.selection import NoRecords
from cropline_cloud_sync.server.coordinator import Coordinator
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.stations import NotFound
from cropline_cloud_sync.server.web.access import guarded
from cropline_cloud_sync.server.web.api import Id, learning_routes, station_routes
from cropline_cloud_sync.server.web.metrics import FleetCollector
from cropline_cloud_sync.server.web.pages.fleet import fleet_page
from cropline_cloud_sync.server.web.pages.frame import Site
from cropline_cloud_sync.server.web.pages.lots import LotsPage
from cropline_cloud_sync.server.web.pages.models import models_page
from cropline_cloud_sync.server.web.pages.review import ReviewPage
from cropline_cloud_sync.server.web.pages.station import StationPage
from cropline_cloud_sync.server.web.report_api import report_routes
from cropline_cloud_sync.server.worker import Worker
from cropline_models.errors import InputError

ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">
<circle cx="8" cy="9" r="6" fill="#f2c230"/><path d="M8 4c0-3 3-4 5-3 0 2-2 4-5 3" fill="#24784a"/>
</svg>"""


def make_app(home: Home, coordinator: Coordinator, ingest: Worker) -> ASGIApp:
    """Once a process: NiceGUI keeps its pages in globals."""
    # FastAPI's own documentation pages load from the internet.
    app = FastAPI(title="cropline", docs_url=None, redoc_url=None, openapi_url="/api/openapi.json")
    app.include_router(station_routes(home, coordinator))
    app.include_router(learning_routes(home))
    app.include_router(report_routes(home))
    collector = FleetCollector(home, [coordinator, ingest])
    site = Site(home, coordinator, ingest)

    @app.get("/metrics", include_in_schema=False)
    def metrics() -> Response:
        return Response(generate_latest(collector), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(InputError)
    def refuse(_request: Request, error: InputError) -> Response:
        missing = isinstance(error, NotFound | NoRecords)
        return JSONResponse({"detail": str(error)}, 404 if missing else 409)

    @app.exception_handler(RequestValidationError)
    def malformed(_request: Request, error: RequestValidationError) -> Response:
        # FastAPI's own answer repeats the input, which may be no valid JSON.
        problems = [{key: each[key] for key in ("loc", "msg")} for each in error.errors()]
        return Response(json.dumps({"detail": problems}), 422, media_type="application/json")

    @app.exception_handler(OSError)
    @app.exception_handler(sa.exc.OperationalError)
    def unavailable(_request: Request, _error: Exception) -> Response:
        return JSONResponse({"detail": "the database or storage does not answer."}, 503)

    @ui.page("/", title="Lines · cropline")
    def fleet() -> None:
        fleet_page(site)

    @ui.page("/stations/{station_id}", title="Station · cropline")
    def station(station_id: Id) -> None:
        StationPage(site, station_id)

    @ui.page("/reports", title="Reports · cropline")
    def lots(line: int | None = None) -> None:
        LotsPage(site, line)

    @ui.page("/review", title="Review · cropline")
    def review(crop: int | None = None, sample: int | None = None) -> None:
        ReviewPage(site, crop, sample)

    @ui.page("/models", title="Models · cropline")
    def models() -> None:
        models_page(site)

    ui.add_css(Path(__file__).with_name("style.css").read_text("utf-8"), shared=True)
    ui.run_with(
        app,
        favicon=ICON,
        language="en-US",
        tailwind=False,
        reconnect_timeout=10.0,
        binding_refresh_interval=None,
        show_welcome_message=False,
    )
    return guarded(app, home.token, https=bool(home.settings.https_cert_file))
