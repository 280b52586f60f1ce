"""`cropline demo`: train, sort a lot in real time through a server, and report on it."""

import itertools
import logging
import tomllib
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cropline_models
from cropline_cloud_sync.protocol import parse_broker, topic
from cropline_cloud_sync.reporting.page import report_page
from cropline_cloud_sync.reporting.report import make_report
from cropline_cloud_sync.reporting.selection import Selection
from cropline_edge.config.load import parse_config
from cropline_edge.config.schema import Config
from cropline_edge.config.template import template
from cropline_edge.demo.model import train_demo_model
from cropline_edge.demo.scoreboard import Scoreboard
from cropline_edge.demo.server import START_S, DemoServer, demo_server
from cropline_edge.demo.sheet import write_sheet
from cropline_edge.fleet.state import FILE_NAME as STATE_FILE
from cropline_edge.journal.report_source import JournalSource
from cropline_edge.journal.store import Journal
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.sim.simulation import Simulation, plant_for, simulated
from cropline_models.model import Model

SPEED_MM_S = 1000
WATCHED_LOT_ITEMS = 20_000
RECIPE = "rendered-fruit"
SERVER_MODULES = ("amqtt", "nicegui", "sqlalchemy")

Summary = dict[str, Any]
log = logging.getLogger(__name__)


def demo(folder: Path, items: int, seed: int, watch: bool, show: Callable[[Summary], None]) -> None:
    """With `watch`, further lots follow the first until a signal comes."""
    for name in SERVER_MODULES:  # The server's process could only say so with a traceback.
        if not find_spec(name):
            raise ModuleNotFoundError(name=name)
    (folder / "server").mkdir(0o700, parents=True, exist_ok=True)
    model_path, sheet_path = folder / "demo-model.onnx", folder / "rejected.png"
    with demo_server(folder / "server") as child:
        train_demo_model(model_path)
        model = cropline_models.load(model_path)
        if model.info.backbone.startswith("random"):
            (folder / "server/server.toml").write_text('backbone = "random"\n')
        server: DemoServer = child.first_messages(START_S)[0]
        config = _config(folder, server)
        station, url = config.station.name, server.broker_url
        log.info("Dashboard: %s", server.login_url)
        log.info("Sorting %d fruit. Records go to %s on %s.", items, topic(station, "items"), url)

        def sort(count: int, lot_seed: int, **choices: str) -> Summary:
            plant = plant_for(config, RenderedProduce(lot_seed), count, lot_seed)
            simulation, lot = Simulation(plant, model), f"{datetime.now():%y%m%d-%H%M%S}"
            simulation.choices = choices | {"lot": lot}
            return simulation.run(realtime=True) | {"lot": lot}

        scoreboard = Scoreboard(items)
        with scoreboard.following(parse_broker(url), station):
            summary = sort(items, seed, recipe=RECIPE, shift="day")
        records = scoreboard.records.values()
        write_sheet([each for each in records if each["verdict"] == "reject"], folder, sheet_path)
        paths = {"sheet": str(sheet_path), "report": str(_report(folder, summary["lot"], model))}
        show(summary | paths | {"received": len(records)})
        if not watch:
            log.info("The dashboard has closed. `cropline demo --watch` keeps it running.")
            return
        log.info("Sorting on until Ctrl-C. Dashboard: %s", server.login_url)
        for lot_seed in itertools.count(seed + 1):
            sort(WATCHED_LOT_ITEMS, lot_seed)


def _report(folder: Path, lot: str, model: Model) -> Path:
    with closing(Journal(folder)) as journal:
        source = JournalSource(journal, {model.sha256: model}.get)
        page = report_page(make_report(source, Selection(lot)), source, None)
    (path := folder / "lot.html").write_text(page, "utf-8")
    return path


def _config(folder: Path, server: DemoServer) -> Config:
    table = tomllib.loads(template("conveyor"))
    table["station"]["name"], table["belt"]["speed_mm_s"] = "demo", SPEED_MM_S
    table["ejector"][0]["position_mm"] += SPEED_MM_S / 2
    # Far more pictures than a real line would send, so that there is soon something to review.
    table["mqtt"] = {"random_share": 0.3, "samples_mb_per_hour": 300, "crop": "rendered-fruit"}
    table["mqtt"] |= {"broker": server.broker_url, "server_key": server.key}
    recipe = (resources.files(__package__) / "recipe.toml").read_bytes()
    (folder / "recipes").mkdir(exist_ok=True)
    (folder / f"recipes/{RECIPE}.toml").write_bytes(recipe)
    # An earlier demo may have been left paused, or on another model.
    (folder / STATE_FILE).unlink(missing_ok=True)
    return simulated(parse_config(table, folder / "demo.toml"), folder, server.broker_url)
