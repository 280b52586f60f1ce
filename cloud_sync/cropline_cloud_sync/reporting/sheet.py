"""Reports and lists as CSV."""

from collections.abc import Iterator
from datetime import datetime, tzinfo

from cropline_cloud_sync.reporting.selection import Json
from cropline_cloud_sync.reporting.sums import COUNTED
from cropline_models.spreadsheet import to_csv

REPORT_COLUMNS = (
    "section", "grade", "size", "rule", "reason", "items", "seconds", "share", "volume_share",
    "mean_diameter_mm", "lot", "shift", "stations", "from", "to", "simulated",
)  # fmt: skip
LIST_COLUMNS = ("kind", "name", "station", "from", "to", *COUNTED, "pack_out", "simulated")


def report_csv(report: Json, zone: tzinfo | None) -> str:
    """One table, whose rows each name their lot, so that files can be stacked and pivoted."""
    scope = {key: report[key] for key in ("lot", "shift", "simulated")} | _times(report, zone)
    scope["stations"] = " ".join(report["stations"])
    return _table(REPORT_COLUMNS, [row | scope for row in _rows(report)])


def list_csv(lists: dict[str, list[Json]], zone: tzinfo | None) -> str:
    """`lists` has `lots` and `shifts`."""
    rows = [
        entry | _times(entry, zone) | {"kind": kinds.removesuffix("s")}
        for kinds, entries in lists.items()
        for entry in entries
    ]
    return _table(LIST_COLUMNS, rows)


def _rows(report: Json) -> Iterator[Json]:
    for name in (*COUNTED, "astray", "late", "shadow"):
        share = round(report[name] / report["items"], 6) if report["items"] else None
        yield {"section": "total", "reason": name, "items": report[name], "share": share}
    yield {"section": "total", "reason": "records_lost", "items": report["records_lost"]}
    for grade in report["grades"]:
        for size in grade["sizes"]:
            yield size | {"section": "pack-out", "grade": grade["grade"]}
    for section, key in ("rule", "rules"), ("reject", "rejects"):
        yield from (row | {"section": section, "reason": row["defect"]} for row in report[key])
    yield from (row | {"section": "uninspected"} for row in report["uninspected_reasons"])
    yield {"section": "running", "seconds": report["running_s"], "share": report["availability"]}
    yield from (row | {"section": "downtime", "reason": row["text"]} for row in report["downtime"])


def _times(found: Json, zone: tzinfo | None) -> Json:
    """With an offset after it, a spreadsheet would not see a time."""
    return {
        key: found[key] and f"{datetime.fromisoformat(found[key]).astimezone(zone):%Y-%m-%d %H:%M}"
        for key in ("from", "to")
    }


def _table(columns: tuple[str, ...], rows: list[Json]) -> str:
    return to_csv([columns, *([row.get(key) for key in columns] for row in rows)])
