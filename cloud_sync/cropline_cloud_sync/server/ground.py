"""A sprayer's records of the ground: storing them, and its latest run as figures and a map."""

import json
import math
from collections import defaultdict
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import Field

from cropline_cloud_sync.protocol.ground import AREAS, Strip, as_geojson, mappable, run_of, totals
from cropline_cloud_sync.protocol.messages import Body, Text
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.database import upsert

# A strip is 2 m, so the page draws the last kilometre and a download holds up to 200.
DRAWN_STRIPS, DOWNLOADED_STRIPS = 500, 100_000
METRES_A_DEGREE = 111_320
PAINT_ORDER = ("covered", "uninspected", "sprayed")

Amount = Annotated[float, Field(ge=0, le=1e9)]
Degrees = Annotated[float, Field(ge=-181, le=181)]


class Shape(Body):
    what: Literal["covered", "uninspected", "sprayed"]
    bank: Text | None
    corners: list[tuple[Degrees, Degrees]] = Field(min_length=3, max_length=16)


class GroundRecord(Body):
    id: Text
    time: Text | None = None
    simulated: bool = False
    covered_m2: Amount
    sprayed_m2: Amount
    uninspected_m2: Amount
    blanket_litres: Amount
    litres: dict[Text, Amount]
    georeferenced: bool
    shapes: list[Shape]


def store_strips(db: sa.Connection, strips: list[tuple[int, GroundRecord]]) -> None:
    rows = [
        {
            "station_id": station_id,
            "key": strip.id,
            "run": run_of({"id": strip.id}),
            "litres": sum(strip.litres.values()),
            "record": strip.model_dump_json(),
            **strip.model_dump(include={*AREAS, "blanket_litres"}),
        }
        for station_id, strip in strips
    ]
    db.execute(upsert(db, t.strips).on_conflict_do_nothing(), rows)


def latest_geojson(db: sa.Connection, station_id: int) -> dict[str, Any]:
    return as_geojson(_latest(db, station_id, DOWNLOADED_STRIPS))


def latest_map(db: sa.Connection, station_id: int) -> dict[str, Any] | None:
    """Return the run's totals, and SVG paths in metres with north at the top."""
    if not (strips := _latest(db, station_id, DRAWN_STRIPS)):
        return None
    keys = (*AREAS, "blanket_litres", "litres")
    summed = sa.select(*(sa.func.sum(t.strips.c[key]) for key in keys))
    sums = dict(zip(keys, db.execute(summed.where(*_of_latest_run(station_id))).one(), strict=True))
    mapped = mappable(strips)
    shapes = [shape for strip in mapped for shape in strip["shapes"]]
    west_deg, north_deg = shapes[0]["corners"][0] if shapes else (0, 0)
    east_m = METRES_A_DEGREE * math.cos(math.radians(north_deg))
    paths: defaultdict[str, list[str]] = defaultdict(list)
    xs_m, ys_m = [0.0], [0.0]
    for shape in shapes:
        points = [
            ((x - west_deg) * east_m, (north_deg - y) * METRES_A_DEGREE)
            for x, y in shape["corners"]
        ]
        paths[shape["what"]].append("M" + " ".join(f"{x:.2f},{y:.2f}" for x, y in points) + "Z")
        xs_m, ys_m = (
            [min(*old, *new), max(*old, *new)]
            for old, new in zip((xs_m, ys_m), zip(*points, strict=True), strict=True)
        )
    box_m = [xs_m[0] - 1, ys_m[0] - 1, xs_m[-1] - xs_m[0] + 2, ys_m[-1] - ys_m[0] + 2]
    return totals([sums | {"litres": {"": sums["litres"]}}]) | {
        "box_m": box_m,
        "layers": [{"what": what, "path": "".join(paths[what])} for what in PAINT_ORDER],
        "georeferenced": mapped[0]["georeferenced"],
        "partial": len(strips) == DRAWN_STRIPS,
    }


def _of_latest_run(station_id: int) -> tuple[sa.ColumnElement[bool], ...]:
    last = t.strips.alias()
    run = sa.select(last.c.run).where(last.c.station_id == station_id).order_by(last.c.id.desc())
    return t.strips.c.station_id == station_id, t.strips.c.run == run.limit(1).scalar_subquery()


def _latest(db: sa.Connection, station_id: int, most: int) -> list[Strip]:
    query = sa.select(t.strips.c.record).where(*_of_latest_run(station_id))
    return [
        json.loads(text) for text in db.scalars(query.order_by(t.strips.c.id.desc()).limit(most))
    ][::-1]
