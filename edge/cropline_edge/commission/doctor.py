"""`cropline doctor`: everything that a station needs, tried one by one. Nothing moves."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from cropline_edge.commission.board import Finding, board_findings
from cropline_edge.commission.broker import broker_findings
from cropline_edge.commission.camera import read_quality
from cropline_edge.commission.config_file import write_values
from cropline_edge.commission.looking import frames_of, lights_on
from cropline_edge.commission.pins import switch_off, watch_inputs
from cropline_edge.config.checks import problems_in
from cropline_edge.config.load import load_draft
from cropline_edge.config.pace import pace_of
from cropline_edge.config.schema import CameraSection, Config
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.fleet.recipes import recipe_paths
from cropline_edge.station.camera_keeper import DARK_LEVEL
from cropline_edge.station.feeds import open_feeds
from cropline_edge.station.measuring import measurer_for, trial_shot
from cropline_edge.station.preflight import (
    check_files,
    check_recipe,
    load_station_model,
    missing_for_run,
)
from cropline_hardware.cameras.discover import attached_cameras
from cropline_hardware.errors import DeviceError
from cropline_hardware.units import SECOND
from cropline_models.errors import InputError
from cropline_models.model import Model

CAMERA_S, MODEL_S, FEED_S = 1.0, 1.5, 2.0
MIN_RATE_SHARE, MAX_CLIPPED = 0.9, 0.02
# In a running station the classifier shares the memory and the interpreter with the cameras.
LOAD_MARGIN = 1.5


def findings(path: Path, write: bool) -> Iterator[Finding]:
    config = load_draft(path)
    recipes = recipe_paths(config.station.recipes_dir)
    checks: list[tuple[str, Callable[[], Iterator[Finding]]]] = [
        ("attached cameras", _attached),
        *((f"camera {each.name!r}", partial(_camera, config, each)) for each in config.camera),
        ("pins", partial(_pins, config)),
        ("speed", partial(_feeds, config)),
        ("model", partial(_model, config, path, write)),
        *((f"recipe {path.stem!r}", partial(_recipe, config, path)) for path in recipes),
        ("board", partial(board_findings, config)),
        ("broker", partial(broker_findings, config)),
        ("config", partial(_config, path)),
    ]
    for subject, check in checks:
        try:
            yield from check()
        except (InputError, DeviceError, OSError) as error:
            yield Finding("failed", subject, str(error).removeprefix(f"{subject}: "))


def _attached() -> Iterator[Finding]:
    for camera in attached_cameras():
        text = f'kind = "{camera.kind}", source = "{camera.source}" ({camera.description})'
        yield Finding("ok", "attached camera", text)


def _camera(config: Config, camera: CameraSection) -> Iterator[Finding]:
    subject, times_ns = f"camera {camera.name!r}", []
    with lights_on(config):
        for frame in frames_of(camera, CAMERA_S):
            times_ns.append(frame.exposed_at_ns)
    reading, (height, width) = read_quality(camera, frame.bgr), frame.bgr.shape[:2]
    fps = (len(times_ns) - 1) * SECOND / max(times_ns[-1] - times_ns[0], 1)
    if camera.follows_motion and fps < MIN_RATE_SHARE * camera.fps:
        text = f"{fps:.0f} frames a second, not {camera.fps:g}. "
        yield Finding("failed", subject, text + "Lower fps or size_px, or use another USB bus.")
    elif reading.highlight < DARK_LEVEL or reading.clipped > MAX_CLIPPED:
        how = "dark" if reading.highlight < DARK_LEVEL else "overexposed"
        yield Finding(
            "warning", subject, f"its picture is {how}. Run `cropline calibrate exposure`."
        )
    else:
        yield Finding("ok", subject, f"{width}x{height} at {fps:.0f} frames a second")


def _pins(config: Config) -> Iterator[Finding]:
    switch_off(config)
    states = dict(watch_inputs(config, 0.1))
    inputs = "".join(f"; {name} is {state}" for name, state in states.items())
    yield Finding("ok", "pins", f"all {len(config.pins_by_key())} can be claimed{inputs}")


def _feeds(config: Config) -> Iterator[Finding]:
    with open_feeds(config) as feeds:
        time.sleep(FEED_S * bool(feeds))
        for name, feed in feeds.items():
            assert isinstance(config, SprayerConfig)
            per_s, needed_per_s = len(feed.take()) / FEED_S, 2000 / config.travel.stale_after_ms
            if per_s >= (needed_per_s if name == config.travel.source else 1 / FEED_S):
                yield Finding("ok", name, f"{per_s:g} fixes a second")
            else:
                remedy = "Check its settings and its signal; GPS must send RMC."
                yield Finding(
                    "failed", name, f"{per_s:g} fixes a second, not {needed_per_s:g}. {remedy}"
                )


def _model(config: Config, path: Path, write: bool) -> Iterator[Finding]:
    if not config.uses_model:
        return
    view_ms = _view_ms(config, load_station_model(config))
    items_s = 1000 / view_ms / max(max(map(config.views_on, config.lanes)), 1)
    text = f"view_ms = {view_ms:g}, so this computer can classify {items_s:.1f} items a second"
    if write:
        write_values(path, {("model", "view_ms"): view_ms})
        text += ". That is now in the config."
    yield Finding("ok", "model", text)


def _recipe(config: Config, path: Path) -> Iterator[Finding]:
    recipe, subject = check_recipe(config, path), f"recipe {path.stem!r}"
    recipe.require_own_number()
    if missing := recipe.missing_files():
        yield Finding("failed", subject, missing[0])
    elif recipe.model and (view_ms := _view_ms(config, recipe.model)) > config.model.view_ms:
        text = f"its model needs model.view_ms = {view_ms:g}. Raise that, or items may be late."
        yield Finding("warning", subject, text)
    else:
        yield Finding("ok", subject, f"version {recipe.version}")


def _view_ms(config: Config, model: Model) -> float:
    times_s, measurer, shot = [], measurer_for(config, model), trial_shot()
    crop = np.random.default_rng(0).integers(0, 255, (240, 240, 3), np.uint8)
    end_s = time.monotonic() + MODEL_S
    while (start_s := time.monotonic()) < end_s:
        model.classify(crop)
        if measurer:
            measurer.view(crop, shot)
        times_s.append(time.monotonic() - start_s)
    return math.ceil(10_000 * LOAD_MARGIN * float(np.mean(times_s))) / 10


def _config(path: Path) -> Iterator[Finding]:
    config = load_draft(path)
    check_files(config)
    backgrounds = [text for text in missing_for_run(config) if "].background" in text]
    problems = problems_in(config) + [
        f"{text}. Run `cropline calibrate background`." for text in backgrounds
    ]
    yield from (Finding("failed", "config", problem) for problem in problems)
    if not problems:
        yield Finding("ok", "config", pace_of(config)[1])
    if config.rig == "conveyor" and config.ejector and not config.line_ok:
        yield Finding("warning", "config", "without [line_ok], a dead station passes every fruit.")
