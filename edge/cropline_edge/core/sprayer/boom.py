"""A sprayer: follows plants on the ground, asks for their views, aims at them and records them."""

import itertools
from collections.abc import Sequence

from cropline_edge.config.schema import END
from cropline_edge.config.sprayer import MM_S_PER_KM_H, SprayerConfig
from cropline_edge.core.item import Finished, Rule, View
from cropline_edge.core.sprayer.aim import Aim, Shot
from cropline_edge.core.sprayer.coverage import Coverage
from cropline_edge.core.sprayer.globe import Globe
from cropline_edge.core.sprayer.path import Path
from cropline_edge.core.sprayer.plants import Box, Plant, match
from cropline_hardware.motion.messages import Command, Outcome, Report, Route

# A plant may seem to move by this much of the travel between two frames: tall ones always do.
SLIP_SHARE, MIN_SLACK_MM = 0.3, 30.0
# Reversing by less than this can't have brought the machine onto new ground.
ROLL_BACK_MM = 500.0


class Boom:
    def __init__(self, config: SprayerConfig, rule: Rule) -> None:
        self.rule = rule
        self.path, self.globe = Path(), Globe()
        self.coverage = Coverage(config, self.path, self.globe)
        self.plants: list[Plant] = []
        self._config, self._aim = config, Aim(config)
        self._nozzles = {nozzle.pin: nozzle for nozzle in config.ejector}
        self._min_speed_mm_s = config.travel.min_speed_km_h * MM_S_PER_KM_H
        self._rear_mm = min(nozzle.x_mm for nozzle in config.ejector)
        self._numbers, self._route_numbers = itertools.count(1), itertools.count(1)
        self._routes: dict[int, tuple[Route, Plant]] = {}
        self._last_route: dict[int, int] = {}
        self._commands: list[Command] = []
        self._furthest_mm = self._nearest_mm = 0.0
        self._speed_mm_s = self._min_speed_mm_s
        self._now_ns = 0

    def take_commands(self) -> list[Command]:
        commands, self._commands = self._commands, []
        return commands

    def on_report(self, report: Report, curvature: float, may_spray: bool) -> list[Finished]:
        self._now_ns = report.at_ns
        self.path.advance(report.belt_mm, curvature)
        spraying = may_spray and report.speed_mm_s >= self._min_speed_mm_s
        self._speed_mm_s = report.speed_mm_s if spraying else self._speed_mm_s
        for event in report.events:
            if isinstance(event, Outcome) and event.item in self._routes:
                self._on_outcome(event)
        self._nearest_mm = min(self._nearest_mm, report.belt_mm)
        if report.belt_mm > self._furthest_mm:
            if self._furthest_mm - self._nearest_mm > ROLL_BACK_MM:
                self.coverage.held_off((self._nearest_mm, self._furthest_mm))
            self._furthest_mm = self._nearest_mm = report.belt_mm
            self.coverage.driven(report.belt_mm, self._speed_mm_s, spraying)
        if spraying:
            self._plan()
        behind_mm = (
            self._rear_mm - self._config.targets.max_plant_mm - self._config.targets.crop_buffer_mm
        )
        gone = [
            plant
            for plant in self.plants
            if self.path.now.to_local(plant.place).real + plant.half_length_mm < behind_mm
            or abs(plant.place - self.path.now.place) > 50_000
        ]
        return self._retire([plant for plant in gone if not plant.routes], even_if_short=False)

    def on_frame(
        self,
        camera: str,
        exposed_at_ns: int,
        odometer_mm: float,
        travel_mm: float,
        boxes: Sequence[Box],
    ) -> list[tuple[Plant, View, int]]:
        """Return the views to classify or measure, each with the index of its box."""
        config, requests = self._config, []

        def new() -> Plant:
            return Plant(self.rule, camera, config.targets.views, self._now_ns)

        slack_mm = max(SLIP_SHARE * min(travel_mm, config.targets.max_plant_mm), MIN_SLACK_MM)
        for plant, index in match(self.plants, boxes, self.path.at(odometer_mm), slack_mm, new):
            if (boxes[index].whole or not config.uses_model) and (view := plant.next_view()):
                view.camera = camera
                view.taken(exposed_at_ns)
                requests.append((plant, view, index))
            elif plant.rule.measurer and not config.uses_model and (view := plant.to_measure()):
                requests.append((plant, view, index))  # Its first frames showed only a part of it.
        return requests

    def forget(self) -> list[Finished]:
        """Give up every plant: the machine has stopped, or no longer knows where it is."""
        self.cancel()
        return self._retire(self.plants, even_if_short=True)

    def cancel(self) -> None:
        """Call off every pulse, begun or not."""
        for route, _ in list(self._routes.values()):
            assert route.pulse
            nothing = route.pulse._replace(close_mm=route.pulse.open_mm)
            self._commands.append(Route(route.item, route.revision + 1, nothing, route.gone_mm))
            self._on_outcome(Outcome(route.item, 0, None, "stopped", None))

    def _plan(self) -> None:
        config, pose = self._config, self.path.now
        waiting = [plant for plant in self.plants if plant.confirmed and not plant.planned]
        for plant in (each for each in waiting if self._aim.due(each, pose, self._speed_mm_s)):
            decision = plant.decide()
            if decision.verdict == "uninspected":
                continue
            plant.planned, plant.decided_at_ns = True, self._now_ns
            if decision.verdict == "pass" or not (bank := config.bank_for(decision.label)):
                continue
            # A plant that is not known to be a weed may be the crop.
            others = self.plants if config.targets.mode == "green-on-green" else []
            reach_mm = 3 * config.targets.max_plant_mm + config.targets.crop_buffer_mm
            near = [each for each in others if abs(each.place - plant.place) < reach_mm]
            crop = [each for each in near if self._protected(each, plant)]
            for shot in self._aim.shots(
                plant, bank, crop, pose, self._speed_mm_s, self._furthest_mm
            ):
                if not config.station.shadow:
                    self._send(shot, plant)

    def _protected(self, other: Plant, weed: Plant) -> bool:
        decision = other.decide()
        if decision.verdict == "uninspected":
            # One in the weed's own place is the weed, seen through a jolt.
            return abs(other.place - weed.place) > min(weed.half_length_mm, weed.half_width_mm)
        return decision.verdict == "pass" or not self._config.bank_for(decision.label)

    def _send(self, shot: Shot, plant: Plant) -> None:
        pulse, nozzle = shot.pulse, self._nozzles[shot.pulse.pin]
        last, owner = self._routes.get(self._last_route.get(pulse.pin, 0), (None, plant))
        if shot.joins_last and last and last.pulse:
            # Far enough that the valve is not told to close before it is told to open again.
            overlap_mm = (
                1.5 * self._speed_mm_s * max(nozzle.close_lag_ms - nozzle.open_lag_ms, 1) / 1000
            )
            close_mm = min(pulse.open_mm + overlap_mm, pulse.close_mm)
            if close_mm > last.pulse.close_mm:
                longer = Route(
                    last.item, last.revision + 1, last.pulse._replace(close_mm=close_mm), close_mm
                )
                self._routes[last.item] = longer, owner
                self._commands.append(longer)
        route = Route(next(self._route_numbers), 0, pulse, pulse.close_mm)
        self._routes[route.item], self._last_route[pulse.pin] = (route, plant), route.item
        plant.routes.add(route.item)
        self._commands.append(route)

    def _on_outcome(self, outcome: Outcome) -> None:
        route, plant = self._routes.pop(outcome.item)
        plant.routes.remove(outcome.item)
        plant.outcomes.append(outcome)
        if outcome.fired_pin is not None and route.pulse:
            span = route.pulse.open_mm, route.pulse.close_mm
            self.coverage.sprayed(self._nozzles[outcome.fired_pin], span, self._speed_mm_s)

    def _retire(self, plants: list[Plant], even_if_short: bool) -> list[Finished]:
        finished = [self._finish(plant) for plant in plants if plant.confirmed]
        for plant in plants:
            plant.finished = True
        if plants:
            self.plants = [plant for plant in self.plants if not plant.finished]
        if strip := self.coverage.take_strip(even_if_short):
            finished.append(Finished({"number": next(self._numbers), **strip}, []))
        return finished

    def _finish(self, plant: Plant) -> Finished:
        plant.number = next(self._numbers)
        # The worst of its nozzles speaks for it.
        unsprayed = Outcome(0, 0, None, None, None)
        outcome = max(plant.outcomes, key=lambda each: each.failure is not None, default=unsprayed)
        finished = plant.finish(self._config, 1, outcome, None, late=False)
        record = finished.record
        bank = self._config.bank_for(record["label"]) if record["verdict"] == "reject" else None
        if record["verdict"] == "uninspected":
            self.coverage.undecided(plant)
        record.update(
            planned_outlet=bank or END,
            late=record["late"] or plant.late,
            spared=plant.spared,
            place=self.globe.degrees(plant.place),
            size_mm=[round(2 * plant.half_length_mm), round(2 * plant.half_width_mm)],
        )
        return finished
