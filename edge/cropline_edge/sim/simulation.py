"""One run of a config against a plant, from the first fruit to the summary."""

import json
import time
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import cv2

from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.config.modbus import ModbusSection
from cropline_edge.config.mqtt import for_simulation
from cropline_edge.config.schema import Config, PinSection
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.config.stand import StandConfig
from cropline_edge.core.item import Record
from cropline_edge.fleet.control import obey
from cropline_edge.journal.store import FILE_NAME, Journal
from cropline_edge.sim.conveyor.plant import ConveyorPlant
from cropline_edge.sim.faults import Fault
from cropline_edge.sim.field.plant import FieldPlant
from cropline_edge.sim.plant import Follow, Plant
from cropline_edge.sim.produce import Produce
from cropline_edge.sim.realtime import run_realtime
from cropline_edge.sim.stand.plant import StandPlant
from cropline_edge.sim.virtual import run_virtual
from cropline_edge.station.line import Line
from cropline_edge.station.records import Records, Tape
from cropline_hardware.units import SECOND
from cropline_models.errors import InputError
from cropline_models.model import Model

MAX_UNWRITTEN, WRITERS_TURN_S = 400, 0.003
FLUSH_S = 30.0

AnyConfig = TypeVar("AnyConfig", bound=Config)


def simulated(config: AnyConfig, data_dir: Path, broker: str | None = None) -> AnyConfig:
    """Return it cut off from the real station's name, journal, broker, PLC and pictures."""
    if data_dir.resolve() == config.station.data_dir.resolve():
        raise InputError(f"{data_dir} holds the real station's records. Choose another folder.")
    station = {"name": f"{config.station.name}-sim", "data_dir": data_dir, "auto_enable": True}
    changes: dict[str, object] = {
        "station": config.station.model_copy(update=station),
        "mqtt": for_simulation(config.mqtt, broker),
        "modbus": None,
        "camera": [
            camera.model_copy(
                update={
                    "kind": "usb" if camera.recorded else camera.kind,
                    "background": camera.background and data_dir / f"{camera.name}-background.png",
                    "blur_px": None,
                }
            )
            for camera in config.camera
        ],
    }
    # The plant needs to tell the station when its belt starts, and to be told when a cycle ends.
    free_pin = max(config.pins_by_key().values(), default=0) + 1
    spare = PinSection.model_construct(pin=free_pin, active="high")
    if isinstance(config, ConveyorConfig) and not (config.belt.encoder or config.belt.running):
        changes["belt"] = config.belt.model_copy(update={"running": spare})
    if isinstance(config, StandConfig):
        changes["busy"] = config.busy or spare
    return config.model_copy(update=changes)


def require_own_folder(config: Config) -> None:
    """Records of two stations in one journal would be reported as one's."""
    folder = config.station.data_dir
    if not (folder / FILE_NAME).exists():
        return
    with closing(Journal(folder)) as journal:
        for name in [json.loads(text)["station"] for text in journal.records(1)]:
            if name != config.station.name:
                raise InputError(f"{folder} holds the records of {name}. Choose another folder.")


def with_modbus(config: AnyConfig, real: ModbusSection | None, port: int) -> AnyConfig:
    """Without a [modbus] table, only this computer can connect, and it may write."""
    local = ModbusSection(host="127.0.0.1", port=port, write_from=["127.0.0.1"])
    return config.model_copy(update={"modbus": (real or local).model_copy(update={"port": port})})


def plant_for(
    config: Config,
    produce: Produce,
    items: int,
    seed: int = 0,
    faults: Collection[Fault] = (),
    items_per_s: float | None = None,
) -> Plant:
    if isinstance(config, ConveyorConfig):
        return ConveyorPlant(config, produce, items, seed, faults, items_per_s)
    if items_per_s:
        raise InputError(f"a {config.rig} sets its own pace. Leave out --rate.")
    if isinstance(config, SprayerConfig):
        return FieldPlant(config, produce, items, seed, faults)
    assert isinstance(config, StandConfig)
    return StandPlant(config, produce, items, seed, faults)


class Simulation:
    def __init__(self, plant: Plant, model: Model) -> None:
        self.plant, self.model = plant, model
        self.on_transitions: Follow = plant.follow
        """Takes the outputs' transitions as they come, timed from the plant's start."""
        self.choices: dict[str, Any] = {}
        """The recipe, lot and shift to start with."""
        self.tape: Tape | None = None
        self._complete = False

    def run(
        self, realtime: bool = False, on_record: Callable[[Record], None] = lambda _: None
    ) -> dict[str, Any]:
        plant, config, model = self.plant, self.plant.config, self.model
        self.score = plant.score()

        def observe(record: Record) -> None:
            self.score.add(record)
            on_record(record)
            # Virtual time never rests, and would starve the journal's thread of the interpreter.
            if not realtime and records.unwritten > MAX_UNWRITTEN:
                time.sleep(WRITERS_TURN_S)

        records = Records(
            config, model, simulated=True, flush_s=FLUSH_S, on_record=observe, tape=self.tape
        )
        with closing(records):
            obey(records.grading, self.choices)
            rules = records.grading.now.rules
            for camera in config.camera:
                if camera.background:
                    camera.background.write_bytes(
                        cv2.imencode(".png", plant.view(camera).backdrop())[1].tobytes()
                    )
            runner = run_realtime if realtime else run_virtual
            runner(plant, rules, records, self._attend, self.on_transitions)
        if not self._complete:
            raise KeyboardInterrupt  # Half a run can't be judged.
        summary = self.score.summary()
        summary["alarms"] = records.alarms_raised
        if config.mqtt:
            with closing(Journal(config.station.data_dir)) as journal:
                summary["unsent"] = journal.unsent_count()
                summary["unstored"] = journal.unstored_count()
        return summary

    def _attend(self, _line: Line, since_start_ns: int) -> bool:
        self._complete = self.plant.finished(since_start_ns / SECOND)
        return not self._complete
