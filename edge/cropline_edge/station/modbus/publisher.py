"""The station's end: its loop fills the registers, and hands them over without waiting."""

from collections import Counter

from cropline_edge.config.modbus import ModbusSection
from cropline_edge.config.recipe import PLAIN, RecipeFile
from cropline_edge.config.schema import END, Config
from cropline_edge.core.item import Record
from cropline_edge.fleet.grading import InForce
from cropline_edge.journal.periods import LineCondition
from cropline_edge.station.kept_child import KeptChild
from cropline_edge.station.line import Line
from cropline_edge.station.modbus.process import Setup, run_modbus
from cropline_edge.station.modbus.registers import (
    COUNTED_GRADES,
    COUNTS,
    STATES,
    UNKNOWN,
    VERDICTS,
    At,
    Words,
    flags,
    long_words,
    text_words,
)
from cropline_hardware.units import MS

BEAT_EVERY_NS = 100 * MS
KEPT_RECIPES = 64


class Publisher:
    def __init__(
        self, config: Config, modbus: ModbusSection, counts: Counter[str], simulated: bool
    ) -> None:
        self._counts, self._simulated, self._shadow = counts, simulated, config.station.shadow
        self._outlets = [END, *dict.fromkeys(ejector.outlet for ejector in config.ejector)]
        self._recipes: dict[str | None, RecipeFile] = {}  # Fruit outlast a change of recipe.
        self._grade_counts = [0] * COUNTED_GRADES
        self._last: Words = {}
        self._beats = self._beat_at_ns = 0
        self._told: object = None
        self._problem: str | None = None
        setup = Setup(modbus.host, modbus.port, modbus.write_from, config.station.data_dir)
        self._kept = KeptChild("modbus", run_modbus, setup)

    def observe(self, record: Record) -> None:
        recipe = self._recipes.get(record["recipe_version"], PLAIN)
        sizes = [None, *(recipe.sizes.bands if recipe.sizes else ())]
        rank, outlet = record["rank"], record["outlet"]
        if rank is not None:
            self._grade_counts[rank] += 1
        self._last = {
            At.VERDICT: VERDICTS.index(record["verdict"]),
            At.GRADE: 0 if rank is None else rank + 1,
            At.SIZE: sizes.index(record["size"]) if record["size"] in sizes else UNKNOWN,
            At.OUTLET: UNKNOWN if outlet is None else self._outlets.index(outlet),
            At.LANE: record["lane"],
            At.SCORE: _scaled(record["score"], 10_000),
            At.DIAMETER: _scaled(record["measures"].get("diameter_mm"), 10),
            At.ITEM_RECIPE: recipe.number or 0,
            At.ITEM_FLAGS: flags(
                record["sells"], record["late"], outlet != record["planned_outlet"]
            ),
        }

    def publish(self, now: InForce, line: Line, state: LineCondition, now_ns: int) -> None:
        news = self._counts["items"], line.line_ok, now.labels
        if now_ns >= self._beat_at_ns:
            self._beats, self._beat_at_ns = self._beats + 1, now_ns + BEAT_EVERY_NS
        elif news == self._told:
            return
        self._told, labels = news, now.labels
        self._recipes.pop(labels.recipe_version, None)  # So that the one in force is the newest.
        recipe = self._recipes[labels.recipe_version] = now.recipe.file if now.recipe else PLAIN
        if len(self._recipes) > KEPT_RECIPES:
            del self._recipes[next(iter(self._recipes))]
        words = {
            At.HEARTBEAT: self._beats % 2**16,
            At.LINE_OK: int(line.line_ok),
            At.STATE: STATES.index(state),
            At.FLAGS: flags(self._simulated, self._shadow, now.state.paused),
            At.ALARMS: len(line.alarms.active),
            At.RECIPE: (recipe.number or UNKNOWN) if now.recipe else 0,
            At.RECIPE_VERSION: recipe.version if now.recipe else 0,
            **long_words(At.SEQUENCE, [self._counts["items"]]),
            **self._last,
            **long_words(At.COUNTS, [self._counts[key] for key in COUNTS]),
            **text_words(At.LOT_NAME, labels.lot),
            **text_words(At.SHIFT_NAME, labels.shift),
            **text_words(At.RECIPE_NAME, labels.recipe),
            **long_words(At.GRADE_COUNTS, self._grade_counts),
        }
        self._kept.child.link.send([words.get(at, 0) for at in range(At.COMMAND)])

    def poll(self, now_ns: int) -> str | None:
        if not self._kept.keep_alive(now_ns):
            self._problem = "the Modbus process died and is being restarted"
        else:
            self._problem = [self._problem, *self._kept.child.link.receive()][-1]
        return self._problem

    def close(self) -> None:
        self._kept.child.stop(1.0)


def _scaled(value: float | None, factor: int) -> int:
    return UNKNOWN if value is None else min(round(value * factor), UNKNOWN - 1)
