"""Where a station's records and alarms go: the journal, the uplink, the log and an observer."""

import logging
from collections.abc import Callable

from cropline_cloud_sync.protocol import parse_broker
from cropline_edge.config.schema import Config
from cropline_edge.core.item import Finished, Record
from cropline_edge.journal.recorder import Recorder
from cropline_edge.station.line import Line
from cropline_edge.station.uplink_process import UplinkProcess
from cropline_hardware.units import MS

POLL_EVERY_NS = 100 * MS

log = logging.getLogger(__name__)


class Records:
    def __init__(
        self,
        config: Config,
        *,
        simulated: bool,
        flush_s: float,
        on_record: Callable[[Record], None] = lambda _: None,
    ) -> None:
        station = config.station
        self.alarms_raised: list[str] = []
        self._on_record = on_record
        self._poll_at_ns = 0
        self._recorder = Recorder(station, simulated)
        self.counts = self._recorder.counts
        self._uplink = config.mqtt and UplinkProcess(
            parse_broker(config.mqtt.broker), station.name, station.data_dir, flush_s
        )

    def step(self, finished: list[Finished], line: Line, now_ns: int) -> None:
        alarms = line.alarms
        for each in finished:
            self._on_record(self._recorder.add(each))
        if now_ns >= self._poll_at_ns:
            self._poll_at_ns = now_ns + POLL_EVERY_NS
            alarms.set("disk", self._recorder.problem)
            alarms.set("uplink", self._uplink.poll(now_ns) if self._uplink else None)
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
        if self._uplink:
            self._uplink.close()
