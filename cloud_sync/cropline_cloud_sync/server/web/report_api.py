"""Reports, and the lists of lots and shifts, over HTTP."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from cropline_cloud_sync.protocol.messages import Text
from cropline_cloud_sync.reporting.listing import both_lists, listing
from cropline_cloud_sync.reporting.page import report_page
from cropline_cloud_sync.reporting.report import make_report, require_records
from cropline_cloud_sync.reporting.selection import Json, Selection, between
from cropline_cloud_sync.reporting.sheet import list_csv, report_csv
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.report_source import ServerSource
from cropline_cloud_sync.server.web.api import download


class Asked(BaseModel):
    # A mistyped key would give the report on everything.
    model_config = ConfigDict(extra="forbid")

    lot: Text | None = None
    shift: Text | None = None
    station: Text | None = None
    simulated: bool | None = None
    start: Text | None = Field(None, alias="from")
    end: Text | None = Field(None, alias="to")
    zone: ZoneInfo | None = None

    def selection(self) -> Selection:
        span = between(self.start, self.end, self.zone)
        return Selection(self.lot, self.shift, self.station, self.simulated, *span)


class AskedList(Asked):
    limit: int = Field(100, ge=1, le=100_000)


ReportQuery = Annotated[Asked, Query()]
ListQuery = Annotated[AskedList, Query()]


def report_routes(home: Home) -> APIRouter:
    api = APIRouter()

    @contextmanager
    def opened() -> Iterator[ServerSource]:
        with home.engine.connect() as db:
            yield ServerSource(db, home.storage)

    def made(source: ServerSource, asked: Asked, pictures: bool = True) -> Json:
        require_records(source, selection := asked.selection())
        return make_report(source, selection, pictures=pictures)

    @api.get("/api/lots")
    def lots(asked: ListQuery) -> list[Json]:
        with opened() as source:
            return listing(source, "lot", asked.selection(), asked.limit)

    @api.get("/api/shifts")
    def shifts(asked: ListQuery) -> list[Json]:
        with opened() as source:
            return listing(source, "shift", asked.selection(), asked.limit)

    @api.get("/api/lots.csv")
    def lots_and_shifts_csv(asked: ReportQuery) -> Response:
        with opened() as source:
            lists = both_lists(source, asked.selection())
        return download(list_csv(lists, asked.zone), "text/csv", "lots.csv")

    @api.get("/api/report")
    def report(asked: ReportQuery) -> Json:
        with opened() as source:
            return made(source, asked)

    @api.get("/api/report.csv")
    def csv(asked: ReportQuery) -> Response:
        with opened() as source:
            text = report_csv(made(source, asked, pictures=False), asked.zone)
        name = re.sub(r"[^A-Za-z0-9]+", "-", f"report {asked.lot or asked.shift or ''}")
        return download(text, "text/csv", f"{name[:60].strip('-')}.csv")

    @api.get("/report", response_class=HTMLResponse)
    def page(asked: ReportQuery, request: Request) -> str:
        query = urlencode(request.query_params.multi_items())
        links = {"All reports": "/reports", "CSV": f"/api/report.csv?{query}"}
        with opened() as source:
            return report_page(made(source, asked), source, asked.zone, links)

    return api
