"""Where an item's views are taken, and where its ejector opens and closes."""

from typing import NamedTuple

from cropline_edge.config.conveyor import BeltCamera, BeltEjector, ConveyorConfig, ItemsSection
from cropline_hardware.motion.messages import Pulse

# Passing messages between the processes, and their wake-ups.
HANDOVER_MS = 40


class Zone(NamedTuple):
    """Positions of an item's middle. A view is best taken at `aim_mm`, at worst at `end_mm`."""

    aim_mm: float
    end_mm: float


def zone_length_mm(camera: BeltCamera, items: ItemsSection) -> float:
    """Share out, among the camera's views, the stretch in which the longest item shows whole."""
    return (0.96 * camera.field_mm - items.max_length_mm) / camera.views


def view_zones(camera: BeltCamera, items: ItemsSection) -> list[Zone]:
    length_mm = zone_length_mm(camera, items)
    first_mm = camera.position_mm - camera.views * length_mm / 2
    starts_mm = [first_mm + n * length_mm for n in range(camera.views)]
    return [Zone(start + length_mm / 2, start + length_mm) for start in starts_mm]


def look_every_mm(camera: BeltCamera, items: ItemsSection) -> float:
    """The travel between two searches of the picture. A fruit gets four before it is leaving."""
    return min(items.min_length_mm / 2, (camera.field_mm - items.max_length_mm / 2) / 4)


def inset_mm(length_mm: float, items: ItemsSection) -> float:
    """How far the jet stays from an item's ends, to spare its neighbours.

    The cap makes it reach the middle of the first and last fruit when several touch.
    """
    return min(length_mm, items.min_length_mm) / 4


def last_chance_mm(ejector: BeltEjector, config: ConveyorConfig) -> float:
    """The position of an item's middle from which its route may no longer reach the ejector."""
    lead_mm = config.belt.speed_mm_s * (HANDOVER_MS + ejector.open_lag_ms) / 1000
    return ejector.position_mm - config.items.max_length_mm / 2 - lead_mm


def pulse_for(head_mm: float, tail_mm: float, at: BeltEjector, items: ItemsSection) -> Pulse:
    inset = inset_mm(tail_mm - head_mm, items)
    return Pulse(at.pin, at.position_mm + head_mm + inset, at.position_mm + tail_mm - inset)
