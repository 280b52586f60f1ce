"""The stations' figures, for Prometheus."""

from collections import Counter
from collections.abc import Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from cropline_cloud_sync.server import reports
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.stations import read_stations
from cropline_cloud_sync.server.worker import Worker

_COUNTERS = {
    "items": "Items stored.",
    "passed": "Items that passed.",
    "rejected": "Items rejected.",
    "uninspected": "Items that could not be judged.",
    "late": "Items whose verdict came too late.",
}
_GAUGES = {
    "online": ("online", "1 while the station reports."),
    "running": ("running", "1 while the line is enabled and not paused."),
    "alarms": ("alarms", "Open alarms and alerts."),
    "items_per_s": ("items_per_second", "Recent throughput."),
    "reject_rate": ("reject_ratio", "Recent share of items rejected."),
    "temperature_c": ("temperature_celsius", "Of the station's processor."),
    "waiting": ("waiting_records", "Records that the server has not acknowledged."),
}
_USUAL_CAUSES = ("malformed", "oversized", "overflow", "unreadable_records")
_LABELS = ["station", "simulated"]


class FleetCollector(Collector):
    def __init__(self, home: Home, workers: Sequence[Worker]) -> None:
        self._home, self._workers = home, workers

    def collect(self) -> Iterator[Metric]:
        with self._home.engine.connect() as db:
            stations = reports.summaries(db, read_stations(db))
        families: dict[str, CounterMetricFamily | GaugeMetricFamily] = {}
        for key, text in _COUNTERS.items():
            families[key] = CounterMetricFamily(f"cropline_{key}", text, labels=_LABELS)
        for key, (name, text) in _GAUGES.items():
            families[key] = GaugeMetricFamily(f"cropline_{name}", text, labels=_LABELS)
        for station in stations:
            state = station["state"]
            values = station | {"online": state != "offline", "running": state == "running"}
            values["alarms"] = len(station["alarms"])
            for key, family in families.items():
                if values[key] is not None:
                    labels = [station["name"], str(station["simulated"]).lower()]
                    family.add_metric(labels, float(values[key]))
        yield from families.values()
        dropped = CounterMetricFamily(
            "cropline_dropped", "Messages dropped here.", labels=["cause"]
        )
        causes = sum((worker.dropped.copy() for worker in self._workers), Counter[str]())
        for cause in sorted({*_USUAL_CAUSES, *causes}):
            dropped.add_metric([cause], causes[cause])
        yield dropped
        well = not any(worker.problem for worker in self._workers)
        yield GaugeMetricFamily("cropline_server_well", "1 while broker and database work.", well)
