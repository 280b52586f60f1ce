"""100,000 records, while station, uplink, broker and server are each killed at random."""

import json
import sys
import time
from collections import Counter
from pathlib import Path
from random import Random

import pytest

import rigs
from cropline_edge.journal.store import Journal
from fleets import Server, Service, stored_by
from waiting import wait_for

RECORDS, LEAST_KILLS = 100_000, 5
# The station's own recorder, agent and journal, fed far faster than a belt could.
STATION = """
import sys, time, tomllib
from pathlib import Path
import cropline_models
from cropline_edge.sim.rendered import render
from fleets import BenchStation
config = tomllib.loads(Path(sys.argv[1]).read_text())
folder, model = Path(config["station"]["data_dir"]), cropline_models.load(sys.argv[2])
station = BenchStation(folder, model, config["mqtt"], own_uplink=False)
picture = render("soak", "good", 0, 100).bgr
while True:
    station.sort(picture)
"""


class Station(Service):
    def __init__(self, config, model):
        self._command = [sys.executable, "-c", STATION, config, model]
        self._options = {"cwd": Path(rigs.__file__).parent}
        self.start()


@pytest.mark.soak
def test_every_committed_record_is_stored_exactly_once(
    tmp_path, mosquitto, enrol, started, weak_path
):
    folder = tmp_path / "station"
    changes = {"mqtt": enrol("line-1", mosquitto.url), "station.data_dir": str(folder)}
    config = rigs.write_config(tmp_path, changes)
    folder.mkdir()
    journal = started(Journal(folder))
    server = started(Server(tmp_path / "server", mosquitto.start_closed()))
    station, uplink = started(Station(config, weak_path)), started(Service("uplink", config))
    parts = {"station": station, "uplink": uplink, "server": server}
    victims = {name: (part.kill, part.start) for name, part in parts.items()}
    victims["broker"] = mosquitto.stop, mosquitto.start_closed
    random, kills = Random(0), Counter(dict.fromkeys(victims, 0))
    while journal.last_seq() < RECORDS or min(kills.values()) < LEAST_KILLS:
        time.sleep(random.uniform(0.5, 5))
        chosen = random.sample(list(victims), random.choice([1, 1, 2]))
        for name in chosen:
            victims[name][0]()
        time.sleep(random.uniform(0, 2))
        for name in chosen:
            victims[name][1]()
        kills.update(chosen)
    station.kill()
    wait_for(lambda: journal.unstored_count() == 0, 300)

    committed = sorted(map(json.loads, journal.records()), key=lambda record: record["id"])
    stored = stored_by(server)
    print(f"{len(committed)} records committed, {len(stored)} stored. Kills: {dict(kills)}")
    assert stored == committed
    assert server.station("line-1")["items"] == len(committed)
