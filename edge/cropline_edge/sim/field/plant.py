"""Lays out a field and a drive over it, from a seed."""

import cmath
import math
from array import array
from bisect import bisect_left
from collections.abc import Collection
from functools import partial
from itertools import accumulate
from random import Random

from cropline_edge.config.schema import CameraSection
from cropline_edge.config.sprayer import MM_S_PER_KM_H, FieldCamera, SprayerConfig
from cropline_edge.sim.faults import CAMERA_FAULTS, FIELD_FAULTS, CameraFault, Fault
from cropline_edge.sim.field import feeds
from cropline_edge.sim.field.drive import STEP_S, Drive, FieldWires
from cropline_edge.sim.field.judge import FieldScore
from cropline_edge.sim.field.view import FieldView, rosette
from cropline_edge.sim.plant import Plant
from cropline_edge.sim.produce import Fruit, Produce, Sprite
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.station.feeds import Feeds
from cropline_hardware.gpio.fake import Transition
from cropline_hardware.units import Clock
from cropline_models.errors import InputError

BARE_MM = 1500.0
PLANTS_A_M2 = 2.0
TARGETS_BETWEEN_FAULTS = 100
STOP_S, REVERSE_MM_S, OUTAGE_S = 3.0, -400.0, 2.0


class FieldPlant(Plant):
    config: SprayerConfig
    possible_faults = FIELD_FAULTS

    def __init__(
        self,
        config: SprayerConfig,
        produce: Produce,
        targets: int,
        seed: int = 0,
        faults: Collection[Fault] = (),
        steady: bool = False,
    ) -> None:
        """A `steady` drive goes straight, at the config's speed."""
        super().__init__(config, produce, seed, faults)
        if Fault.SPEED_LOSS in faults and config.travel.source == "encoder":
            raise InputError("the fault speed-loss needs GPS or a robot as the source of speed.")
        self._rng = rng = Random(seed)
        self._green = isinstance(produce, RenderedProduce)
        if self._green:
            self.produce = RenderedProduce(seed, green=True)
        # Tiles lie on a straight grid, so only a straight drive keeps each picture in its own.
        steady |= config.targets.units == "tiles"
        self.sideways_mm = self._sow(targets)
        count = max(targets // TARGETS_BETWEEN_FAULTS, 1)

        def places_mm(fault: Fault) -> list[float]:
            picks = [
                (n + rng.uniform(0.2, 0.8)) / count for n in range(count if fault in faults else 0)
            ]
            return [
                self.fruit[int(pick * len(self.fruit))].middle_mm - 2000 * rng.random()
                for pick in picks
            ]

        stops = [(mm, STOP_S, 0.0) for mm in places_mm(Fault.BELT_STOP)]
        stops += [(mm, STOP_S, REVERSE_MM_S) for mm in places_mm(Fault.REVERSE)]
        length_mm = (
            self.fruit[-1].middle_mm - min(nozzle.x_mm for nozzle in config.ejector) + BARE_MM
        )
        self.drive = Drive(
            length_mm, config.travel.speed_km_h * MM_S_PER_KM_H, rng, sorted(stops), steady
        )
        furthest_mm = array("d", accumulate(self.drive.travel_mm, max))

        def times_s(fault: Fault) -> list[float]:
            return [STEP_S * bisect_left(furthest_mm, mm) for mm in places_mm(fault)]

        self.camera_faults = sorted(
            CameraFault(at_s, rng.choice(config.camera).name, fault)
            for fault in CAMERA_FAULTS
            for at_s in times_s(fault)
        )
        self._outages = [(at_s, at_s + OUTAGE_S) for at_s in times_s(Fault.SPEED_LOSS)]

    def near(self, from_mm: float, to_mm: float) -> list[tuple[Fruit, complex]]:
        """Return the plants about a stretch of the drive, with their places on the ground."""
        reach_mm = self.config.targets.max_plant_mm + 300
        first, stop = (
            bisect_left(self.fruit, mm, key=lambda plant: plant.middle_mm)
            for mm in (from_mm - reach_mm, to_mm + reach_mm)
        )
        return [(plant, self.place_of(plant)) for plant in self.fruit[first:stop]]

    def place_of(self, plant: Fruit) -> complex:
        origin, heading = self.drive.pose_at(plant.middle_mm)
        return origin + 1j * self.sideways_mm[plant.number] * cmath.exp(1j * heading)

    def wires(self) -> FieldWires:
        encoder, pins = self.config.travel.encoder, self.config.pins_by_key()
        channels = (
            (encoder.pin, pins["travel.encoder.pin_b"], encoder.mm_per_pulse) if encoder else None
        )
        return FieldWires(self.drive.travel_mm, channels, self.closed_pins())

    def feeds(self, clock: Clock, start_ns: int) -> Feeds:
        travel, made = self.config.travel, Feeds()
        for name, make_fix, every_s in (
            ("gps", partial(feeds.gps_fix, self.drive, Random(self.seed)), feeds.GPS_EVERY_S),
            ("robot", partial(feeds.robot_fix, self.drive), feeds.ROBOT_EVERY_S),
        ):
            if section := getattr(travel, name):
                delay_s = section.delay_ms / 1000
                made[name] = feeds.SimulatedFeed(
                    make_fix, every_s, delay_s, self._outages, clock, start_ns
                )
        return made

    def view(self, camera: CameraSection) -> FieldView:
        assert isinstance(camera, FieldCamera)
        return FieldView(camera, self.drive, self.near, self._draw, self.camera_faults)

    def finished(self, at_s: float) -> bool:
        return at_s >= self.drive.end_s

    def follow(self, transitions: list[Transition]) -> None:
        self._score.follow(transitions)

    def score(self) -> FieldScore:
        self._score = FieldScore(self)
        return self._score

    def _draw(self, plant: Fruit, size_px: int) -> Sprite:
        if self._green and not self.config.uses_model:
            return rosette(f"{self.seed} {plant.number}", size_px)
        return self.produce.sprite(plant, 0, 1, size_px, size_px)

    def _sow(self, targets: int) -> list[float]:
        """Sow until there are so many targets. Return how far to the left each plant stands."""
        config, rng, sizes = self.config, self._rng, self.config.targets
        right_mm = min(nozzle.y_mm - nozzle.width_mm / 2 for nozzle in config.ejector)
        left_mm = max(nozzle.y_mm + nozzle.width_mm / 2 for nozzle in config.ejector)
        tile_mm = sizes.max_plant_mm
        columns = range(
            math.ceil(right_mm / tile_mm),
            max(math.floor(left_mm / tile_mm), math.ceil(right_mm / tile_mm) + 1),
        )
        ahead_mm = max(
            camera.marks[0][2] if camera.marks else camera.x_mm or 0 for camera in config.camera
        )
        start_mm = along_mm = math.ceil((ahead_mm + 2 * BARE_MM) / tile_mm) * tile_mm
        sideways_mm: list[float] = []
        while targets:
            number = len(self.fruit)
            if number > 100 and all(plant.good for plant in self.fruit[-100:]):
                raise InputError("there is nothing to spray among these pictures. Add a bad class.")
            if sizes.units == "tiles":
                row, column = divmod(number, len(columns))
                size_mm, along_mm, y_mm = (
                    tile_mm,
                    start_mm + (row + 0.5) * tile_mm,
                    (columns[column] + 0.5) * tile_mm,
                )
            else:
                least_mm = 0.4 * tile_mm if config.uses_model else 1.5 * sizes.min_plant_mm
                size_mm = rng.uniform(least_mm, max(least_mm, 0.7 * tile_mm))
                along_mm += rng.expovariate(PLANTS_A_M2 * (left_mm - right_mm) / 1e6)
                y_mm = rng.uniform(right_mm + 10, left_mm - 10)
                # Plants that touch are one to a camera, and then no label is right.
                if config.uses_model and any(
                    max(along_mm - other.middle_mm, abs(y_mm - sideways_mm[other.number])) < tile_mm
                    for other in self.fruit[-8:]
                ):
                    continue
            label, good = self.produce.kind(number) if config.uses_model else ("vegetation", False)
            self.fruit.append(Fruit(number, 1, along_mm, size_mm, label, good))
            sideways_mm.append(y_mm)
            targets -= not good
        return sideways_mm
