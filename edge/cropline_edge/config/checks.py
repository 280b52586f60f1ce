"""Checks across keys, for every rig. Each yields messages that name the key and the remedy."""

from collections import Counter
from collections.abc import Iterator

from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.config.conveyor_checks import conveyor_problems, speed_problems
from cropline_edge.config.measuring_checks import measuring_problems
from cropline_edge.config.schema import END, Config
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.config.sprayer_checks import sprayer_problems
from cropline_edge.config.stand import StandConfig
from cropline_edge.config.stand_checks import stand_problems


def problems_in(config: Config) -> list[str]:
    checks = pins_used_once, _cameras_differ, _regions_fit, _one_budget, measuring_problems
    problems = [problem for check in checks for problem in check(config)]
    if isinstance(config, SprayerConfig):
        return problems or sprayer_problems(config)
    problems += [*_lanes_equipped(config), *_outlets_differ(config)]
    if isinstance(config, StandConfig):
        return [*problems, *stand_problems(config)]
    assert isinstance(config, ConveyorConfig)
    # The speed limits mean something only for a machine that is otherwise complete.
    return [*problems, *conveyor_problems(config)] or list(speed_problems(config))


def pins_used_once(config: Config) -> Iterator[str]:
    owners: dict[int, str] = {}
    for key, pin in config.pins_by_key().items():
        if owners.setdefault(pin, key) != key:
            yield f"{key} = {pin} is already used by {owners[pin]}. Give each its own pin."


def _cameras_differ(config: Config) -> Iterator[str]:
    for name, count in Counter(camera.name for camera in config.camera).items():
        if count > 1:
            yield f"{count} cameras are named {name!r}. Give each its own name."
    owners: dict[str, int] = {}
    for n, camera in enumerate(config.camera, 1):
        if not camera.recorded and (first := owners.setdefault(str(camera.source), n)) != n:
            yield f"camera[{n}].source is also that of camera[{first}]. Give each its own."


def _regions_fit(config: Config) -> Iterator[str]:
    for n, camera in enumerate(config.camera, 1):
        x, y, width, height = camera.region_px or (0, 0, 0, 0)
        if not camera.recorded and (
            x + width > camera.size_px[0] or y + height > camera.size_px[1]
        ):
            yield f"camera[{n}].region_px reaches outside size_px. It is [x, y, width, height]."


def _lanes_equipped(config: Config) -> Iterator[str]:
    for lane in config.lanes:
        name = f"lane {lane}" if config.rig == "conveyor" else "the stand"
        views = config.views_on(lane)
        if not views:
            yield f"no camera sees {name}. Add it to a camera's lanes."
        elif (config.model.k or 1) > views:
            yield f"model.k = {config.model.k}, but {name} has only {views} views. Lower k."
        fitted = Counter(ejector.outlet for ejector in config.ejectors_on(lane))
        for outlet in (outlet for outlet, count in fitted.items() if count > 1):
            yield f"{name} has several ejectors for outlet {outlet!r}. Keep one."
        missing = set(config.outlets.by_verdict().values()) - {END, *fitted}
        for outlet in sorted(missing) if not config.station.shadow else ():
            yield (
                f"{name} has no ejector for outlet {outlet!r}. "
                "Add an [[ejector]], change [outlets], or set station.shadow = true."
            )


def _outlets_differ(config: Config) -> Iterator[str]:
    if config.outlets.passed == config.outlets.reject:
        yield f"outlets.pass and outlets.reject are both {config.outlets.reject!r}. Change one."
    for n, ejector in enumerate(config.ejector, 1):
        if ejector.outlet == END:
            yield f"ejector[{n}].outlet = {END!r} means that nothing fires. Choose another name."


def _one_budget(config: Config) -> Iterator[str]:
    if None not in (config.model.max_good_lost, config.model.max_bad_passed):
        yield "model has both max_good_lost and max_bad_passed. One sets the other, so keep one."
