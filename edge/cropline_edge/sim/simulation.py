"""One run of a config against the plant, from the first fruit to the summary."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from cropline_edge.config.checks import pins_by_key
from cropline_edge.config.mqtt import for_simulation
from cropline_edge.config.schema import Config, PinSection
from cropline_edge.core.item import Record
from cropline_edge.journal.store import Journal
from cropline_edge.sim.judge import landings
from cropline_edge.sim.plant import Plant
from cropline_edge.sim.realtime import run_realtime
from cropline_edge.sim.score import Score
from cropline_edge.sim.virtual import run_virtual
from cropline_edge.station.records import Records
from cropline_edge.station.rules import rules_by_lane
from cropline_edge.station.vision import Vision
from cropline_hardware.gpio.fake import Transition
from cropline_hardware.units import SECOND
from cropline_models.errors import InputError
from cropline_models.model import Model

FLUSH_S = 30.0


def simulated(config: Config, data_dir: Path, broker: str | None = None) -> Config:
    """Return the config, cut off from the real station's name, journal, broker and pictures."""
    if data_dir.resolve() == config.station.data_dir.resolve():
        raise InputError(f"{data_dir} holds the real station's records. Choose another folder.")
    station = {"name": f"{config.station.name}-sim", "data_dir": data_dir, "auto_enable": True}
    belt = config.belt
    if not (belt.encoder or belt.running):  # The station must learn when the plant's belt starts.
        free_pin = max(pins_by_key(config).values(), default=0) + 1
        running = PinSection.model_construct(pin=free_pin, active="high")
        belt = belt.model_copy(update={"running": running})
    live = {"kind": "usb", "background": None}
    return config.model_copy(
        update={
            "station": config.station.model_copy(update=station),
            "belt": belt,
            "camera": [camera.model_copy(update=live) for camera in config.camera],
            "mqtt": for_simulation(config.mqtt, broker),
        }
    )


class Simulation:
    def __init__(self, plant: Plant, model: Model) -> None:
        self.plant, self.model = plant, model
        self.score = Score(plant)
        self.transitions: list[Transition] = []
        self._reached_s = 0.0

    def run(
        self, realtime: bool = False, on_record: Callable[[Record], None] = lambda _: None
    ) -> dict[str, Any]:
        plant, config, model = self.plant, self.plant.config, self.model

        def observe(record: Record) -> None:
            self.score.add(record)
            on_record(record)

        rules = rules_by_lane(config, model)
        records = Records(config, model, simulated=True, flush_s=FLUSH_S, on_record=observe)
        with closing(records):
            runner = run_realtime if realtime else run_virtual
            self.transitions = runner(plant, rules, records, self._attend)
        if self._reached_s < plant.end_s:
            raise KeyboardInterrupt  # Half a run can't be judged.
        summary = self.score.summary(landings(plant, self.transitions))
        middles_s = [
            plant.belt.s_at(fruit.middle_mm) for fruit in (plant.fruit[0], plant.fruit[-1])
        ]
        flow_s = middles_s[1] - middles_s[0]
        summary["items_per_s"] = round((len(plant.fruit) - 1) / flow_s, 2) if flow_s > 0 else None
        summary["alarms"] = records.alarms_raised
        if config.mqtt:
            with closing(Journal(config.station.data_dir)) as journal:
                summary["unsent"] = journal.unsent_count()
                summary["unstored"] = journal.unstored_count()
        return summary

    def _attend(self, _vision: Vision, since_start_ns: int) -> bool:
        self._reached_s = since_start_ns / SECOND
        return self._reached_s < self.plant.end_s
