"""Checks across keys. Each yields messages that name the key and the remedy."""

import math
from collections import Counter
from collections.abc import Iterator

from cropline_edge.config.schema import END, Config
from cropline_edge.config.speed import lowest_limit
from cropline_edge.core.geometry import inset_mm


def problems_in(config: Config) -> list[str]:
    checks = (
        _pins_used_once,
        _names_used_once,
        _lanes_exist,
        _lanes_equipped,
        _outlets_differ,
        _belt_followed,
        _one_budget,
        _items_fit,
        _eyes_come_first,
        _pulses_fit,
    )
    problems = [problem for check in checks for problem in check(config)]
    # The speed limits mean something only for a machine that is otherwise complete.
    return problems or list(_speed_works(config))


def pins_by_key(config: Config) -> dict[str, int]:
    sections = {
        "belt.encoder": config.belt.encoder,
        "belt.running": config.belt.running,
        "line_ok": config.line_ok,
        "enable_switch": config.enable_switch,
        **{f"photo_eye[{n}]": eye for n, eye in enumerate(config.photo_eye, 1)},
        **{f"ejector[{n}]": ejector for n, ejector in enumerate(config.ejector, 1)},
    }
    return {f"{key}.pin": section.pin for key, section in sections.items() if section}


def _pins_used_once(config: Config) -> Iterator[str]:
    owners: dict[int, str] = {}
    for key, pin in pins_by_key(config).items():
        if owners.setdefault(pin, key) != key:
            yield f"{key} = {pin} is already used by {owners[pin]}. Give each its own pin."


def _names_used_once(config: Config) -> Iterator[str]:
    things = Counter(
        [f"cameras are named {camera.name!r}" for camera in config.camera]
        + [f"cameras use {camera.source}" for camera in config.camera if not camera.recorded]
        + [f"photo-eyes are on lane {eye.lane}" for eye in config.photo_eye]
        + [f"ejectors on lane {e.lane} feed outlet {e.outlet!r}" for e in config.ejector]
    )
    yield from (f"{count} {what}. Only one may." for what, count in things.items() if count > 1)


def _lanes_exist(config: Config) -> Iterator[str]:
    named = {
        **{f"photo_eye[{n}].lane": [eye.lane] for n, eye in enumerate(config.photo_eye, 1)},
        **{f"ejector[{n}].lane": [e.lane] for n, e in enumerate(config.ejector, 1)},
        **{f"camera[{n}].lanes": c.lanes or [] for n, c in enumerate(config.camera, 1)},
    }
    for key, lanes in named.items():
        if max(lanes, default=0) > config.belt.lanes:
            yield f"{key} names lane {max(lanes)}, but belt.lanes = {config.belt.lanes}."
        if len(set(lanes)) < len(lanes):
            yield f"{key} names a lane twice. List each once."


def _lanes_equipped(config: Config) -> Iterator[str]:
    for lane in config.lanes:
        views = config.views_on(lane)
        if not views:
            yield f"no camera sees lane {lane}. Add it to a camera's lanes."
        elif (config.model.k or 1) > views:
            yield f"model.k = {config.model.k}, but lane {lane} has only {views} views. Lower k."
        fitted = {END, *(ejector.outlet for ejector in config.ejectors_on(lane))}
        missing = set(config.outlets.by_verdict().values()) - fitted
        for outlet in sorted(missing) if not config.station.shadow else ():
            yield (
                f"lane {lane} has no ejector for outlet {outlet!r}. "
                "Add an [[ejector]], change [outlets], or set station.shadow = true."
            )


def _outlets_differ(config: Config) -> Iterator[str]:
    if config.outlets.passed == config.outlets.reject:
        yield f"outlets.pass and outlets.reject are both {config.outlets.reject!r}. Change one."
    for n, ejector in enumerate(config.ejector, 1):
        if ejector.outlet == END:
            yield f"ejector[{n}].outlet = {END!r} means the end of the belt. Choose another name."


def _belt_followed(config: Config) -> Iterator[str]:
    belt = config.belt
    if belt.encoder and belt.running:
        yield "belt has both an encoder and a running input. Keep the encoder."
    if not (belt.encoder or belt.running or config.station.shadow):
        yield (
            "belt needs [belt.encoder] or [belt.running]. "
            "Otherwise ejectors would fire at the wrong fruit after a stop."
        )
    coarsest_mm = min(config.items.min_length_mm / 10, config.items.min_gap_mm)
    if belt.encoder and belt.encoder.mm_per_pulse > coarsest_mm:
        yield (
            f"belt.encoder.mm_per_pulse = {belt.encoder.mm_per_pulse:g} is too coarse to aim at "
            f"these items. Use an encoder with {coarsest_mm:g} mm a pulse or less."
        )


def _one_budget(config: Config) -> Iterator[str]:
    if None not in (config.model.max_good_lost, config.model.max_bad_passed):
        yield "model has both max_good_lost and max_bad_passed. One sets the other, so keep one."


def _items_fit(config: Config) -> Iterator[str]:
    items = config.items
    if items.min_length_mm > items.max_length_mm:
        yield "items.min_length_mm is above items.max_length_mm. Swap them."
    for n, camera in enumerate(config.camera, 1):
        if camera.field_mm < 1.2 * items.max_length_mm:
            yield (
                f"camera[{n}].field_mm = {camera.field_mm:g} can't show a whole item. "
                f"Move the camera back until it sees {1.2 * items.max_length_mm:g} mm of belt."
            )
        if camera.field_mm > 20 * items.min_length_mm:
            yield (
                f"camera[{n}].field_mm = {camera.field_mm:g} makes the smallest item too small to "
                f"find. Move closer, or crop it, to see at most {20 * items.min_length_mm:g} mm."
            )
        x, y, width, height = camera.region_px or (0, 0, 0, 0)
        if not camera.recorded and (
            x + width > camera.size_px[0] or y + height > camera.size_px[1]
        ):
            yield f"camera[{n}].region_px reaches outside size_px. It is [x, y, width, height]."


def _eyes_come_first(config: Config) -> Iterator[str]:
    for n, eye in enumerate(config.photo_eye, 1):
        for camera in config.cameras_over(eye.lane):
            if eye.position_mm > camera.position_mm:
                yield (
                    f"photo_eye[{n}].position_mm = {eye.position_mm:g} is after camera "
                    f"{camera.name!r}. Mount it first; positions grow in the direction of travel."
                )


def _pulses_fit(config: Config) -> Iterator[str]:
    longest_mm = config.items.max_length_mm
    pulse_mm = longest_mm - 2 * inset_mm(longest_mm, config.items)
    needed_ms = math.ceil(1000 * pulse_mm / config.belt.speed_mm_s)
    for n, ejector in enumerate(config.ejector, 1):
        if ejector.max_on_ms < needed_ms:
            yield (
                f"ejector[{n}].max_on_ms = {ejector.max_on_ms:g} is less than the {needed_ms} ms "
                "that the longest item needs. Raise it, if the valve allows, or speed the belt up."
            )


def _speed_works(config: Config) -> Iterator[str]:
    limit = lowest_limit(config)
    if limit.speed_mm_s < 1:
        yield f"no belt speed works: {limit.cause}. {limit.remedy}."
    elif config.belt.speed_mm_s > limit.speed_mm_s:
        yield (
            f"belt.speed_mm_s = {config.belt.speed_mm_s:g} is too fast: {limit.cause}. The highest "
            f"speed that works is {math.floor(limit.speed_mm_s)} mm/s. "
            f"{limit.remedy}, or slow down."
        )
