"""How much longer than usual each view takes to classify."""

from collections.abc import Iterator
from random import Random

from cropline_edge.sim.faults import Fault
from cropline_edge.sim.plant import Plant

STALL_S = 0.6
ITEMS_BETWEEN_STALLS = 100
WANDER_SHARE = 0.03


def delays_s(plant: Plant) -> Iterator[float]:
    rng = Random(f"inference {plant.seed}")
    views = min(len(plant.fruit), ITEMS_BETWEEN_STALLS) * plant.config.views_on(1)
    while True:
        stall_at = rng.randrange(views)
        for n in range(views):
            delay_s = STALL_S if Fault.STALL in plant.faults and n == stall_at else 0.0
            if Fault.SLOW_INFERENCE in plant.faults:
                delay_s += rng.uniform(0, STALL_S if rng.random() < WANDER_SHARE else 0.02)
            yield delay_s
