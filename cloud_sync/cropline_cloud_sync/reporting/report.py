"""From the running sums to a report. The terminal, the page and the CSV only lay it out."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime

from cropline_cloud_sync.reporting import wording
from cropline_cloud_sync.reporting.listing import Kind, as_utc, listing, one_world, share
from cropline_cloud_sync.reporting.outcome import Fate, Outcome
from cropline_cloud_sync.reporting.pack_out import Items, grades_and_sizes, merged_by
from cropline_cloud_sync.reporting.selection import Json, NoRecords, Selection, Source
from cropline_cloud_sync.reporting.sums import (
    HOUR_S,
    MINUTE_S,
    RECORDS_LOST,
    TALLIED,
    State,
    Tally,
    decode,
    floor_to,
)

FORMAT = 1
PICTURES_A_REASON, REASONS_WITH_PICTURES = 4, 20


def make_report(source: Source, selection: Selection, *, pictures: bool = True) -> Json:
    """A shift with no lot or span is the latest of that name. No records give an empty report."""
    selection = one_world(source, selection)
    if selection.shift and (selection.lot, selection.from_s, selection.to_s) == (None,) * 3:
        for latest in listing(source, "shift", selection, 1):
            from_s, to_s = (datetime.fromisoformat(latest[k]).timestamp() for k in ("from", "to"))
            selection = selection._replace(from_s=int(from_s), to_s=int(to_s))
    stations, selection = _extent(source, selection)
    items, states = _tallies(source, selection, stations)
    lost = states.pop(RECORDS_LOST, Tally())

    def count(wanted: Callable[[Outcome], bool]) -> int:
        return int(sum(tally.amount for outcome, tally in items.items() if wanted(outcome)))

    total, packed = count(lambda _: True), count(lambda o: o.packed)
    illustrate = source if pictures else None
    recipes = merged_by(items, lambda o: (o.recipe, o.recipe_version))
    report = {
        "format": FORMAT,
        "lot": selection.lot,
        "shift": selection.shift,
        "stations": stations,
        "simulated": selection.simulated,
        "from": as_utc(selection.from_s),
        "to": as_utc(selection.to_s),
        "recipes": [
            {"recipe": name, "version": version, "items": int(tally.amount)}
            for (name, version), tally in recipes.items()
            if name
        ],
        "items": total,
        "packed": packed,
        "rejected": count(lambda o: o.fate == "rejected"),
        "uninspected": count(lambda o: o.fate == "uninspected"),
        "pack_out": share(packed, total),
        "packed_uninspected": count(lambda o: o.packed and o.fate == "uninspected"),
        "astray": count(lambda o: o.astray),
        "late": count(lambda o: o.late),
        "shadow": count(lambda o: o.shadow),
        "records_lost": int(lost.amount),
        **grades_and_sizes(items, total),
        "rules": _reasons(items, "sells", total, None, selection),
        "rejects": _reasons(items, "rejected", total, illustrate, selection),
        "uninspected_reasons": _reasons(items, "uninspected", total, illustrate, selection),
        **_time(states, total),
    }
    return report | {"notes": wording.notes(report)}


def require_records(source: Source, selection: Selection) -> None:
    """A mistyped name must not pass for a lot with no fruit. A quiet span of time is a result."""
    named = {k: v for k in ("lot", "shift", "station") if (v := getattr(selection, k)) is not None}
    always = selection._replace(from_s=None, to_s=None)
    if not named or _extent(source, always)[0]:
        return
    world = {None: "", False: "real ", True: "simulated "}[selection.simulated]
    what = " and ".join(f"{key} {name!r}" for key, name in named.items())
    kind: Kind = "shift" if "shift" in named and "lot" not in named else "lot"
    recent = listing(source, kind, Selection(simulated=selection.simulated), 5)
    names = ", ".join(dict.fromkeys(repr(each["name"]) for each in recent))
    hint = f" The latest {kind}s are {names}." if names and kind in named else ""
    remedy = "Check the spelling, or wait for its first items."
    raise NoRecords(f"there are no {world}records of {what}. {remedy}{hint}")


def _extent(source: Source, selection: Selection) -> tuple[list[str], Selection]:
    """The stations that took part, and the selection with its open ends closed."""
    rows = list(
        source.query(
            "SELECT station, min(first_s), max(last_s) FROM stints "
            f"WHERE {selection.names()} AND last_s >= :from_s AND first_s < :to_s "
            "GROUP BY station",
            selection.values(),
        )
    )
    if not rows:
        return [], selection
    stations, firsts_s, lasts_s = zip(*rows, strict=True)
    worked = selection.during(min(firsts_s), max(lasts_s))
    if selection.lot is None and selection.shift is None:  # A station that was off counts too.
        from_s, to_s = selection.from_s or worked.from_s, selection.to_s or worked.to_s
        worked = selection._replace(from_s=from_s, to_s=to_s)
    return sorted(stations), worked


def _tallies(
    source: Source, selection: Selection, stations: list[str]
) -> tuple[Items, dict[State, Tally]]:
    from_s, to_s = (selection.values()[key] for key in ("from_s", "to_s"))
    hours_from_s = min(-floor_to(-from_s, HOUR_S), to_s)
    hours_to_s = max(floor_to(to_s, HOUR_S), hours_from_s)
    pieces = [
        (MINUTE_S, from_s, hours_from_s),
        (HOUR_S, hours_from_s, hours_to_s),
        (MINUTE_S, hours_to_s, to_s),
    ]
    by_text: defaultdict[str, Tally] = defaultdict(Tally)
    for station in stations:
        one = selection._replace(station=station)
        sql = (
            f"SELECT what, {', '.join(f'sum({name})' for name in TALLIED)} FROM tallies "
            f"WHERE {one.names()} AND span_s = :span_s AND start_s >= :from_s AND start_s < :to_s "
            "GROUP BY what"
        )
        for span_s, start_s, end_s in pieces:
            piece = {"span_s": span_s, "from_s": start_s, "to_s": end_s}
            for text, *amounts in source.query(sql, one.values() | piece):
                by_text[text].add(*amounts)
    found = [(decode(text), tally) for text, tally in sorted(by_text.items())]
    return (
        {what: tally for what, tally in found if isinstance(what, Outcome)},
        {what: tally for what, tally in found if isinstance(what, State)},
    )


def _reasons(
    items: Items, fate: Fate, total: int, source: Source | None, selection: Selection
) -> list[Json]:
    own = {outcome: tally for outcome, tally in items.items() if outcome.fate == fate}
    rows = []
    for place, (reason, tally) in enumerate(merged_by(own, lambda o: o.reason).items()):
        row: Json = {"grade": reason.grade}
        if fate == "uninspected":
            row |= {"reason": reason.cause, "text": wording.why_uninspected(reason.cause)}
        else:
            row |= {"rule": reason.rule, "defect": reason.cause, "text": wording.why_graded(reason)}
        row |= {"items": int(tally.amount), "share": share(tally.amount, total)}
        if source:
            shown = place < REASONS_WITH_PICTURES
            row["pictures"] = source.pictures(selection, reason, PICTURES_A_REASON) if shown else []
        rows.append(row)
    return rows


def _time(states: dict[State, Tally], total: int) -> Json:
    def seconds(tallies: Iterable[Tally]) -> float:
        return sum(tally.amount for tally in tallies)

    down = {state: tally for state, tally in states.items() if state.state != "running"}
    whole_s = seconds(states.values())
    running_s = seconds(tally for state, tally in states.items() if state not in down)
    return {
        "running_s": round(running_s, 1),
        "down_s": round(seconds(down.values()), 1),
        "availability": share(running_s, whole_s),
        "items_per_hour": round(total * HOUR_S / running_s) if running_s >= 1 else None,
        "downtime": [
            state._asdict()
            | {"text": wording.why_down(state), "seconds": round(tally.amount, 1)}
            | {"share": share(tally.amount, whole_s)}
            for state, tally in sorted(down.items(), key=lambda pair: -pair[1].amount)
        ],
    }
