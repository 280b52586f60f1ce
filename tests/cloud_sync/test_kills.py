"""Every process is killed at seeded points: at random, in a model swap and in a journal write."""

import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from random import Random

import psutil
import pytest
from pymodbus.client import ModbusTcpClient

import journals
import rigs
from brokers import free_port, listens
from cropline_edge.demo.model import write_pictures
from cropline_edge.fleet.control_client import ask
from cropline_edge.fleet.grading import Grading
from cropline_edge.journal.store import Journal, damaged_folders
from cropline_edge.station.rules import rules_by_lane
from cropline_models.pictures import read_picture
from fleets import BenchStation, Server, send_samples, stored_by
from live_station import EJECTOR, LiveStation
from waiting import wait_for

pytestmark = pytest.mark.soak

HELPERS = "uplink", "camera", "measuring", "modbus"
KILLS_EACH = 2
SYNCS_OF_A_SWAP = 4  # The model's file and its folder, then those of fleet.json.
# The kernel kills it at the write that takes the log past a size, with half a page written.
TORN_WRITER = """
import itertools, resource, signal, sys
from pathlib import Path
from cropline_edge.journal.store import Journal
journal = Journal(Path(sys.argv[1]))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
for number in itertools.count(journal.last_seq(), 7):
    journal.append(f'{{"id":{number + n},"verdict":"pass","x":"{"x" * 900}"}}' for n in range(7))
    print(number + 7, flush=True)
"""


def assert_whole(folder):
    with closing(Journal(folder)) as journal:
        assert journal.query("PRAGMA integrity_check") == [("ok",)]
    assert journals.reported(folder)["items"] == len(journals.stored(folder))
    assert not damaged_folders(folder)


def test_a_write_that_is_torn_at_any_byte_costs_only_itself(tmp_path):
    random = Random(0)
    for _ in range(20):
        command = [sys.executable, "-c", TORN_WRITER, tmp_path, str(random.randrange(10**5, 10**6))]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == -signal.SIGXFSZ, done.stderr
        assert_whole(tmp_path)
        ids = [record["id"] for record in journals.stored(tmp_path)]
        assert ids == list(range(int(done.stdout.split()[-1])))


def belt_crops(folder, fruit, random):
    """A model that is trained on these will pass its trial on the simulated belt."""
    folder.mkdir()
    write_pictures(folder)
    for path in random.sample(paths := sorted(folder.glob("*/*")), len(paths)):
        fruit.remember(bgr := read_picture(path), path.parent.name)
        yield bgr


def retrained_despite_kills(server, random):
    def retrainings():
        with suppress(psutil.Error):
            children = psutil.Process(server.process.pid).children()
            return [child for child in children if "retraining" in " ".join(child.cmdline())]

    for kill in [True] * KILLS_EACH + [False]:
        path = f"models/{server.post('retrain')['id']}"
        if kill:
            (process,) = wait_for(retrainings)
            time.sleep(random.uniform(0, 1.5))
            process.kill()
        model = server.until(path, lambda found: found["state"] not in ("queued", "training"), 120)
        assert model["state"] == ("failed" if kill else "ready"), model
    return path, model["sha256"]


def test_whichever_process_is_killed_the_station_comes_back_whole(
    tmp_path, mosquitto, enrol, started, weak, weak_path, fruit
):
    random, folder, port = Random(0), tmp_path / "station", free_port()
    mqtt = enrol("line-1", mosquitto.url) | {"random_share": 1.0, "samples_mb_per_hour": 1000}
    url = mosquitto.start_closed()
    server = started(Server(tmp_path / "server", url, retrain_after_labels=0))
    with closing(BenchStation(folder, weak, mqtt)) as bench:
        crops = belt_crops(tmp_path / "crops", fruit, random)
        crops = (bgr for bgr in crops if not weak.classify(bgr).foreign)
        send_samples(bench, server, crops, 140)
        server.label_all(fruit.truth)
        path, sha256 = retrained_despite_kills(server, random)
        server.post(f"{path}/approve")  # It can't pass its trial here, where no more fruit come.
        server.until(path, lambda model: [s["state"] for s in model["stations"]] == ["shadow"])
    (folder / f"models/{sha256}.onnx").unlink()
    changes = {"mqtt": mqtt, "station.data_dir": str(folder)} | rigs.MEASURING
    changes["modbus"] = {"host": "127.0.0.1", "port": port}
    station = started(LiveStation(tmp_path, weak_path, changes))

    def model_after_a_kill():
        station.ended()
        assert_whole(folder)
        grading = Grading(rigs.config(changes), weak, rules_by_lane, simulated=False)
        assert grading.problem is None and not grading.now.state.paused
        return grading.now.model.sha256

    survivors = []
    for sync in range(1, SYNCS_OF_A_SWAP + 1):
        station.start(DIE_AT=f"sync {sync}")
        survivors.append(model_after_a_kill())
        assert station.process.returncode == -signal.SIGKILL
    assert survivors == [weak.sha256] * (SYNCS_OF_A_SWAP - 1) + [sha256]
    for _ in range(KILLS_EACH):
        station.start(DIE_AT=f"commit {random.randint(1, 12)}")
        assert model_after_a_kill() == sha256

    # The same model is rolled out once more, under the random kills.
    station.start()
    server.station("line-1", model=sha256)
    server.post(f"{path}/roll-back")
    server.station("line-1", model=weak.sha256)
    (folder / f"models/{sha256}.onnx").unlink()
    server.post(f"{path}/approve")
    victims = [*HELPERS, "vision", "motion", "server", "broker"] * KILLS_EACH
    random.shuffle(victims)
    services = {"server": (server.kill, server.start)}
    services["broker"] = mosquitto.stop, mosquitto.start_closed
    for victim in victims:
        time.sleep(random.uniform(0, 1))
        if victim in services:
            kill, start = services[victim]
            kill()
            station.sorts()
            start()
        elif victim in HELPERS:
            (killed := station.child(victim)).kill()
            wait_for(lambda: not killed.is_running())
        else:
            helpers = station.process.children()
            wait_for(lambda: EJECTOR in station.outputs_on())
            (station.process if victim == "vision" else station.child("motion")).kill()
            assert model_after_a_kill() in (weak.sha256, sha256)
            wait_for(lambda: not any(map(runs, helpers)))  # noqa: B023
            station.start()
        station.sorts()

    server.station("line-1", model=sha256, state="running")
    assert all(map(station.child, HELPERS)) and wait_for(lambda: listens(port))
    with ModbusTcpClient("127.0.0.1", port=port) as plc:
        assert not plc.read_holding_registers(0).isError()
    assert ask(folder, {})["counts"]["records_lost"] == 0
    station.stop()
    assert model_after_a_kill() == sha256
    records = journals.stored(folder)
    print(f"{len(records)} records, and {len(victims) + SYNCS_OF_A_SWAP + 2 * KILLS_EACH} kills")
    assert stored_by(server) == sorted(records, key=lambda record: record["id"])


def runs(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
