"""Where a station's records and alarms go: the journal, the fleet, the log and an observer."""

import logging
from collections.abc import Callable

from cropline_edge.config.schema import Config
from cropline_edge.core.item import Finished, Record
from cropline_edge.fleet.agent import Agent, LineState
from cropline_edge.fleet.grading import Grading, InForce
from cropline_edge.journal.recorder import Recorder
from cropline_edge.station.line import Line
from cropline_edge.station.rules import rules_by_lane
from cropline_edge.station.uplink_process import UplinkProcess, uplink_setup
from cropline_hardware.units import MS
from cropline_models.model import Model

POLL_EVERY_NS = 100 * MS

log = logging.getLogger(__name__)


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
    ) -> None:
        """`model` is the config's. Without `own_uplink`, `cropline uplink` is expected to run."""
        station, mqtt = config.station, config.mqtt
        setup = mqtt and uplink_setup(station.name, mqtt, simulated)
        self.alarms_raised: list[str] = []
        self._on_record = on_record
        self._poll_at_ns = 0
        self._recorder = Recorder(station, simulated)
        self.counts = self._recorder.counts
        self._agent: Agent | None = None
        self._uplink: UplinkProcess | None = None
        self._applied: InForce | None = None
        if mqtt:
            grading = Grading(config, mqtt, model, rules_by_lane, simulated)
            self._agent = Agent(config, mqtt, grading, self.counts, simulated)
        if setup and own_uplink:
            self._uplink = UplinkProcess(setup, station.data_dir, flush_s)

    def step(self, finished: list[Finished], line: Line, now_ns: int) -> None:
        alarms, agent = line.alarms, self._agent
        if agent and (now := agent.grading.now) is not self._applied:
            self._applied, line.rules, line.paused = now, now.rules, now.state.paused
            self._recorder.labels = {"lot": now.state.lot, "recipe": now.state.recipe}
        for each in finished:
            record = self._recorder.add(each)
            self._on_record(record)
            if agent and "verdict" in record:
                agent.observe(Finished(record, each.views), now_ns)
        if now_ns >= self._poll_at_ns:
            self._poll_at_ns = now_ns + POLL_EVERY_NS
            alarms.set("disk", self._recorder.problem)
            if agent:
                problems = agent.problems
                if self._uplink:
                    problems["uplink"] = self._uplink.poll(now_ns) or problems["uplink"]
                for key, problem in problems.items():
                    alarms.set(key, problem)
                agent.line = LineState(line.line_ok, dict(alarms.active), line.latest_pictures())
        for change in alarms.take_changes(now_ns):
            self._recorder.add_alarm(change)
            if change.message is None:
                log.info("alarm ended: %s", change.key)
                continue
            log.warning("ALARM: %s", change.message)
            if change.message not in self.alarms_raised:
                self.alarms_raised = [*self.alarms_raised[-99:], change.message]

    def close(self) -> None:
        self._recorder.close()
        if self._agent:
            self._agent.finish()
            if self._uplink:
                self._uplink.close()
            self._agent.close()
