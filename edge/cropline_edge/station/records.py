"""A line's way to the world: records and alarms go out, and recipe, lot and shift come in."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Protocol

from cropline_edge.config.schema import Config
from cropline_edge.core.item import Finished, Record
from cropline_edge.core.rig import Core
from cropline_edge.fleet.agent import REPORTED_COUNTS, Agent, LineState
from cropline_edge.fleet.control import ControlServer
from cropline_edge.fleet.control_client import Reply
from cropline_edge.fleet.grading import Grading, InForce
from cropline_edge.journal.periods import Spell
from cropline_edge.journal.recorder import Recorder
from cropline_edge.station.condition import Condition
from cropline_edge.station.line import Line
from cropline_edge.station.modbus.publisher import Publisher
from cropline_edge.station.rules import rules_by_lane
from cropline_edge.station.uplink_process import UplinkProcess, uplink_setup
from cropline_hardware.units import MS
from cropline_models.model import Model

POLL_EVERY_NS = 100 * MS

log = logging.getLogger(__name__)


class Tape(Protocol):
    """Records the run, for a replay."""

    @property
    def problem(self) -> str | None: ...

    def attach(self, core: Core) -> None: ...


class Records:
    def __init__(
        self,
        config: Config,
        model: Model,
        *,
        simulated: bool,
        flush_s: float,
        on_record: Callable[[Record], None] = lambda _: None,
        own_uplink: bool = True,
        tape: Tape | None = None,
    ) -> None:
        """`model` is the config's. Without `own_uplink`, `cropline uplink` is expected to run."""
        station, mqtt = config.station, config.mqtt
        setup = mqtt and uplink_setup(station.name, mqtt, simulated)
        self.alarms_raised: list[str] = []
        self._on_record, self._tape = on_record, tape
        self._poll_at_ns = 0
        self._condition = Condition(config)
        self._line = LineState(False, {}, {})
        self._applied: InForce | None = None
        with ExitStack() as stack:
            self._recorder = stack.enter_context(closing(Recorder(station, simulated)))
            self.counts = self._recorder.counts
            self.grading = Grading(config, model, rules_by_lane, simulated)
            self._control = ControlServer(
                station.data_dir, station.recipes_dir, self.grading, self.status
            )
            stack.callback(self._control.close)
            self._plc = config.modbus and Publisher(config, config.modbus, self.counts, simulated)
            if self._plc:
                stack.callback(self._plc.close)
            self._agent = mqtt and Agent(config, mqtt, self.grading, self.counts, simulated)
            self._local_parts = stack.pop_all()
        self._uplink: UplinkProcess | None = None
        if setup and own_uplink:
            self._uplink = UplinkProcess(setup, station.data_dir, flush_s)

    @property
    def unwritten(self) -> int:
        return self._recorder.unwritten

    def step(self, finished: list[Finished], line: Line, now_ns: int) -> None:
        """The first call must come before the line takes a report."""
        if self._tape and self._applied is None:
            self._tape.attach(line.core)
        if (now := self.grading.now) is not self._applied:
            if self._applied is None:
                self._recorder.account_for_off_time(now.labels)
            self._applied, line.rules, line.paused = now, now.rules, now.state.paused
            self._recorder.labels = now.labels
        for each in finished:
            record = self._recorder.add(each)
            self._on_record(record)
            if self._agent and "verdict" in record:
                self._agent.observe(Finished(record, each.views), now_ns)
            if self._plc and "verdict" in record:
                self._plc.observe(record)
        if now_ns >= self._poll_at_ns:
            self._poll_at_ns = now_ns + POLL_EVERY_NS
            self._poll(line, now_ns)
        if self._plc:
            self._plc.publish(now, line, self._condition.state, now_ns)
        for change in line.alarms.take_changes(now_ns):
            self._recorder.add_alarm(change)
            if change.message is None:
                log.info("alarm ended: %s", change.key)
                continue
            log.warning("ALARM: %s", change.message)
            if change.message not in self.alarms_raised:
                self.alarms_raised = [*self.alarms_raised[-99:], change.message]

    def status(self) -> Reply:
        now, line = self.grading.now, self._line
        return {
            "state": line.state,
            "paused": now.state.paused,
            **now.labels._asdict(),
            "line_ok": line.line_ok,
            "model": now.model.sha256,
            "alarms": list(line.alarms.values()),
            "counts": {key: self.counts[key] for key in REPORTED_COUNTS},
        }

    def close(self) -> None:
        self._local_parts.close()
        if self._agent:
            self._agent.finish()
            if self._uplink:
                self._uplink.close()
            self._agent.close()

    def _poll(self, line: Line, now_ns: int) -> None:
        alarms, condition = line.alarms, self._condition
        problems = {"disk": self._recorder.problem, "model": self.grading.problem}
        problems["orders"] = self._control.problem
        if self._tape:
            problems["recording"] = self._tape.problem
        if self._agent:
            problems |= self._agent.problems
        if self._uplink:
            problems["uplink"] = self._uplink.poll(now_ns) or problems["uplink"]
        if self._plc:
            problems["modbus"] = self._plc.poll(now_ns)
        for key, problem in problems.items():
            alarms.set(key, problem)
        condition.follow(line)
        spell = Spell(condition.state, condition.cause, self._recorder.labels)
        self._recorder.periods.note(spell, now_ns)
        self._line = LineState(
            line.line_ok, dict(alarms.active), line.latest_pictures(), condition.state
        )
        if self._agent:
            self._agent.line = self._line
