"""Classifies and measures views beside the station's loop, so that they delay nothing else."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol

from cropline_edge.core.item import Item, View
from cropline_models.fusion import Prediction

# Beyond this the oldest views go unclassified, and their items count as late.
MAX_WAITING_VIEWS = 256

log = logging.getLogger(__name__)


class Job(NamedTuple):
    item: Item
    view: View
    on_classified: Callable[[], None]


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
    try:
        return measurer.view(view.picture, view.pose) if measurer and view.pose else None
    except Exception as error:  # Likewise.
        log.error("measuring a view failed: %s", error)
        return None


class ThreadedClassifier:
    def __init__(self, hinder: Callable[[], None] = lambda: None) -> None:
        """`hinder` runs before each view, for the simulator's faults."""
        self._hinder = hinder
        self._jobs: deque[Job] = deque(maxlen=MAX_WAITING_VIEWS)
        self._results: deque[Result] = deque()
        self._changed = threading.Condition()
        self._closed = False
        # One core is left to the cameras and the motion process.
        workers = min(max((os.cpu_count() or 1) - 1, 1), 4)
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(workers)]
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

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._closed)
                if self._closed:
                    return
                job = self._jobs.popleft()
            if wanted(job):
                self._hinder()
                prediction, measured = predict(job), measure(job)
                self._results.append(Result(job, prediction, time.monotonic_ns(), measured))
