"""`cropline demo`: train, sort a lot in real time through a broker, and show the rejects."""

import logging
import tomllib
from pathlib import Path
from typing import Any

import cropline_models
from cropline_cloud_sync.embedded_broker import embedded_broker
from cropline_cloud_sync.protocol import parse_broker, topic
from cropline_edge.config.load import parse_config
from cropline_edge.config.template import template
from cropline_edge.demo.model import train_demo_model
from cropline_edge.demo.scoreboard import Scoreboard
from cropline_edge.demo.sheet import write_sheet
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.sim.simulation import Simulation, plant_for, simulated

SPEED_MM_S = 1000

log = logging.getLogger(__name__)


def demo(folder: Path, items: int, seed: int) -> dict[str, Any]:
    folder.mkdir(parents=True, exist_ok=True)
    model_path, sheet_path = folder / "demo-model.onnx", folder / "rejected.png"
    train_demo_model(model_path)
    table = tomllib.loads(template("conveyor"))
    table["station"]["name"], table["belt"]["speed_mm_s"] = "demo", SPEED_MM_S
    table["ejector"][0]["position_mm"] += SPEED_MM_S / 2
    scoreboard = Scoreboard(items)
    with embedded_broker() as url:
        config = simulated(parse_config(table, folder / "demo.toml"), folder, url)
        station = config.station.name
        log.info("Sorting %d fruit. Records go to %s on %s.", items, topic(station, "items"), url)
        plant = plant_for(config, RenderedProduce(seed), items, seed)
        simulation = Simulation(plant, cropline_models.load(model_path))
        with scoreboard.following(parse_broker(url), station):
            summary = simulation.run(realtime=True)
    rejected = [record for record in scoreboard.records.values() if record["verdict"] == "reject"]
    write_sheet(rejected, folder, sheet_path)
    return summary | {"received": len(scoreboard.records), "sheet": str(sheet_path)}
