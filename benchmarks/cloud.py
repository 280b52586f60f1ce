"""The server's figures: `ingest`, `pages` and `retrain`. It borrows the tests' servers."""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

import rigs
from backends import postgresql
from brokers import Mosquitto, listening, publish
from cropline_cloud_sync.protocol.batches import items_message
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.intake.records import Arrival, RecordStore, read_record
from cropline_edge.demo.model import cached_demo_model
from cropline_models.dataset import read_dataset
from cropline_models.pictures import read_picture
from fleets import CROPLINE, Fruit, Server, Service
from waiting import wait_for

LINES, ITEMS_A_MESSAGE = 170, 8  # A line at 30 a second sends four messages a second.
INGESTED, UNANSWERED_MESSAGES = 200_000, 600
STORED, SAMPLES_A_LINE = 5_000_000, 5000


def typical_records(folder: Path) -> list[dict]:
    return rigs.simulate(folder / "simulated", cached_demo_model(), items=100).records


def ingest(folder: Path) -> None:
    print("| Database | Items stored a second |\n|---|---|")
    texts = [json.dumps(record | {"id": "ID"}) for record in typical_records(folder)]
    for name in ("SQLite", "PostgreSQL"):
        with ExitStack() as stack:
            settings = {"database": stack.enter_context(postgresql())} if name != "SQLite" else {}
            broker = Mosquitto(folder)
            stack.callback(broker.stop)
            server = stack.enter_context(closing(Server(folder / name, broker.start(), **settings)))
            elapsed_s = publish_all(broker.port, texts)
            assert sum(station["items"] for station in server.get("stations")) == INGESTED
        print(f"| {name} | {INGESTED / elapsed_s:,.0f} |", flush=True)


def publish_all(port: int, texts: list[str]) -> float:
    """Return the time until the server has acknowledged the last message."""
    messages, acks = [], []
    for first in range(0, INGESTED, ITEMS_A_MESSAGE):
        numbers = range(first, first + ITEMS_A_MESSAGE)
        rows = [(n, texts[n % len(texts)].replace('"ID"', f'"{n:024}"')) for n in numbers]
        line = f"line-{len(messages) % LINES}"
        messages.append((f"cropline/{line}/items", items_message(line, "bench", rows)[0]))
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda *_: acks.append(None)
    client.connect("127.0.0.1", port)
    client.subscribe("cropline/+/acks")
    client.loop_start()
    start_s = time.monotonic()
    for sent, (topic, payload) in enumerate(messages):
        wait_for(lambda sent=sent: sent - len(acks) < UNANSWERED_MESSAGES)
        client.publish(topic, payload, qos=1)
    wait_for(lambda: len(acks) == len(messages))
    elapsed_s = time.monotonic() - start_s
    client.disconnect()
    client.loop_stop()
    return elapsed_s


def fill(home: Home, records: list[dict]) -> None:
    """Half are one line's last 23 hours at 30 a second. The other lines share the rest."""
    typical = [(read_record(record), json.dumps(record)) for record in records]
    store, now_s = RecordStore(home.engine), t.calendar_s()
    others = STORED // 2 // (LINES - 1)
    for line, count in enumerate([STORED - others * (LINES - 1)] + [others] * (LINES - 1)):
        arrivals = (
            Arrival(f"line-{line}", record.model_copy(update={"id": f"{n:024}"}), time_s, text)
            for n, (record, text) in zip(range(count), itertools.cycle(typical))
            for time_s in [now_s - (count - n) / (3 if line else 30)]
        )
        while part := list(itertools.islice(arrivals, 20_000)):
            store.store(part)
    sample = {"crop_id": 1, "received_s": now_s, "complete": True, "random": True, "score": 0.1}
    sample |= {"held_out": False, "verdict": "pass", "predicted": "good"}
    with home.engine.begin() as db:
        crop = f"crop-{cached_demo_model().sha256[:8]}"
        db.execute(t.crops.insert().values(name=crop, simulated=True))
        for n in range(SAMPLES_A_LINE):
            rows = [{"key": f"{n:08}-{s}", "station_id": s} for s in range(1, LINES + 1)]
            label = None if n % 100 else "good"
            db.execute(t.samples.insert(), [sample | row | {"label": label} for row in rows])


