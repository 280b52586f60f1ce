"""A new model's way onto the line: download, hash, self-test, speed, shadow, and then the swap."""

import math
import time
from statistics import median
from typing import Literal

from cropline_cloud_sync.protocol.messages import Chunk, Fetch, Install, Trial
from cropline_edge.core.item import Finished, Rule
from cropline_edge.fleet.grading import Grading, NotSaved
from cropline_hardware.units import MS
from cropline_models.errors import InputError
from cropline_models.fusion import fuse
from cropline_models.info import self_test_picture
from cropline_models.model import Model

FETCH_AGAIN_S = 3.0
MAX_DOWNLOADS = 2  # A power cut can leave rubbish at the end of the first.
TIMED_VIEWS = 15
SLOWER_ALLOWED = 1.25
# Beyond this far from both the running model's reject rate and the server's forecast, it fails.
REJECT_RATE_SLACK = 0.25


class ModelTrial:
    def __init__(self, order: Install, grading: Grading, view_ms: float) -> None:
        self.order = order
        self.base_sha256 = grading.now.base.sha256
        self._grading, self._view_ms = grading, view_ms
        self._state: Literal["downloading", "shadow", "running", "failed"] = "downloading"
        self._detail = ""
        self._fetch_at_s = 0.0
        self._downloads = 1
        self._rules: dict[int, Rule] = {}
        self._rejected: list[tuple[bool, bool]] = []  # By the running model, and by the new one.

    @property
    def report(self) -> Trial:
        order = self.order
        return Trial(
            sha256=order.sha256, attempt=order.attempt, state=self._state, detail=self._detail
        )

    def step(self, now_s: float) -> Fetch | None:
        """Return the chunk to ask for, if it is time to."""
        if self._state != "downloading" or now_s < self._fetch_at_s:
            return None
        store, sha256 = self._grading.store, self.order.sha256
        received_bytes = store.received_bytes(sha256)
        if received_bytes < self.order.size_bytes:
            self._detail = f"{received_bytes / self.order.size_bytes:.0%}"
            self._fetch_at_s = now_s + FETCH_AGAIN_S
            return Fetch(sha256=sha256, offset=received_bytes)
        self._fetch_at_s = now_s + FETCH_AGAIN_S  # In case the disk fails it.
        if store.complete(sha256):
            self._check()
        elif self._downloads >= MAX_DOWNLOADS:
            self._fail("the file is not the one that the server signed")
        else:
            self._downloads, self._fetch_at_s = self._downloads + 1, 0.0
        return None

    def on_chunk(self, chunk: Chunk) -> None:
        store, sha256 = self._grading.store, self.order.sha256
        wanted = sha256, store.received_bytes(sha256)
        if self._state == "downloading" and (chunk.sha256, chunk.offset) == wanted and chunk.data:
            store.append(sha256, chunk.data)
            self._fetch_at_s = 0.0

    def shadow(self, item: Finished) -> None:
        """Judge an item that the running model has judged. Nothing is fired."""
        # Where every item is foreign to the running model, the new one is the cure.
        unseen = item.record["verdict"] == "uninspected" and item.record["reason"] != "foreign"
        if self._state != "shadow" or unseen:
            return
        rule = self._rules[item.record["lane"]]
        try:
            views = [rule.classify(v.picture) if v.prediction else None for v in item.views]
        except Exception as error:  # onnxruntime's errors share no other base class.
            self._fail(f"it failed on a picture from the line: {error}"[:500])
            return
        verdict = fuse(views, rule.threshold, rule.k).verdict
        self._rejected.append((item.record["verdict"] != "pass", verdict != "pass"))
        self._detail = f"{len(self._rejected)} of {self.order.shadow_items} items"
        if len(self._rejected) >= self.order.shadow_items:
            self._conclude()

    def _check(self) -> None:
        grading = self._grading
        try:
            model = grading.store.load(self.order.sha256)
            self._rules = grading.rules_for(model)
        except InputError as error:
            self._fail(str(error))
            return
        view_ms = _view_ms(model)
        if view_ms > max(self._view_ms, SLOWER_ALLOWED * _view_ms(grading.now.model)):
            self._fail(f"it takes {view_ms:.1f} ms a view, and model.view_ms is {self._view_ms:g}")
        else:
            self._state, self._detail = "shadow", f"0 of {self.order.shadow_items} items"

    def _conclude(self) -> None:
        count, expected = len(self._rejected), self.order.expected_reject_rate
        old, new = (sum(side) / count for side in zip(*self._rejected, strict=True))
        chance = 3 * math.sqrt(0.25 / count)  # Three standard errors, at the most.
        if min(abs(new - old), abs(new - expected)) > max(REJECT_RATE_SLACK, chance):
            self._fail(
                f"in shadow it rejected {new:.0%}, where {expected:.0%} was expected "
                f"and the running model rejected {old:.0%}"
            )
            return
        try:
            self._grading.adopt(self.order.sha256, self.base_sha256)
        except NotSaved:
            self._rejected.clear()  # The model is not at fault, so it gets another turn.
            raise
        except InputError as error:  # A recipe chosen meanwhile names a class that it lacks.
            self._fail(str(error)[:500])
            return
        agreed = sum(before == after for before, after in self._rejected)
        self._state, self._detail = "running", f"agreed on {agreed} of {count} items in shadow"

    def _fail(self, why: str) -> None:
        self._state, self._detail, self._rules = "failed", why, {}


def _view_ms(model: Model) -> float:
    """In processor time, which a busy station does not stretch."""
    picture, spent_ns = self_test_picture(model.info.crop.side_px), []
    for _ in range(TIMED_VIEWS):
        start_ns = time.thread_time_ns()
        model.classify(picture)
        spent_ns.append(time.thread_time_ns() - start_ns)
    return median(spent_ns) / MS
