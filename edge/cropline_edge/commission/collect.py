"""Runs the line without a model, and saves each item's views in the layout that `train` reads."""

import logging
import re
import secrets
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import cv2

from cropline_edge.commission.config_file import Key
from cropline_edge.config.schema import Config
from cropline_edge.core.item import Finished, Rule, View
from cropline_edge.station.image_watch import BLUR_SAMPLES
from cropline_edge.station.line import Line
from cropline_edge.station.run import run_on_devices
from cropline_models.errors import InputError
from cropline_models.fusion import Prediction
from cropline_models.image_quality import blur_px, typical_blur_px

MAX_WAITING_ITEMS = 200
MAX_BLURS = 10_000
JPEG_QUALITY = 97

log = logging.getLogger(__name__)


class Collector:
    def __init__(self, folder: Path, wanted: int | None) -> None:
        self.saved = self.skipped = 0
        self.blurs_px: defaultdict[str, list[float]] = defaultdict(list)
        self._folder, self._wanted = folder, wanted
        self._run_id = secrets.token_hex(4)
        self._writer = ThreadPoolExecutor(1)
        self._writing: list[Future[None]] = []

    @property
    def wants_more(self) -> bool:
        return self.saved != self._wanted

    def step(self, finished: list[Finished], line: Line, now_ns: int) -> None:
        while self._writing and self._writing[0].done():
            self._writing.pop(0).result()  # A full disk ends the run.
        for record, views, _ in (each for each in finished if each.views):
            # Half an item would be labelled by sides that the model never gets to see.
            if record["verdict"] != "pass" or len(self._writing) >= MAX_WAITING_ITEMS:
                self.skipped += 1
                log.info("skipped an item: %s", record["reason"] or "the disk is too slow")
            elif self.wants_more:
                self.saved += 1
                name = f"{self._run_id}-{self.saved:05d}"
                self._writing.append(self._writer.submit(self._save, name, views))
        for change in line.alarms.take_changes(now_ns):
            if change.message:
                log.warning("ALARM: %s", change.message)

    def close(self) -> None:
        self._writer.shutdown()
        for each in self._writing:
            each.result()

    def _save(self, name: str, views: list[View]) -> None:
        draft = self._folder / f".{name}"  # Hidden from `train` until it is whole.
        draft.mkdir()
        for view in views:
            jpeg = cv2.imencode(".jpg", view.picture, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
            (draft / f"{view.camera}-{view.number}.jpg").write_bytes(jpeg.tobytes())
            if len(blurs_px := self.blurs_px[view.camera]) < MAX_BLURS:
                blurs_px.append(blur_px(view.picture))
        draft.rename(self._folder / name)


def collect(config: Config, data: Path, label: str, items: int | None, enable: bool) -> Collector:
    """The config must be in shadow mode."""
    if not re.fullmatch(r"\w[^/\0]{0,63}", label):
        raise InputError(f"{label!r} can't be a folder's name. Start with a letter, and use no /.")
    if not config.uses_model:
        raise InputError(
            "green-on-brown takes no pictures. Set targets.mode to the one you will train."
        )
    (data / label).mkdir(parents=True, exist_ok=True)
    accept_all = Rule(1.0, 1, "", lambda _: Prediction(label, 0.0, label))
    with closing(Collector(data / label, items)) as collector:
        rules = dict.fromkeys(config.lanes, accept_all)
        run_on_devices(config, rules, collector, enable, lambda: collector.wants_more)
    return collector


def usual_blur(config: Config, collector: Collector) -> dict[Key, object]:
    """The sharpness that the model will learn from is what the blur alarm should compare with."""
    return {
        ("camera", n, "blur_px"): round(typical_blur_px(blurs_px), 2)
        for n, camera in enumerate(config.camera)
        if camera.blur_px is None
        and config.rig != "sprayer"
        and len(blurs_px := collector.blurs_px[camera.name]) >= BLUR_SAMPLES
    }
