"""A lot of fruit on the simulated stand, and what its cameras see."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Collection
from functools import lru_cache
from random import Random
from typing import Any, cast

import cv2

from cropline_edge.config.schema import END, CameraSection
from cropline_edge.config.stand import StandCamera, StandConfig
from cropline_edge.core.item import Record
from cropline_edge.sim.camera import SPREAD_NS, SimulatedView, paste
from cropline_edge.sim.faults import CAMERA_FAULTS, STAND_FAULTS, CameraFault, Fault
from cropline_edge.sim.lens import Lens, about
from cropline_edge.sim.plant import FLOOR, FruitPlant
from cropline_edge.sim.produce import Fruit, Produce, Sprite
from cropline_edge.sim.rendered import RenderedProduce, stretched
from cropline_edge.sim.stand.mechanics import Build, Mechanics
from cropline_edge.sim.stand.wires import StandWires
from cropline_hardware.gpio.fake import Transition
from cropline_hardware.units import MS, SECOND
from cropline_models.errors import InputError
from cropline_models.pictures import Bgr

ITEMS_BETWEEN_FAULTS = 20
FRUIT_SHARE = 0.5  # Of the picture's shorter side.
WOBBLE_SHARE = 0.9  # Of the time that the config allows for settling.
SMEAR_PX = 25
STUCK_AFTER_S = 120


class StandPlant(FruitPlant):
    config: StandConfig
    possible_faults = STAND_FAULTS

    def __init__(
        self,
        config: StandConfig,
        produce: Produce,
        items: int,
        seed: int = 0,
        faults: Collection[Fault] = (),
    ) -> None:
        super().__init__(config, produce, seed, faults)
        if Fault.GUARD_OPEN in faults and not config.guard:
            raise InputError("the fault guard-open needs a [guard] in the config.")
        self.fruit = [
            Fruit(n, 1, 0.0, _diameter_mm(config, Random(f"size {seed} {n}")), *produce.kind(n))
            for n in range(items)
        ]
        rng, cycle_s = Random(seed), config.mechanical_s(config.stand.stops) + 1
        self._stuck_after_s = STUCK_AFTER_S + cycle_s

        def victims(fault: Fault) -> frozenset[int]:
            starts = range(0, items if fault in faults else 0, ITEMS_BETWEEN_FAULTS)
            # The first fruit's cycle begins with the search for home, so it is spared if it can be.
            return frozenset(
                min(n + rng.randrange(1, ITEMS_BETWEEN_FAULTS), items - 1) for n in starts
            )

        self.camera_faults = sorted(
            CameraFault(0.6 * n * cycle_s + 1, rng.choice(config.camera).name, fault)
            for fault in CAMERA_FAULTS
            for n in sorted(victims(fault))
        )
        self._build = _build_of(config, items, victims(Fault.LOST_STEPS), victims(Fault.GUARD_OPEN))
        self.mechanics = Mechanics(self._build)
        self._angles: deque[tuple[int, float]] = deque(
            [(-(10**12), self.mechanics.angle_deg)], 5000
        )
        self._cycles, self._cycles_s, self._mechanical_s = 0, 0.0, 0.0

    def wires(self) -> StandWires:
        return StandWires(self._build)

    def view(self, camera: CameraSection) -> SimulatedView:
        assert isinstance(camera, StandCamera)
        return StandView(self, camera)

    def follow(self, transitions: list[Transition]) -> None:
        for transition in transitions:
            self.mechanics.feed(transition)
            if self.mechanics.stepped_at_ns == transition.at_ns:
                self._angles.append((transition.at_ns, self.mechanics.angle_deg))
        if transitions:
            self.mechanics.edges(transitions[-1].at_ns)  # Only the other copy's edges are used.

    def finished(self, at_s: float) -> bool:
        visit = self.mechanics.visits[-1]
        stuck = at_s - visit.placed_at_ns / SECOND > self._stuck_after_s
        return visit.taken_at_ns is not None or stuck

    def showing(self, at_ns: int) -> tuple[Fruit, float, bool] | None:
        """Return the fruit in a frame exposed then, its angle, and whether it moves."""
        visits = self.mechanics.visits
        number = bisect_right(visits, at_ns, key=lambda visit: visit.placed_at_ns) - 1
        if number < 0 or at_ns >= (visits[number].taken_at_ns or at_ns + 1):
            return None
        steps = reversed(self._angles.copy())
        stepped_at_ns, angle_deg = next(
            (s for s in steps if s[0] <= at_ns + SPREAD_NS), self._angles[0]
        )
        wobble_ns = WOBBLE_SHARE * self.config.stand.settle_ms * MS
        return self.fruit[number], angle_deg, at_ns - SPREAD_NS < stepped_at_ns + wobble_ns

    def fruit_of(self, record: Record) -> list[Fruit]:
        visited = {view["view"] for view in record["views"] if view.get("problem") != "skipped"}
        # The first cycle includes the search for home.
        if record["number"] > 1 and record["verdict"] != "uninspected":
            stops = min(max(visited) + (record["verdict"] == "reject"), self.config.stand.stops)
            self._cycles += 1
            self._cycles_s += record["timings"]["decide_ms"] / 1000
            self._mechanical_s += self.config.mechanical_s(stops)
        return self.fruit[record["number"] - 1 : record["number"]]

    def landings(self) -> list[str]:
        outlets = {ejector.pin: ejector.outlet for ejector in self.config.ejector}
        landed = [END] * len(self.fruit)
        for number, visit in enumerate(self.mechanics.visits):
            if visit.fired_at_ns is not None:
                clean = len(visit.fired_pins) == 1 and visit.fired_at_ns > visit.last_step_ns
                landed[number] = outlets[visit.fired_pins[0]] if clean else FLOOR
        return landed

    def figures(self) -> dict[str, Any]:
        count = self._cycles
        return {
            "cycle_s": round(self._cycles_s / count, 3) if count else None,
            "mechanical_s": round(self._mechanical_s / count, 3) if count else None,
            "steps_with_guard_open": self.mechanics.steps_with_guard_open,
        }


class StandView(SimulatedView):
    def __init__(self, plant: StandPlant, camera: StandCamera) -> None:
        super().__init__(camera, plant.camera_faults)
        self._offset_deg = plant.config.angle_deg(camera)
        self._plant, self._camera = plant, camera
        self._sprite = lru_cache(2)(self._draw)

    def _render(self, bgr: Bgr, at_s: float) -> Bgr:
        if showing := self._plant.showing(round(at_s * SECOND)):
            fruit, angle_deg, moving = showing
            sprite = self._sprite(
                fruit, 0 if moving else round(angle_deg + self._offset_deg) % 360, moving
            )
            x, y, width, height = self.region_px
            paste(bgr, sprite, x + width / 2, y + height / 2)
        return bgr

    def _draw(self, fruit: Fruit, angle_deg: int, moving: bool) -> Sprite:
        side_px = round(FRUIT_SHARE * min(self.region_px[2:]))
        produce = self._plant.produce
        if self._plant.config.measure and isinstance(produce, RenderedProduce):
            sprite = self._in_perspective(produce, fruit, angle_deg)
        else:
            sprite = produce.sprite(fruit, angle_deg, 360, side_px, round(1.8 * side_px))
        return (
            sprite._replace(bgr=cast(Bgr, cv2.blur(sprite.bgr, (SMEAR_PX, 1))))
            if moving
            else sprite
        )

    def _in_perspective(self, produce: RenderedProduce, fruit: Fruit, angle_deg: int) -> Sprite:
        camera, measure = self._camera, self._plant.config.measure
        assert measure and camera.field_mm
        lens = Lens(
            camera.distance_mm or measure.distance_mm or 0,
            self.region_px[2] / camera.field_mm,
            math.sin(math.radians(camera.tilt_deg)),
            measure.scale_height_mm or 0,
        )
        x, y, width, height = self.region_px
        right_mm = (x + (width - self._size_px[0]) / 2) / lens.px_per_mm
        up_mm = -(y + (height - self._size_px[1]) / 2) / lens.px_per_mm
        radius_mm = fruit.length_mm / 2
        upright = about("z", 90) @ about("y", angle_deg) @ about("x", -camera.tilt_deg)
        ball = produce.ball(fruit, lens.seen(upright, radius_mm, right_mm, up_mm))
        return stretched(ball, *(round(lens.project(radius_mm, mm)[1]) for mm in (right_mm, up_mm)))


def _diameter_mm(config: StandConfig, rng: Random) -> float:
    """A size that fits every picture. Without a scale, fruit have none."""
    sizes_px = [(camera.region_px or (0, 0, *camera.size_px))[2:] for camera in config.camera]
    room_mm = min(
        (camera.field_mm or 0) * min(size_px) / size_px[0]
        for camera, size_px in zip(config.camera, sizes_px, strict=True)
    )
    return rng.uniform(0.7, 1.2) * FRUIT_SHARE * room_mm


def _build_of(
    config: StandConfig, fruit: int, slipping: frozenset[int], interrupted: frozenset[int]
) -> Build:
    pins, motor = config.pins_by_key(), config.motor
    coils = motor.coils.pins[:: -1 if motor.reverse else 1] if motor and motor.coils else []
    return Build(
        steps_per_turn=motor.turn_steps if motor else 1,
        step=pins.get("motor.step.pin"),
        motor_enable=pins.get("motor.enable.pin"),
        coils=tuple(coils),
        home_switch=pins.get("home_switch.pin"),
        guard=pins.get("guard.pin"),
        enable_switch=pins.get("enable_switch.pin"),
        start=config.start.pin,
        presence=config.start.kind == "presence",
        busy=pins["busy.pin"],
        ejectors=tuple(ejector.pin for ejector in config.ejector),
        fruit=fruit,
        slipping_fruit=slipping,
        interrupted_fruit=interrupted,
    )
