"""Chooses the items whose pictures are worth labelling or showing, within a bandwidth budget."""

from collections import Counter
from random import Random

import numpy as np

from cropline_cloud_sync.protocol.jpeg import pack_map, small_jpeg
from cropline_cloud_sync.protocol.messages import Doubt, Example, Sample
from cropline_cloud_sync.reporting.outcome import Outcome
from cropline_edge.config.mqtt import MqttSection
from cropline_edge.core.item import Finished, Record
from cropline_hardware.units import SECOND
from cropline_models.calibration import to_log_odds
from cropline_models.model import Model

BURST_S = 600
# Each kind of sample leaves this much of the burst, so it can't starve those that tell more.
# The random share leaves nothing. Views disagree on every fruit with one bad side.
LEFT_BY_EXAMPLES, LEFT_BY_DOUBTFUL, LEFT_BY_DISAGREEING = 0.1, 0.3, 0.6
NEAR_LOG_ODDS = 1.0
# Each reason for a reject gets this many pictures in every lot and shift, and again every hour.
EXAMPLES, NEW_EXAMPLES_EVERY_S = 4, 3600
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
        self._examples: Counter[Example] = Counter()
        self._new_examples_at_ns = 0

    def sample(
        self, item: Finished, model: Model, crop: str, now_ns: int, *, watched: bool = False
    ) -> list[str]:
        """Return a message for each view, or none. It runs the model, so keep it off the loop."""
        record = item.record
        seen = [(v, v.prediction) for v in item.views if v.prediction and v.picture is not None]
        if not seen:
            return []
        elapsed_s = 0.0 if self._at_ns is None else (now_ns - self._at_ns) / SECOND
        earned_bytes = self._allowance_bytes + elapsed_s * self._bytes_per_s
        self._at_ns, self._allowance_bytes = now_ns, min(earned_bytes, self._burst_bytes)
        doubt, random, to_label = self._worth_labelling(record, watched)
        example = self._example(record, now_ns)
        if not (to_label or example):
            return []
        worst = max(seen, key=lambda pair: pair[1].score)
        shared = {key: record[key] for key in ("id", "simulated", "model", "verdict")}
        shared["label"] = record["label"] or worst[1].label
        shared["score"] = worst[1].score if record["score"] is None else record["score"]
        if not to_label:
            seen, doubt, random = [worst], None, False
        messages = [
            Sample(
                **shared,
                crop=crop,
                doubt=doubt,
                random=random,
                views=len(seen),
                position=position,
                camera=view.camera,
                view_score=prediction.score,
                jpeg=small_jpeg(view.picture),
                defect_map=None if found is None else pack_map(found),
                example=example,
            ).model_dump_json()
            for position, (view, prediction) in enumerate(seen)
            for found in [model.defect_map(view.picture)]
        ]
        self._allowance_bytes -= sum(map(len, messages))
        return messages

    def _affords(self, left: float) -> bool:
        return self._allowance_bytes > left * self._burst_bytes

    def _worth_labelling(self, record: Record, watched: bool) -> tuple[Doubt | None, bool, bool]:
        """Return its doubt, whether it is of the random share, and whether to send it."""
        # A new variety looks foreign. Any other uninspected item lacks a view to learn from.
        foreign = record["reason"] == "foreign"
        if record.get("double") or (record["verdict"] == "uninspected" and not foreign):
            return None, False, False
        doubt: Doubt | None = "foreign" if foreign else self._doubt(record)
        random = self._random.random() < self._random_share
        common = doubt == "views-disagree" and not watched
        left = 0.0 if random else LEFT_BY_DISAGREEING if common else LEFT_BY_DOUBTFUL
        return doubt, random, bool(random or doubt or watched) and self._affords(left)

    def _example(self, record: Record, now_ns: int) -> Example | None:
        if now_ns >= self._new_examples_at_ns:
            self._new_examples_at_ns = now_ns + NEW_EXAMPLES_EVERY_S * SECOND
            self._examples.clear()
        outcome = Outcome.of(record)
        if outcome.fate == "sells" or not self._affords(LEFT_BY_EXAMPLES):
            return None
        example = Example(reason=outcome.reason.key, lot=record["lot"], shift=record.get("shift"))
        self._examples[example] += 1
        return example if self._examples[example] <= EXAMPLES else None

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
