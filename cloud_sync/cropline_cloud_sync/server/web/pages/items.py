"""An item's grade, rule and measurements, for the panels that show them."""

import sqlalchemy as sa

from cropline_cloud_sync.reporting import wording
from cropline_cloud_sync.reporting.outcome import Outcome
from cropline_cloud_sync.server import reports
from cropline_cloud_sync.server.intake.records import read_record
from cropline_cloud_sync.server.reports import Json
from cropline_models.measure.names import FIGURES, Figure

SHOWN = {"verdict", "label", "score", "views", "lot", "shift", "outlet", "planned_outlet"}


def described(item: Json) -> Json:
    record = read_record(item["record"])
    assert record
    outcome = Outcome.of(vars(record))
    if outcome.fate == "uninspected":
        why = wording.why_uninspected(outcome.cause)
    else:
        obvious = outcome.rule == "verdict" and not outcome.cause
        why = "" if obvious else wording.why_graded(outcome.reason)
    return (
        record.model_dump(include=SHOWN)
        | outcome._asdict()
        | {"id": str(record.id), "time_s": item["time_s"], "why": why}
        | {"diameter_mm": record.measures.get("diameter_mm")}
        | {"measures": [_measure(name, value) for name, value in record.measures.items()]}
    )


def with_items(db: sa.Connection, samples: list[Json]) -> list[Json]:
    items = reports.items_of_samples(db, [sample["id"] for sample in samples])
    return [s | {"item": described(items[s["id"]]) if s["id"] in items else None} for s in samples]


def _measure(name: str, value: float) -> Json:
    """Under the name that recipes use."""
    return {"name": name, "value": value, "meaning": FIGURES.get(name, Figure("", "")).meaning}
