"""Lays out a whole run beforehand, from a seed: the fruit, the belt's motion and the faults."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Collection, Sequence
from functools import cached_property
from random import Random
from typing import Any

from cropline_edge.config.conveyor import BeltCamera, ConveyorConfig
from cropline_edge.config.schema import CameraSection
from cropline_edge.core.item import Record
from cropline_edge.sim.conveyor.belt import Belt, troubled_belt
from cropline_edge.sim.conveyor.judge import Jets
from cropline_edge.sim.conveyor.signals import Signals
from cropline_edge.sim.conveyor.view import BeltView
from cropline_edge.sim.faults import BELT_FAULTS, CAMERA_FAULTS, CameraFault, Fault
from cropline_edge.sim.plant import FruitPlant
from cropline_edge.sim.produce import Fruit, Produce
from cropline_hardware.gpio.fake import Transition
from cropline_models.errors import InputError

EMPTY_BELT_S = 1.0
MAX_START_MM_S2 = 9000.0  # Nearly gravity: no fruit would keep its place under more.
TOUCHING_SHARE = 0.08
ITEMS_BETWEEN_FAULTS = 100


class ConveyorPlant(FruitPlant):
    config: ConveyorConfig
    possible_faults = BELT_FAULTS

    def __init__(
        self,
        config: ConveyorConfig,
        produce: Produce,
        items: int,
        seed: int = 0,
        faults: Collection[Fault] = (),
        items_per_s: float | None = None,
    ) -> None:
        super().__init__(config, produce, seed, faults)
        self._rng = Random(seed)
        self.lanes = self._lay_fruit(items, items_per_s)
        self.fruit = sorted(fruit for lane in self.lanes.values() for fruit in lane)
        self.belt = troubled_belt(
            # Without an encoder it must start at once, or its set speed would not hold.
            Belt(config.belt.speed_mm_s, MAX_START_MM_S2 if config.belt.encoder else math.inf),
            self._fault_readings_mm(2),
            self._rng,
            stops=Fault.BELT_STOP in faults,
            changes=Fault.SPEED_CHANGE in faults,
        )
        kinds = [fault for fault in CAMERA_FAULTS if fault in faults]
        self.camera_faults = [
            CameraFault(
                self.belt.s_at(mm), self._rng.choice(config.camera).name, kinds[n % len(kinds)]
            )
            for n, mm in enumerate(self._fault_readings_mm(len(kinds)) if kinds else ())
        ]
        far_mm = max(
            [camera.position_mm + camera.field_mm for camera in config.camera]
            + [ejector.position_mm for ejector in config.ejector]
        )
        last_mm = max(fruit.middle_mm for fruit in self.fruit) + 2 * config.items.max_length_mm
        run_out_mm = 0 if config.ejector else config.belt.speed_mm_s
        self.end_s = self.belt.s_at(last_mm + far_mm + run_out_mm) + 0.1
        self._jets = Jets(self)

    def wires(self) -> Signals:
        belt, pins = self.config.belt, self.config.pins_by_key()
        encoder = belt.encoder
        return Signals(
            self.belt,
            (encoder.pin, encoder.pin_b, encoder.mm_per_pulse) if encoder else None,
            pins.get("belt.running.pin"),
            self.closed_pins(),
            {
                eye.pin: self._eye_edges_mm(eye.lane, eye.position_mm)
                for eye in self.config.photo_eye
            },
        )

    def view(self, camera: CameraSection) -> BeltView:
        assert isinstance(camera, BeltCamera)
        return BeltView(self, camera)

    def follow(self, transitions: list[Transition]) -> None:
        self._jets.follow(transitions)

    def finished(self, at_s: float) -> bool:
        return at_s >= self.end_s

    def fruit_of(self, record: Record) -> list[Fruit]:
        lane, half_mm = self.lanes[record["lane"]], record["length_mm"] / 2
        first, stop = (
            bisect_left(lane, self._true_mm(record, mm), key=lambda fruit: fruit.middle_mm)
            for mm in (-half_mm, half_mm)
        )
        return lane[first:stop]

    @cached_property
    def _timed_belt(self) -> Belt:
        return self.belt.as_timed()

    def _true_mm(self, record: Record, from_middle_mm: float) -> float:
        """Without an encoder, the station's places drift from the true ones with each stop."""
        place_mm: float = record["belt_mm"] + from_middle_mm
        if self.config.belt.encoder:
            return place_mm
        eye = self.config.eye_on(record["lane"]) if record["found_by"] == "photo-eye" else None
        sensor_mm = (eye or self.config.cameras_over(record["lane"])[-1]).position_mm
        return self.belt.mm_at(self._timed_belt.s_at(place_mm + sensor_mm)) - sensor_mm

    def landings(self) -> list[str]:
        return self._jets.landings()

    def figures(self) -> dict[str, Any]:
        first_s, last_s = (self.belt.s_at(self.fruit[n].middle_mm) for n in (0, -1))
        flow = (len(self.fruit) - 1) / (last_s - first_s) if last_s > first_s else None
        return {"items_per_s": flow and round(flow, 2)}

    def _lay_fruit(self, count: int, items_per_s: float | None) -> dict[int, list[Fruit]]:
        config, rng, sizes = self.config, self._rng, self.config.items
        least_gap_mm = 2 * sizes.min_gap_mm
        mean_length_mm = (sizes.min_length_mm + sizes.max_length_mm) / 2
        spare_mm = mean_length_mm / 2
        if items_per_s:
            belt_mm_s = config.belt.speed_mm_s * config.belt.lanes
            spare_mm = belt_mm_s / items_per_s - mean_length_mm - least_gap_mm
            if spare_mm < 0:
                most = belt_mm_s / (mean_length_mm + least_gap_mm)
                raise InputError(
                    f"this belt carries at most {most:.1f} items a second, not {items_per_s:g}. "
                    "Lower --rate, or raise belt.speed_mm_s."
                )
        entry_mm = min(
            [camera.position_mm - camera.field_mm / 2 for camera in config.camera]
            + [eye.position_mm for eye in config.photo_eye]
        )
        tails_mm = dict.fromkeys(config.lanes, EMPTY_BELT_S * config.belt.speed_mm_s - entry_mm)
        lanes: dict[int, list[Fruit]] = {lane: [] for lane in config.lanes}
        for number in range(count):
            lane = min(tails_mm, key=tails_mm.__getitem__)
            length_mm = rng.uniform(sizes.min_length_mm, sizes.max_length_mm)
            touches = Fault.TOUCHING in self.faults and rng.random() < TOUCHING_SHARE
            gap_mm = 0 if touches else least_gap_mm + rng.uniform(0, 2 * spare_mm)
            tails_mm[lane] += gap_mm + length_mm
            middle_mm = tails_mm[lane] - length_mm / 2
            lanes[lane].append(
                Fruit(number, lane, middle_mm, length_mm, *self.produce.kind(number))
            )
        return lanes

    def _fault_readings_mm(self, at_least: int) -> list[float]:
        """Spread faults over the run, each while fruit are before the cameras."""
        count = max(len(self.fruit) // ITEMS_BETWEEN_FAULTS, at_least)
        picks = [(n + self._rng.uniform(0.2, 0.8)) / count for n in range(count)]
        position_mm = self.config.camera[0].position_mm
        return [
            self.fruit[int(pick * len(self.fruit))].middle_mm
            + position_mm
            + self._rng.uniform(0, 100)
            for pick in picks
        ]

    def _eye_edges_mm(self, lane: int, position_mm: float) -> Sequence[float]:
        rng = Random(f"bounce {self.seed} {lane}")
        bounce_mm = self.config.items.min_gap_mm / 3
        edges_mm = array("d")
        for fruit in self.lanes[lane]:
            # The beam passes a little off the middle, so touching fruit let a glint through.
            half_mm = 0.49 * fruit.length_mm
            for at_mm, inwards in (fruit.middle_mm - half_mm, 1), (fruit.middle_mm + half_mm, -1):
                bounces = rng.randint(0, 3) if Fault.EYE_BOUNCE in self.faults else 0
                offsets_mm = [0.0] + [rng.uniform(0, bounce_mm) for _ in range(2 * bounces)]
                edges_mm.extend(sorted(position_mm + at_mm + inwards * mm for mm in offsets_mm))
        return edges_mm
