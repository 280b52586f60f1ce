"""Chooses the items whose pictures are worth labelling, within a bandwidth budget."""

from random import Random

import numpy as np

from cropline_cloud_sync.protocol.jpeg import small_jpeg
from cropline_cloud_sync.protocol.messages import Doubt, Sample
from cropline_edge.config.mqtt import MqttSection
from cropline_edge.core.item import Finished, Record
from cropline_hardware.units import SECOND
from cropline_models.calibration import to_log_odds

BURST_S = 600
# Each kind of sample leaves this much of the burst, so it can't starve those that tell more.
# The random share leaves nothing. Views disagree on every fruit with one bad side.
LEFT_BY_DOUBTFUL, LEFT_BY_DISAGREEING = 0.3, 0.6
NEAR_LOG_ODDS = 1.0
USUAL_AFTER_ITEMS, USUAL_MEMORY_ITEMS = 100, 2000
UNFAMILIAR_DEVIATIONS, LEAST_DEVIATION = 5.0, 2.0


class UsualColour:
    """A cheap sense of the unfamiliar: an item's mean colour, against that of those before it."""

    def __init__(self) -> None:
        self._count = 0
        self._mean, self._variance = np.zeros(3), np.zeros(3)

    def is_unfamiliar(self, colour: list[float]) -> bool:
        offset = np.array(colour) - self._mean
        deviations = np.abs(offset) / np.maximum(np.sqrt(self._variance), LEAST_DEVIATION)
        self._count += 1
        weight = 1 / min(self._count, USUAL_MEMORY_ITEMS)
        self._mean += weight * offset
        self._variance = (1 - weight) * (self._variance + weight * offset**2)
        return self._count > USUAL_AFTER_ITEMS and bool(deviations.max() > UNFAMILIAR_DEVIATIONS)


class Sampler:
    def __init__(self, mqtt: MqttSection, seed: int | None = None) -> None:
        self._random_share, self._random = mqtt.random_share, Random(seed)
        self._bytes_per_s = mqtt.samples_mb_per_hour * 1e6 / 3600
        self._burst_bytes = self._allowance_bytes = self._bytes_per_s * BURST_S
        self._at_ns: int | None = None
        self._usual = UsualColour()

    def sample(self, item: Finished, crop: str, now_ns: int, *, watched: bool = False) -> list[str]:
        """Return a message for each view, or none."""
        record = item.record
        seen = [view for view in item.views if view.prediction and view.picture is not None]
        if record["verdict"] == "uninspected" or record.get("double") or not seen:
            return []
        elapsed_s = 0.0 if self._at_ns is None else (now_ns - self._at_ns) / SECOND
        earned_bytes = self._allowance_bytes + elapsed_s * self._bytes_per_s
        self._at_ns, self._allowance_bytes = now_ns, min(earned_bytes, self._burst_bytes)
        doubt, random = self._doubt(record), self._random.random() < self._random_share
        common = doubt == "views-disagree" and not watched
        left = 0.0 if random else LEFT_BY_DISAGREEING if common else LEFT_BY_DOUBTFUL
        if not (random or doubt or watched) or self._allowance_bytes <= left * self._burst_bytes:
            return []
        shared = {key: record[key] for key in ("id", "simulated", "model", "verdict", "label")}
        messages = [
            Sample(
                **shared,
                score=record["score"],
                crop=crop,
                doubt=doubt,
                random=random,
                views=len(seen),
                position=position,
                camera=view.camera,
                view_score=view.prediction.score,
                jpeg=small_jpeg(view.picture),
            ).model_dump_json()
            for position, view in enumerate(seen)
            if view.prediction
        ]
        self._allowance_bytes -= sum(map(len, messages))
        return messages

    def _doubt(self, record: Record) -> Doubt | None:
        scores = [view["score"] for view in record["views"] if view["score"] is not None]
        unfamiliar = self._usual.is_unfamiliar(record["colour"])
        score, threshold = (
            to_log_odds(min(max(record[key], 1e-5), 1 - 1e-5)) for key in ("score", "threshold")
        )
        if abs(score - threshold) <= NEAR_LOG_ODDS:
            return "near-threshold"
        if unfamiliar:
            return "unfamiliar"
        return "views-disagree" if min(scores) < record["threshold"] <= max(scores) else None
