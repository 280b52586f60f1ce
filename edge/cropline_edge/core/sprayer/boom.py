"""A sprayer: follows plants on the ground, asks for their views, aims at them and records them."""

import itertools

from cropline_edge.config.schema import END
from cropline_edge.config.sprayer import MM_S_PER_KM_H, SprayerConfig
from cropline_edge.core.flows import Flows
from cropline_edge.core.item import Finished, Rule, View
from cropline_edge.core.rig import Core, an_input
from cropline_edge.core.spans import Span
from cropline_edge.core.sprayer.aim import Aim, Shot
from cropline_edge.core.sprayer.coverage import Coverage
from cropline_edge.core.sprayer.globe import Globe
from cropline_edge.core.sprayer.path import Path
from cropline_edge.core.sprayer.plants import Plant, match, outlet_for
from cropline_hardware.motion.messages import Flow, Outcome, Report, Route
from cropline_models.plant_box import PlantBox

# A plant may seem to move by this much of the travel between two frames: tall ones always do.
SLIP_SHARE, MIN_SLACK_MM = 0.3, 30.0
# Reversing by less than this can't have brought the machine onto new ground.
ROLL_BACK_MM = 500.0
HALF_FAN_MM = 3.0  # Along the track.


class Boom(Core):
    config: SprayerConfig

    def __init__(self, config: SprayerConfig, rules: dict[int, Rule]) -> None:
        super().__init__(config, rules)
        self.path, self.globe = Path(), Globe()
        self.coverage = Coverage(config, self.path, self.globe)
        self.plants: list[Plant] = []
        self._aim = Aim(config)
        self._nozzles = {nozzle.pin: nozzle for nozzle in config.ejector}
        self._flows = {pin: Flows(HALF_FAN_MM) for pin in self._nozzles}
        self._min_speed_mm_s = config.travel.min_speed_km_h * MM_S_PER_KM_H
        self._rear_mm = min(nozzle.x_mm for nozzle in config.ejector)
        self._numbers, self._route_numbers = itertools.count(1), itertools.count(1)
        self._routes: dict[int, tuple[Route, Plant]] = {}
        self._last_route: dict[int, int] = {}
        self._furthest_mm = self._nearest_mm = 0.0
        self._speed_mm_s = self._min_speed_mm_s
        self._now_ns = 0

    @an_input
    def on_report(self, report: Report, curvature: float, may_spray: bool) -> list[Finished]:
        self._now_ns = report.at_ns
        self.path.advance(report.belt_mm, curvature)
        allowed = report.line_ok or self.config.station.shadow
        spraying = allowed and may_spray and report.speed_mm_s >= self._min_speed_mm_s
        self._speed_mm_s = report.speed_mm_s if spraying else self._speed_mm_s
        for event in report.events:
            if isinstance(event, Flow):
                self._flows[event.pin].add(event)
            elif isinstance(event, Outcome) and event.item in self._routes:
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
            self._rear_mm - self.config.targets.max_plant_mm - self.config.targets.crop_buffer_mm
        )
        gone = [
            plant
            for plant in self.plants
            if self.path.now.to_local(plant.place).real + plant.half_length_mm < behind_mm
            or abs(plant.place - self.path.now.place) > 50_000
        ]
        finished = self._retire([plant for plant in gone if not plant.routes], even_if_short=False)
        if not allowed:
            self._cancel()
        return finished

    @an_input
    def on_frame(
        self,
        camera: str,
        exposed_at_ns: int,
        odometer_mm: float,
        travel_mm: float,
        boxes: list[PlantBox],
    ) -> list[tuple[Plant, View, int]]:
        """Return the views to classify or measure, each with the index of its box."""
        config, requests = self.config, []

        def new() -> Plant:
            return Plant(self.rules[1], camera, config.targets.views, self._now_ns)

        slack_mm = max(SLIP_SHARE * min(travel_mm, config.targets.max_plant_mm), MIN_SLACK_MM)
        for plant, index in match(self.plants, boxes, self.path.at(odometer_mm), slack_mm, new):
            box = boxes[index]
            measurable = bool(plant.rule.measurer and box.whole and not box.at_side)
            if (box.whole or not config.uses_model) and (view := plant.next_view()):
                view.camera = camera
                view.taken(exposed_at_ns)
            # Or its first frames showed only a part of it.
            elif config.uses_model or not (measurable and (view := plant.to_measure())):
                continue
            view.measuring = measurable
            requests.append((plant, view, index))
        return requests

    @an_input
    def on_ground_seen(self, spans_by_pin: list[tuple[int, Span]]) -> None:
        """Take the stretches of the nozzles' tracks that a camera has inspected."""
        for pin, span in spans_by_pin:
            self.coverage.seen(self._nozzles[pin], span)

    @an_input
    def on_fix(self, odometer_mm: float, place: tuple[float, float, float]) -> None:
        self.globe.fix(self.path.at(odometer_mm), *place)

    @an_input
    def on_lost(self, pivot_rad: float) -> list[Finished]:
        """The machine has turned on the spot, or no longer knows where it is."""
        finished = self._abandon()
        self.path.pivot(pivot_rad)
        return finished

    def _abandon(self) -> list[Finished]:
        self._cancel()
        return self._retire(self.plants, even_if_short=True)

    def _cancel(self) -> None:
        """Call off every pulse, begun or not."""
        for route, _ in list(self._routes.values()):
            assert route.pulse
            nothing = route.pulse._replace(close_mm=route.pulse.open_mm)
            self._commands.append(Route(route.item, route.revision + 1, nothing, route.gone_mm))
            self._on_outcome(Outcome(route.item, 0, None, "stopped", None))

    def _plan(self) -> None:
        config, pose = self.config, self.path.now
        waiting = [plant for plant in self.plants if plant.confirmed and not plant.planned]
        for plant in (each for each in waiting if self._aim.due(each, pose, self._speed_mm_s)):
            decision = plant.decide()
            if decision.verdict == "uninspected":
                continue
            plant.planned, plant.decided_at_ns = True, self._now_ns
            if (bank := outlet_for(config, decision)) == END:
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
        return outlet_for(self.config, decision) == END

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
        if outcome.fired_pin is not None and route.pulse:
            span = route.pulse.open_mm, route.pulse.close_mm
            self.coverage.sprayed(self._nozzles[outcome.fired_pin], span, self._speed_mm_s)
            middle_mm = sum(span) / 2
            if not self._flows[outcome.fired_pin].surely_covered((middle_mm - 1, middle_mm + 1)):
                outcome = outcome._replace(failure=outcome.failure or "interrupted")
        plant.outcomes.append(outcome)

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
        finished = plant.finish(self.config, 1, outcome, None, late=False)
        record = finished.record
        if record["verdict"] == "uninspected":
            self.coverage.undecided(plant)
        record.update(
            planned_outlet=outlet_for(self.config, plant.decide()),
            late=record["late"] or plant.late,
            spared=plant.spared,
            place=self.globe.degrees(plant.place),
            size_mm=[round(2 * plant.half_length_mm), round(2 * plant.half_width_mm)],
        )
        return finished
