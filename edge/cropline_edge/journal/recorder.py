"""Stamps records and hands them to the threads that write, so sorting never waits for the disk."""

import json
import logging
import secrets
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime
from statistics import fmean

import cv2

from cropline_cloud_sync.reporting.outcome import Outcome
from cropline_edge.config.schema import StationSection
from cropline_edge.core.alarms import AlarmChange
from cropline_edge.core.item import Finished, Labels, Record
from cropline_edge.journal.lock import lock_station
from cropline_edge.journal.periods import Periods, off_period
from cropline_edge.journal.pictures import FOLDER_NAME, PictureStore
from cropline_edge.journal.writer import Writer

RECORD_FORMAT = 1
# Together less than the 15 s that systemd allows for a stop.
LAST_RECORDS_S, LAST_PICTURES_S = 8.0, 2.0
# A view of a passed item is doubtful when it scores this near the threshold, or above it.
DOUBT_MARGIN = 0.1

log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, station: StationSection, simulated: bool) -> None:
        self.counts: Counter[str] = Counter()
        self.labels = Labels()
        """For records that bring none of their own."""
        self._station = station
        self._run_id = secrets.token_hex(8)
        self._stamp = {"station": station.name, "simulated": simulated, "shadow": station.shadow}
        with ExitStack() as stack:
            stack.enter_context(lock_station(station.data_dir))
            self._pictures = PictureStore(station.data_dir, station.pictures_mb * 1e6, self.counts)
            stack.callback(self._pictures.close, LAST_PICTURES_S)
            self._writer = Writer(station.data_dir, self._pictures.any_left)
            stack.callback(self._writer.close, LAST_RECORDS_S)
            self._parts = stack.pop_all()
        self.periods = Periods(station.name, simulated, self._writer.periods, self.counts)

    @property
    def problem(self) -> str | None:
        return self._writer.problem or self._pictures.problem

    @property
    def unwritten(self) -> int:
        return len(self._writer.records)

    def account_for_off_time(self, labels: Labels) -> None:
        for period in off_period(self._writer.last_period, labels):
            self._writer.periods.offer(period)

    def add(self, finished: Finished) -> Record:
        item_id = f"{self._run_id}-{finished.record['number']}"
        record: Record = {"format": RECORD_FORMAT, "id": item_id, "time": _calendar_now()}
        record |= self._stamp | self.labels._asdict() | finished.record
        if "verdict" in record:  # A sprayer also records the ground.
            self._add_item(finished, record)
        self.counts["records_lost"] += not self._writer.records.offer(_as_json(record))
        return record

    def add_alarm(self, change: AlarmChange) -> None:
        self.counts["alarms_lost"] += not self._writer.alarms.offer((_calendar_now(), *change))

    def close(self) -> None:
        self.periods.end()
        self._parts.close()
        if unwritten := self.unwritten:
            log.warning("%d records are lost: %s", unwritten, self.problem)
            self.counts["records_lost"] += unwritten

    def _add_item(self, finished: Finished, record: Record) -> None:
        record["colour"] = _mean_colour(finished)
        for view, entry in zip(finished.views, finished.record["views"], strict=True):
            if view.picture is not None and self._worth_keeping(finished.record, entry):
                name = f"{FOLDER_NAME}/{record['id']}-{view.camera}-{view.number}.jpg"
                entry["picture"] = name
                self._pictures.offer(name, view.picture)
        sold = Outcome.of(record).packed
        self.counts.update(
            ["items", record["verdict"]] + ["late"] * record["late"] + ["sold"] * sold
        )

    def _worth_keeping(self, record: Record, view: Record) -> bool:
        if not self._station.pictures_mb:
            return False
        sound = record["verdict"] == "pass" and record["sells"]
        return bool(not sound or view["score"] >= record["threshold"] - DOUBT_MARGIN)


def _as_json(record: Record) -> str:
    try:
        return json.dumps(record, separators=(",", ":"), allow_nan=False)
    except ValueError:  # SQLite refuses NaN, and that record would hold up all behind it.
        return _as_json(json.loads(json.dumps(record), parse_constant=lambda _: None))


def _mean_colour(finished: Finished) -> list[float] | None:
    """Blue, green and red over all the views. It drifts with lamps, lenses and varieties."""
    means = [cv2.mean(v.picture[::4, ::4]) for v in finished.views if v.picture is not None]
    return [round(fmean(mean[n] for mean in means), 1) for n in range(3)] if means else None


def _calendar_now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
