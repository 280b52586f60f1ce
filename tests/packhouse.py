"""Seeded records and periods of a graded line, made without running one."""

import json
from datetime import UTC, datetime
from random import Random

from cropline_cloud_sync.server.intake.records import RecordStore, read_batch

START_S = int(datetime(2025, 3, 14, 6, tzinfo=UTC).timestamp())
SIZES = {"150": 60, "125": 66, "100": 72, "88": 78, "72": 84}
# How common, then the verdict, the label or reason, the grade, its rank and the rule.
KINDS = [
    (30, "pass", "good", "Extra", 0, "large and clean"),
    (38, "pass", "good", "Class I", 1, "sound"),
    (9, "pass", "good", "Class II", 2, "marked"),
    (4, "pass", "good", "Class II", 2, "misshapen"),
    (5, "pass", "good", "Juice", 3, "too small"),
    (7, "reject", "scab", "reject", None, "verdict"),
    (3, "reject", "rot", "reject", None, "verdict"),
    (2, "uninspected", "double", "uninspected", None, "verdict"),
    (1, "uninspected", "foreign", "uninspected", None, "verdict"),
]
STATES = [
    (88, "running", None),
    (6, "belt-stopped", None),
    (3, "paused", None),
    (3, "fault", "camera top gives no frame"),
]


def stamp(name, time_s, **labels):
    time = datetime.fromtimestamp(time_s, UTC).isoformat(timespec="milliseconds")
    usual = {"station": "line-1", "simulated": False, "lot": None, "shift": None}
    return {"format": 1, "id": name, "time": time} | usual | labels


def graded(count, start_s=START_S, every_s=1.0, **labels):
    random = Random(f"{start_s} {labels}")
    prefix = f"{random.getrandbits(64):016x}"
    for n in range(count):
        _, verdict, cause, grade, rank, rule = random.choices(KINDS, [k[0] for k in KINDS])[0]
        seen, sells = verdict != "uninspected", rank in (0, 1, 2)
        size = "150" if grade == "Juice" else random.choices(list(SIZES), [1, 3, 5, 3, 1])[0]
        diameter_mm = round(SIZES[size] + random.uniform(-3, 3), 2)
        measures = {"diameter_mm": diameter_mm, "volume_ml": round(diameter_mm**3 / 1910, 2)}
        outlet = "end" if sells else "bin"
        yield stamp(f"{prefix}-{n}", start_s + n * every_s, **labels) | {
            "recipe": "apples",
            "recipe_version": "3+9f2c41aa",
            "model": "0" * 64,
            "verdict": verdict,
            "label": cause if seen else None,
            "reason": None if seen else cause,
            "grade": grade,
            "rank": rank,
            "sells": sells,
            "size": size if seen else None,
            "rule": rule,
            "measures": measures if seen else {},
            "planned_outlet": outlet,
            "outlet": outlet if random.random() > 0.002 else None,
            "late": False,
            "views": [{"camera": "top", "view": 1, "score": 0.9 * (verdict == "reject")}],
        }


def periods(seconds, start_s=START_S, **labels):
    random = Random(f"{start_s} {labels}")
    for at_s in range(start_s, start_s + seconds, 30):
        _, state, cause = random.choices(STATES, [each[0] for each in STATES])[0]
        yield period(at_s, 30, state, cause=cause, **labels)


def period(start_s, seconds, state, **more):
    return stamp(f"period-{start_s}", start_s, **more) | {"seconds": seconds, "state": state}


def to_journal(journal, items=(), times=()):
    journal.append(map(json.dumps, items), (), map(json.dumps, times))
    while journal.sum_up():
        pass


def to_server(engine, items=(), times=(), station="line-1"):
    for table, rows in ("items", items), ("periods", times):
        payload = json.dumps({table: list(rows)}).encode()
        RecordStore(engine).store(read_batch(station, payload, 2**33, table).arrivals)
