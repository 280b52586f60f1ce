"""A report's words and numbers, as a person reads them."""

from datetime import datetime, tzinfo

from cropline_cloud_sync.reporting.outcome import Reason
from cropline_cloud_sync.reporting.selection import Json
from cropline_cloud_sync.reporting.sums import State

DASH = "\N{EN DASH}"
UNINSPECTED = {
    "double": "Several touched",
    "foreign": "Unlike the training pictures",
    "unmeasured": "Could not be measured",
    "unseen": "Belt that no camera watched",
    "no-frame": "A camera gave no frame",
    "not-found": "Not found in a picture",
    "cut-off": "Cut off by the picture's edge",
    "late": "Not classified in time",
    "error": "The model failed",
}
DOWN = {
    "belt-stopped": "Belt stopped",
    "paused": "Paused",
    "not-enabled": "Waiting for an enable",
    "fault": "Fault",
    "off": "Station off",
}


def why_graded(reason: Reason) -> str:
    if reason.rule == "verdict":
        return reason.cause or "The model's verdict"
    rule = "No rule matched" if reason.rule == "no-rule" else str(reason.rule)
    if (figure := rule.removeprefix("missing:")) != rule:
        return f"{reason.cause}, with no sure {figure} to grade it by"
    return f"{rule} ({reason.cause})" if reason.cause else rule


def why_uninspected(reason: str | None) -> str:
    return UNINSPECTED.get(reason or "", reason or "No reason given")


def why_down(state: State) -> str:
    name = DOWN.get(state.state, state.state)
    return f"{name}: {state.cause}" if state.cause else name


def notes(report: Json) -> list[str]:
    """What a reader must know before trusting the figures."""
    lost = sum(grade["astray"] for grade in report["grades"] if grade["fate"] == "sells")
    counted = {
        "should have been taken out, and may be in the pack": report["astray"] - lost,
        "of a selling grade missed the outlet, and did not count as packed": lost,
        "went into the pack uninspected, as the recipe allows": report["packed_uninspected"],
        "ran in shadow mode, which grades but does not sort": report["shadow"],
        "got no record while the disk failed, so no figure counts them": report["records_lost"],
    }
    return ["These records are simulated."] * report["simulated"] + [
        f"{count:,} item{'s' * (count > 1)} {what}." for what, count in counted.items() if count
    ]


def title(report: Json) -> str:
    named = ", ".join(f"{key} {report[key]}" for key in ("lot", "shift") if report[key])
    return named[:1].upper() + named[1:] if named else "All lots"


def span(found: Json, zone: tzinfo | None, *, with_zone: bool = True) -> str:
    """Of a report, or an entry in a list."""
    start, end = (
        found[key] and datetime.fromisoformat(found[key]).astimezone(zone) for key in ("from", "to")
    )
    if not (start and end):
        return DASH
    day = "" if start.date() == end.date() else f"{end:%Y-%m-%d} "
    return f"{start:%Y-%m-%d %H:%M} to {day}{end:%H:%M}" + f" {end:%Z}" * with_zone


def facts(report: Json, zone: tzinfo | None) -> dict[str, str]:
    recipes = [
        each["recipe"] + f" ({each['version']})" * bool(each["version"])
        for each in report["recipes"]
    ]
    stations = report["stations"]
    return {
        "Time": span(report, zone),
        "Line": ", ".join(stations) if len(stations) <= 12 else f"{len(stations)} lines",
        "Recipe": ", ".join(recipes),
    }


def by_rule(report: Json) -> list[Json]:
    """The rules behind the grades that sell. Where the verdict decides all, they tell nothing."""
    ruled = any(row["rule"] != "verdict" for row in report["rules"])
    order = [grade["grade"] for grade in report["grades"]]
    return sorted(report["rules"], key=lambda row: order.index(row["grade"])) if ruled else []


def size_columns(report: Json) -> list[Json]:
    return report["sizes"] if any(each["size"] for each in report["sizes"]) else []


def items_by_size(grade: Json) -> dict[str | None, int]:
    return {each["size"]: each["items"] for each in grade["sizes"]}


def number(value: float | None, digits: int = 0) -> str:
    return DASH if value is None else f"{value:,.{digits}f}"


def percent(share: float | None) -> str:
    if share is not None and 0 < share < 0.0005:
        return "<0.1%"
    return DASH if share is None else f"{share:.1%}"


def duration(seconds: float) -> str:
    minutes, rest_s = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60:,} h {minutes % 60:02} min"
    return f"{minutes} min {rest_s:02} s" if minutes else f"{seconds:.{seconds < 1:d}f} s"
