"""Checks that a station which measures knows where its cameras are."""

from collections.abc import Iterator, Sequence

from cropline_edge.config.conveyor import BeltCamera, ConveyorConfig
from cropline_edge.config.schema import Config
from cropline_edge.config.stand import StandCamera, StandConfig
from cropline_models.measure.names import MAX_FIELD_BY_DISTANCE


def measuring_problems(config: Config) -> Iterator[str]:
    if not (config.measure and isinstance(config, ConveyorConfig | StandConfig)):
        return
    cameras: Sequence[BeltCamera | StandCamera] = config.camera
    for n, camera in enumerate(cameras, 1):
        distance_mm = camera.distance_mm or config.measure.distance_mm
        if camera.field_mm is None:
            yield (
                f"camera[{n}].field_mm is missing, and [measure] needs it. "
                "Run `cropline calibrate scale`, or remove [measure]."
            )
        elif distance_mm is None:
            yield (
                f"camera[{n}].distance_mm is missing. Without it, large fruit would measure too "
                "large. Add the distance from its lens to a fruit's middle."
            )
        elif camera.field_mm > MAX_FIELD_BY_DISTANCE * distance_mm:
            yield (
                f"camera[{n}] can't see field_mm = {camera.field_mm:g} from distance_mm = "
                f"{distance_mm:g}. Check that both are in millimetres."
            )
