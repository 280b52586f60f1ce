"""Classifies and measures views beside the station's loop, so that they delay nothing else."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol

from cropline_edge.core.item import Item, View
from cropline_edge.station.measuring_process import MeasuringProcess, measure_or_log
from cropline_models.fusion import Prediction

# Beyond this the oldest views go unclassified, and their items count as late.
MAX_WAITING_VIEWS = 256

log = logging.getLogger(__name__)


class Job(NamedTuple):
    item: Item
    view: View


class Result(NamedTuple):
    job: Job
    prediction: Prediction | None
    at_ns: int
    measured: object = None


class Classifier(Protocol):
    def submit(self, job: Job) -> None: ...

    def take(self, now_ns: int) -> list[Result]: ...


def wanted(job: Job) -> bool:
    """After a stall, views of items that have left must not hold up those still coming."""
    return not job.item.finished


def predict(job: Job) -> Prediction | None:
    try:
        return job.item.rule.classify(job.view.picture)
    except Exception as error:  # Whatever it is, it costs this view and not the line.
        log.error("classifying a view failed: %s", error)
        return None


def measure(job: Job) -> object:
    measurer, view = job.item.rule.measurer, job.view
    return measure_or_log(measurer, view.picture, view.pose) if measurer and view.pose else None


class ThreadedClassifier:
    def __init__(self, hinder: Callable[[], None] = lambda: None, measures: bool = False) -> None:
        """`hinder` runs before each view, for the simulator's faults."""
        self._hinder = hinder
        self._jobs: deque[Job] = deque(maxlen=MAX_WAITING_VIEWS)
        self._results: deque[Result] = deque()
        self._changed = threading.Condition()
        self._closed = False
        # One core is left to the cameras and the motion process.
        workers = min(max((os.cpu_count() or 1) - 1, 1), 4)
        self._helpers = [MeasuringProcess() if measures else None for _ in range(workers)]
        self._threads = [
            threading.Thread(target=self._work, args=[helper], daemon=True)
            for helper in self._helpers
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, job: Job) -> None:
        with self._changed:
            self._jobs.append(job)
            self._changed.notify()

    def take(self, now_ns: int) -> list[Result]:
        return [self._results.popleft() for _ in range(len(self._results))]

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(1.0)
        for helper in filter(None, self._helpers):
            helper.close()

    def _work(self, helper: MeasuringProcess | None) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._closed)
                if self._closed:
                    return
                job = self._jobs.popleft()
            if wanted(job):
                self._hinder()
                started = helper and helper.start(job.item.rule.measurer, job.view.pose)
                prediction = predict(job)
                measured = helper.finish() if helper and started else measure(job)
                self._results.append(Result(job, prediction, time.monotonic_ns(), measured))