def report_for_all(folder: Path, server: Server) -> None:
    """Give every line the profile and health of a short simulation."""
    with listening(server.broker) as messages:
        options = "--items", "50", "--broker", server.broker
        subprocess.check_output([CROPLINE, "simulate", rigs.write_config(folder), *options])
    payloads = {message.topic.rpartition("/")[2]: message.payload for message in messages}
    for line, name in itertools.product(range(LINES), ("profile", "health")):
        publish(server.broker, f"cropline/line-{line}/{name}", payloads[name])
    server.until("stations", lambda stations: all(each["model"] for each in stations))


def pages(folder: Path) -> None:
    with closing(Home(folder / "server")) as home:
        fill(home, typical_records(folder))
    paths = ["/", "/stations/1", "/review", "/models", "/api/stations", "/metrics"]
    paths += [f"/api/stations/line-0/series?window={window}" for window in ("1h", "7d")]
    print("| Page | First, ms | Median, ms | Slowest, ms |\n|---|---|---|---|")
    with closing(Server(folder / "server")) as server:
        assert sum(station["items"] for station in server.get("stations")) == STORED
        report_for_all(folder, server)
        headers = {"Authorization": f"Bearer {server.token}"}
        with httpx.Client(base_url=server.url, headers=headers, trust_env=False) as http:
            for path in paths:
                answers = [http.get(path).raise_for_status() for _ in range(20)]
                ms = [1000 * answer.elapsed.total_seconds() for answer in answers]
                print(f"| `{path}` | {ms[0]:.0f} | {statistics.median(ms):.0f} | {max(ms):.0f} |")


def retrain(folder: Path) -> None:
    leaves, fruit = Path(os.environ["CROPLINE_DATA"], "bean-leaves/train"), Fruit()
    backbone = os.environ.get("CROPLINE_BACKBONE")
    items = read_dataset(leaves)
    for item in items:
        fruit.remember(read_picture(item.views[0]), item.label)
    for item in items[::50]:
        (folder / "few" / item.label).mkdir(parents=True, exist_ok=True)
        (folder / "few" / item.label / item.name).symlink_to(item.views[0].resolve())

    def run(*arguments: object) -> dict:
        return json.loads(subprocess.check_output([CROPLINE, *map(str, arguments), "--json"]))

    run("train", folder / "few", "-o", folder / "weak.onnx", "--backbone", "random")
    with ExitStack() as stack:
        broker = Mosquitto(folder)
        stack.callback(broker.stop)
        settings = {"auto_rollout": True, "retrain_after_labels": 0, "shadow_items": 100}
        server = Server(folder / "server", broker.start(), backbone=backbone, **settings)
        stack.callback(server.stop)
        mqtt = run("enrol", "line-1", "--data", server.folder)
        mqtt |= {"random_share": 1.0, "samples_mb_per_hour": 1000}
        changes = {"mqtt": mqtt, "camera": rigs.table()["camera"][:1], "belt.speed_mm_s": 600}
        line = ["simulate", rigs.write_config(folder, changes), "--model", folder / "weak.onnx"]
        line += ["--pictures", leaves, "--broker", broker.url, "--out", folder / "station"]
        run(*line, "--items", 1000)
        server.label_all(fruit.truth)
        labelled = sum(server.get("crops")[0]["labels"].values())
        stack.enter_context(closing(Service(*line, "--items", 5000, "--realtime")))
        server.station("line-1-sim", state="running")
        start_s, path = time.monotonic(), f"models/{server.post('retrain')['id']}"
        marks_s = []
        for reached in (
            lambda model: model["sha256"],
            lambda model: any(each["state"] == "shadow" for each in model["stations"]),
            lambda model: model["state"] == "live",
        ):
            server.until(path, reached, 300)
            marks_s.append(f"{time.monotonic() - start_s:.1f}")
    print("| Labelled pictures | Trained and tested, s | In shadow, s | Sorting, s |")
    print("|---|---|---|---|\n| " + " | ".join([str(labelled), *marks_s]) + " |")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("ingest", "pages", "retrain"):
        with tempfile.TemporaryDirectory() as scratch:
            {"ingest": ingest, "pages": pages, "retrain": retrain}[part](Path(scratch))
