"""Configs made from the one that `init` writes, and simulated runs of them."""

import copy
import tomllib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from cropline_edge.config.load import parse_config
from cropline_edge.config.template import template
from cropline_edge.replay.recording import Recording
from cropline_edge.replay.writer import Writer
from cropline_edge.sim.faults import Fault
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.sim.simulation import Simulation, plant_for, simulated

NO_EYE = {"photo_eye": None}
MEASURING = {"measure.shape": "round"}
SET_SPEED = {"belt.encoder": None, "belt.running": {"pin": 23, "active": "low"}}


def table(changes=None):
    """Apply {"camera.0.fps": 60}, or "camera.*.fps" for all. None removes a key."""
    root = tomllib.loads(template((changes or {}).get("rig", "conveyor")))
    # Measuring doubles the cost of a run, so only the tests that name it get it.
    if not any(key.startswith("measure") for key in changes or {}):
        root.pop("measure", None)
    for dotted, value in (changes or {}).items():
        *parents, key = dotted.split(".")
        nodes = [root]
        for part in parents:
            nodes = (
                nodes[0]
                if part == "*"
                else [n[int(part) if part.isdigit() else part] for n in nodes]
            )
        for node in nodes:
            if value is None:
                del node[key]
            else:
                node[key] = copy.deepcopy(value)
    return root


def config(changes=None):
    return parse_config(table(changes), Path("station.toml"))


def write_config(folder, changes=None):
    path = folder / "station.toml"
    path.write_text(tomlkit.dumps(table(changes)))
    return path


def ejector(pin, **changes):
    return table()["ejector"][0] | {"pin": pin} | changes


TWO_LANES = {
    "belt.lanes": 2,
    "model.view_ms": 5,
    "photo_eye": [{"pin": 5, "active": "low", "position_mm": 0, "lane": 2}],
    "ejector": [ejector(17), ejector(18, lane=2, position_mm=600)],
}


@dataclass
class Run:
    plant: object
    summary: dict
    records: list
    transitions: list
    landed: dict
    claims: dict


def simulate(folder, model, changes=None, *, items=60, faults=(), seed=0, tamper=None, **options):
    """`tamper` may change the simulation before it runs."""
    station = simulated(config(changes), folder)
    produce = options.pop("produce", RenderedProduce(seed))
    realtime = options.pop("realtime", False)
    plant = plant_for(station, produce, items, seed, [Fault(name) for name in faults], **options)
    simulation, records = Simulation(plant, model), []
    if tamper:
        tamper(simulation)
    transitions, follow = [], simulation.on_transitions
    simulation.on_transitions = lambda news: transitions.extend(news) or follow(news)
    summary = simulation.run(realtime, records.append)
    if station.rig == "sprayer":
        return Run(plant, summary, records, transitions, {}, {})
    landed = dict(zip(plant.fruit, plant.landings(), strict=True))
    claims = zip(plant.fruit, simulation.score.claims, strict=True)
    return Run(plant, summary, records, transitions, landed, {f: c for f, c in claims if c})


def recorded(folder, model, changes=None, *, tamper=None, max_mb=100, **options):
    """Simulate, and leave the recording in `folder / "001"`."""
    with closing(Writer(folder, max_mb, realtime=False)) as writer:

        def record(simulation):
            simulation.tape = Recording(writer)
            if tamper:
                tamper(simulation)

        return simulate(folder, model, changes, tamper=record, **options)


def refilmed(change):
    """Pass every picture through `change(bgr, at_s)`."""

    def tamper(simulation):
        make_view = simulation.plant.view

        def view(camera):
            made = make_view(camera)
            picture = made.picture
            made.picture = lambda number: change(picture(number), number / made.fps)
            return made

        simulation.plant.view = view

    return tamper


def outlets(*names):
    """A conveyor's ejectors: for rejects, and then these."""
    more = [ejector(5 + n, outlet=name, position_mm=700 + 150 * n) for n, name in enumerate(names)]
    return {"ejector": [ejector(17), *more]}
