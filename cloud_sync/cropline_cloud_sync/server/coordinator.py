"""The server's one talker: hears health, sends commands and models, and keeps the slow chores."""

import json
import time
from collections.abc import Callable

from cropline_cloud_sync.protocol import SERVER_TOPIC, Broker, topic
from cropline_cloud_sync.protocol import messages as m
from cropline_cloud_sync.protocol.connection import Message, Presence
from cropline_cloud_sync.server import commands, rollout
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.alarms import set_alarms
from cropline_cloud_sync.server.database import id_for
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.intake.samples import forget_oldest
from cropline_cloud_sync.server.learning.requests import request_where_due
from cropline_cloud_sync.server.learning.supervisor import Supervisor
from cropline_cloud_sync.server.stations import SILENT_AFTER_S, Station, read_stations
from cropline_cloud_sync.server.storage import model_key
from cropline_cloud_sync.server.trends import silence_alert, trend_alerts
from cropline_cloud_sync.server.worker import Worker

REPEAT_AFTER_S = 3.0
WATCHED_FOR_S = 3.0
ROUND_S = 10.0
FINE_COUNTS_KEPT_S = 2 * 86_400


class Coordinator(Worker):
    def __init__(self, home: Home, broker: Broker) -> None:
        topics = [topic("+", name) for name in ("status", "health", "profile", "preview", "fetch")]
        super().__init__(home, broker, topics, Presence(SERVER_TOPIC, {}))
        self._supervisor = Supervisor(home)
        self._watches: dict[str, tuple[Station, m.Watch, float]] = {}
        self._previews: dict[str, m.Preview] = {}
        self._sent_at_s: dict[tuple[int, object], float] = {}
        self._healths: dict[int, m.Health] = {}
        self._unchecked: list[int] = []
        # Until then, a silence may be the server's own deafness.
        self._hearing_at_s = time.monotonic() + SILENT_AFTER_S
        self._chores: dict[Callable[[], None], float] = {
            self._send_commands: 0.1,
            self._roll_out: 0.5,
            self._supervisor.step: 0.5,
            self._start_round: ROUND_S,
            self._check_next_station: 0.0,
        }
        self._due_at_s = dict.fromkeys(self._chores, 0.0)

    def watch(self, station: Station, camera: str | None) -> m.Preview | None:
        """Keep calling this, from any thread, to keep the station's pictures coming."""
        now_s, earlier = time.monotonic(), self._watches.get(station.name)
        # A page with no preview must not cut off another's.
        if camera or not (earlier and earlier[1].camera and now_s < earlier[2]):
            self._watches[station.name] = station, m.Watch(camera=camera), now_s + WATCHED_FOR_S
        preview = self._previews.get(station.name)
        return preview if preview and preview.camera == camera else None

    def close(self) -> None:
        self._supervisor.close()
        super().close()

    def _work(self, messages: list[tuple[str, str, Message]]) -> None:
        if not self.connection.connected:
            self._hearing_at_s = time.monotonic() + SILENT_AFTER_S
        for station, name, message in messages:
            try:
                self._on_message(station, name, message)
            except (ValueError, KeyError, TypeError, RecursionError):
                self.dropped["malformed"] += 1
        for chore, every_s in self._chores.items():
            if (now_s := time.monotonic()) >= self._due_at_s[chore]:
                self._due_at_s[chore] = now_s + every_s
                chore()

    def _on_message(self, station: str, name: str, message: Message) -> None:
        payload, c = message.payload, t.stations.c
        if name == "profile":
            profile = m.Profile.model_validate_json(payload)
            with self.home.engine.begin() as db:
                crop_id = id_for(db, t.crops, profile.crop, profile.simulated)
                row = t.stations.update().where(
                    c.id == id_for(db, t.stations, station, profile.simulated)
                )
                db.execute(row.values(profile=profile.model_dump(), crop_id=crop_id))
        elif message.retained:
            return  # Old news.
        elif name == "health":
            self._on_health(station, m.Health.model_validate_json(payload))
        elif name == "status" and not json.loads(payload)["online"]:
            with self.home.engine.begin() as db:
                db.execute(
                    t.stations.update().where(c.name == station).values(left_s=t.calendar_s())
                )
        elif name == "preview" and station in self._watches:
            self._previews[station] = m.Preview.model_validate_json(payload)
        elif name == "fetch":
            self._on_fetch(station, m.Fetch.model_validate_json(payload))

    def _on_health(self, station: str, health: m.Health) -> None:
        with self.home.engine.begin() as db:
            station_id = id_for(db, t.stations, station, health.simulated)
            row = t.stations.update().where(t.stations.c.id == station_id)
            db.execute(row.values(health=health.model_dump(), seen_s=t.calendar_s()))
            before = self._healths.get(station_id)
            set_alarms(db, station_id, "link", {})
            if not before or before.alarms != health.alarms:
                set_alarms(db, station_id, "station", health.alarms)
            if not before or before.answers != health.answers:
                commands.take_answers(db, station_id, health.answers)
        self._healths[station_id] = health

    def _on_fetch(self, station: str, fetch: m.Fetch) -> None:
        with self.home.engine.connect() as db:
            if not rollout.may_fetch(db, station, fetch.sha256):
                return
        key, offset = model_key(fetch.sha256), fetch.offset
        data = self.home.storage.read(key, offset, offset + m.CHUNK_BYTES)
        chunk = m.Chunk(sha256=fetch.sha256, offset=offset, data=data)
        self._send(station, "models", chunk.model_dump_json())

    def _order(self, station: Station, action: object, serial: int | None = None) -> None:
        """Sign it with the station's newest nonce, unless it went out a moment ago."""
        now_s, key = time.monotonic(), (station.id, serial or repr(action))
        health = self._healths.get(station.id)
        if health and station.obeys and now_s >= self._sent_at_s.get(key, 0.0):
            self._sent_at_s[key] = now_s + REPEAT_AFTER_S
            fields = {"nonce": health.nonce, "serial": serial or commands.new_serial()}
            command = m.Command.model_validate(fields | {"action": action})
            self._send(station.name, "commands", command.model_dump_json())

    def _send_commands(self) -> None:
        with self.home.engine.begin() as db:
            for row in commands.waiting_commands(db):
                (station,) = read_stations(db, t.stations.c.id == row.station_id)
                self._order(station, row.action, row.serial)
        for name, (station, watch, until_s) in list(self._watches.items()):
            if time.monotonic() < until_s:
                self._order(station, watch)
            else:
                self._watches.pop(name, None)
                self._previews.pop(name, None)

    def _roll_out(self) -> None:
        with self.home.engine.begin() as db:
            orders = rollout.reconcile(db, self.home.settings)
        for station, order in orders:
            self._order(station, order)

    def _start_round(self) -> None:
        self.connection.announce()  # After a power cut, the dead server's will can come late.
        now_s = time.monotonic()
        self._sent_at_s = {key: at_s for key, at_s in self._sent_at_s.items() if at_s > now_s}
        with self.home.engine.begin() as db:
            request_where_due(db, self.home.settings.retrain_after_labels)
            self._unchecked = self._unchecked or [station.id for station in read_stations(db)]

    def _check_next_station(self) -> None:
        """One a turn, so that commands never wait behind a whole fleet."""
        if not self._unchecked:
            return
        station_id, now_s, c = self._unchecked.pop(), t.calendar_s(), t.counts.c
        with self.home.engine.begin() as db:
            (station,) = read_stations(db, t.stations.c.id == station_id)
            set_alarms(db, station_id, "trend", trend_alerts(db, station_id, now_s))
            if time.monotonic() > self._hearing_at_s:
                set_alarms(db, station_id, "link", silence_alert(station))
            old = c.span_s == t.FINE_S, c.start_s < int(now_s - FINE_COUNTS_KEPT_S)
            db.execute(t.counts.delete().where(c.station_id == station_id, *old))
        forget_oldest(self.home, station_id)
