"""Stamps records and writes them on a thread of its own, so sorting never waits for the disk."""

import json
import secrets
import sqlite3
import threading
from collections import Counter, deque
from datetime import UTC, datetime
from statistics import fmean

import cv2

from cropline_edge.config.schema import StationSection
from cropline_edge.core.alarms import AlarmChange
from cropline_edge.core.item import Finished, Labels, Record
from cropline_edge.journal.lock import lock_station
from cropline_edge.journal.periods import Periods, off_period
from cropline_edge.journal.pictures import FOLDER_NAME, PictureStore
from cropline_edge.journal.store import AlarmRow, Journal
from cropline_models.pictures import Bgr

RECORD_FORMAT = 1
WRITE_EVERY_S = 0.25
# Past these the newest records, and the oldest alarms and pictures, are dropped.
MAX_WAITING_RECORDS = 30_000
MAX_WAITING_ALARMS = 1000
MAX_WAITING_PICTURES = 128
# A view of a passed item is doubtful when it scores this near the threshold, or above it.
DOUBT_MARGIN = 0.1


class Recorder:
    def __init__(self, station: StationSection, simulated: bool) -> None:
        self.counts: Counter[str] = Counter()
        self._station = station
        self._run_id = secrets.token_hex(8)
        self._stamp = {
            "station": station.name,
            "simulated": simulated,
            "shadow": station.shadow,
        }
        self.labels = Labels()
        """For records that bring none of their own."""
        self.periods = Periods(station.name, simulated)
        self._records: deque[str] = deque()
        self._alarms: deque[AlarmRow] = deque(maxlen=MAX_WAITING_ALARMS)
        self._pictures: deque[tuple[str, Bgr]] = deque(maxlen=MAX_WAITING_PICTURES)
        self._disk_problem: str | None = None
        self._closing = threading.Event()
        self._lock = lock_station(station.data_dir)
        try:
            self._journal = Journal(station.data_dir)
            self._last_period = self._journal.last_period()
        except BaseException:
            self._lock.close()
            raise
        self._thread = threading.Thread(target=self._write, name="recorder", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        if len(self._records) >= MAX_WAITING_RECORDS:
            return "the disk takes no records and the buffer is full, so records are being lost"
        return self._disk_problem

    def account_for_off_time(self, labels: Labels) -> None:
        self.periods.ended += off_period(self._last_period, labels)

    def add(self, finished: Finished) -> Record:
        item_id = f"{self._run_id}-{finished.record['number']}"
        record: Record = {"format": RECORD_FORMAT, "id": item_id, "time": _calendar_now()}
        record |= self._stamp | self.labels._asdict() | finished.record
        if "verdict" in record:  # A sprayer also records the ground.
            self._add_item(finished, record)
        if len(self._records) < MAX_WAITING_RECORDS:
            self._records.append(json.dumps(record, separators=(",", ":")))
        else:
            self.counts["records_lost"] += 1
        return record

    def _add_item(self, finished: Finished, record: Record) -> None:
        record["colour"] = _mean_colour(finished)
        for view, entry in zip(finished.views, finished.record["views"], strict=True):
            if view.picture is not None and self._worth_keeping(finished.record, entry):
                entry["picture"] = f"{FOLDER_NAME}/{record['id']}-{view.camera}-{view.number}.jpg"
                self._pictures.append((entry["picture"], view.picture))
        sold = record["sells"] and record.get("outlet") == record.get("planned_outlet")
        self.counts.update(
            ["items", record["verdict"]] + ["late"] * record["late"] + ["sold"] * sold
        )

    def add_alarm(self, change: AlarmChange) -> None:
        self._alarms.append((_calendar_now(), *change))

    def close(self, timeout_s: float = 20.0) -> None:
        self.periods.end()
        self._closing.set()
        self._thread.join(timeout_s)
        self.counts["records_lost"] += len(self._records)
        self._lock.close()

    def _worth_keeping(self, record: Record, view: Record) -> bool:
        if not self._station.pictures_mb:
            return False
        sound = record["verdict"] == "pass" and record["sells"]
        return bool(not sound or view["score"] >= record["threshold"] - DOUBT_MARGIN)

    def _write(self) -> None:
        store, last_round = None, False
        while not last_round:
            last_round = self._closing.wait(WRITE_EVERY_S)
            try:
                self._write_records()
                store = store or PictureStore(
                    self._station.data_dir, self._station.pictures_mb * 1e6
                )
                for _ in range(len(self._pictures)):
                    store.save(*self._pictures.popleft())
                full = "the disk is nearly full, so pictures are not saved"
                self._disk_problem = None if store.has_room() else full
            except (OSError, sqlite3.Error) as error:
                reason = getattr(error, "strerror", error)
                self._disk_problem = f"can't write to {self._station.data_dir}: {reason}"
        self._journal.close()

    def _write_records(self) -> None:
        records = self._records.copy()
        alarms, periods = self._alarms.copy(), self.periods.ended.copy()
        if records or alarms or periods:
            self._journal.append(records, alarms, periods)
        # Only now, so that a failed write is tried again.
        for waiting, written in (
            (self._records, records),
            (self._alarms, alarms),
            (self.periods.ended, periods),
        ):
            for _ in written:
                waiting.popleft()


def _mean_colour(finished: Finished) -> list[float] | None:
    """Blue, green and red over all the views. It drifts with lamps, lenses and varieties."""
    means = [cv2.mean(v.picture[::4, ::4]) for v in finished.views if v.picture is not None]
    return [round(fmean(mean[n] for mean in means), 1) for n in range(3)] if means else None


def _calendar_now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
