"""How fast a config's machine can go, as figures and as a sentence."""

import math

from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.config.schema import Config
from cropline_edge.config.speed import longest_pulse_mm, lowest_limit
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.config.sprayer_checks import as_km_h, sprayer_limit
from cropline_edge.config.stand import StandConfig


def pace_of(config: Config) -> tuple[dict[str, float], str]:
    if isinstance(config, StandConfig):
        mechanical_s = round(config.mechanical_s(config.stand.stops), 3)
        return {
            "mechanical_s": mechanical_s
        }, f"A full cycle turns and settles for {mechanical_s:.2f} s."
    if isinstance(config, SprayerConfig):
        limit = sprayer_limit(config)
        sentence = f"The highest speed is {as_km_h(limit):g} km/h; above that, {limit.cause}."
        return {"max_speed_km_h": as_km_h(limit)}, sentence
    assert isinstance(config, ConveyorConfig)
    limit = lowest_limit(config)
    top_mm_s = math.floor(limit.speed_mm_s)
    max_on_ms = min((ejector.max_on_ms for ejector in config.ejector), default=math.inf)
    least_mm_s = math.ceil(1000 * longest_pulse_mm(config) / max_on_ms)
    sentence = f"The belt may run at {least_mm_s} to {top_mm_s} mm/s; above that, {limit.cause}."
    return {"min_speed_mm_s": least_mm_s, "max_speed_mm_s": top_mm_s}, sentence
