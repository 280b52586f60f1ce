"""Configs made from the one that `init` writes, and simulated runs of them."""

import copy
import tomllib
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from cropline_edge.config.load import parse_config
from cropline_edge.config.template import template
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
    summary = simulation.run(realtime, records.append)
    if station.rig == "sprayer":
        return Run(plant, summary, records, simulation.transitions, {}, {})
    landed = plant.landings(simulation.transitions)
    return Run(plant, summary, records, simulation.transitions, landed, simulation.score.claims)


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
