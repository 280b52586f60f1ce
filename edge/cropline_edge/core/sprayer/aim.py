"""Turns a plant into the stretches of ground that each nozzle sprays."""

from collections.abc import Iterator
from typing import NamedTuple

from cropline_edge.config.sprayer import Nozzle, SprayerConfig
from cropline_edge.core.spans import Span, without
from cropline_edge.core.sprayer.path import Pose
from cropline_edge.core.sprayer.plants import Plant
from cropline_hardware.motion.messages import Pulse

# From the last report until a route has reached the motion process.
HANDOVER_S = 0.02
MIN_PULSE_S = 0.004
MIN_SPAN_MM = 5.0  # Less than this, along or across, is within the error of measuring.


class Shot(NamedTuple):
    pulse: Pulse
    joins_last: bool  # The nozzle's pulse before is to stay open until this one.


class Aim:
    def __init__(self, config: SprayerConfig) -> None:
        self._targets, self._nozzles = config.targets, config.ejector
        self._last_end_mm: dict[int, float] = {}
        self._front_mm = max(nozzle.x_mm for nozzle in config.ejector)
        self._lag_s = max(nozzle.open_lag_ms for nozzle in config.ejector) / 1000

    def due(self, plant: Plant, pose: Pose, speed_mm_s: float) -> bool:
        """Aim as late as can be, since each frame and each turn of the wheels improves the aim."""
        local, targets = pose.to_local(plant.place), self._targets
        room_mm = (
            local.real
            - plant.half_length_mm
            - targets.margin_mm
            - targets.merge_mm
            - self._front_mm
        )
        return room_mm < speed_mm_s * pose.ground_rate(local.imag) * (self._lag_s + 2 * HANDOVER_S)

    def shots(
        self,
        plant: Plant,
        bank: str,
        crop: list[Plant],
        pose: Pose,
        speed_mm_s: float,
        from_mm: float,
    ) -> Iterator[Shot]:
        """`from_mm` is the furthest that the machine has been, so that no ground is dosed twice."""
        targets = self._targets
        for nozzle in (each for each in self._nozzles if each.outlet == bank):
            if not (wanted := _span(plant, targets.margin_mm, nozzle, pose)):
                continue
            holes = [
                hole for each in crop if (hole := _span(each, targets.crop_buffer_mm, nozzle, pose))
            ]
            spans = without(wanted, holes)
            plant.spared |= spans != [wanted]
            earliest_mm = from_mm + speed_mm_s * (nozzle.open_lag_ms / 1000 + HANDOVER_S)
            for start_mm, end_mm in spans:
                plant.late |= start_mm + targets.margin_mm < earliest_mm
                if end_mm - (start_mm := max(start_mm, earliest_mm)) < MIN_SPAN_MM:
                    continue
                # A valve that closes more slowly than it opens can't spray less than this.
                least_s = (nozzle.close_lag_ms - nozzle.open_lag_ms) / 1000 + MIN_PULSE_S
                end_mm = max(end_mm, start_mm + 1.1 * speed_mm_s * least_s)
                if without((start_mm, end_mm), holes) != [(start_mm, end_mm)]:
                    continue
                gap = self._last_end_mm.get(nozzle.pin, -1e18), start_mm
                joins = gap[1] - gap[0] < targets.merge_mm and (
                    gap[1] <= gap[0] or without(gap, holes) == [gap]
                )
                self._last_end_mm[nozzle.pin] = max(end_mm, gap[0])
                yield Shot(Pulse(nozzle.pin, start_mm, end_mm), joins)


def _span(plant: Plant, around_mm: float, nozzle: Nozzle, pose: Pose) -> Span | None:
    middle_mm, y_mm = pose.crossing(plant.place, nozzle.x_mm)
    if (
        abs(y_mm - nozzle.y_mm)
        >= plant.half_width_mm + around_mm + nozzle.width_mm / 2 - MIN_SPAN_MM
    ):
        return None
    half_mm = (plant.half_length_mm + around_mm) / pose.ground_rate(y_mm)
    return middle_mm - half_mm, middle_mm + half_mm
