"""The server's figures: `ingest` and `retrain`. It borrows the tests' servers."""

import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from commands import cropline, print_heads, print_row
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

import rigs
from backends import postgresql
from brokers import Mosquitto
from cropline_cloud_sync.protocol.batches import items_message
from cropline_edge.demo.model import cached_demo_model
from cropline_models.dataset import read_dataset
from cropline_models.pictures import read_picture
from fleets import Fruit, Server, Service
from waiting import wait_for

LINES, ITEMS_A_MESSAGE = 170, 8  # A line at 30 a second sends four messages a second.
INGESTED, UNANSWERED_MESSAGES = 100_000, 600


def ingest(folder: Path) -> None:
    print_heads("Database", "Items stored a second")
    typical = rigs.simulate(folder / "simulated", cached_demo_model(), items=100).records
    texts = [json.dumps(record | {"id": "ID"}) for record in typical]
    for name in ("SQLite", "PostgreSQL"):
        with ExitStack() as stack:
            settings = {"database": stack.enter_context(postgresql())} if name != "SQLite" else {}
            broker = Mosquitto(folder)
            stack.callback(broker.stop)
            server = stack.enter_context(closing(Server(folder / name, broker.start(), **settings)))
            elapsed_s = publish_all(broker.port, texts)
            assert sum(station["items"] for station in server.get("stations")) == INGESTED
        print_row(name, f"{INGESTED / elapsed_s:,.0f}")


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


def retrain(folder: Path) -> None:
    leaves, fruit = Path(os.environ["CROPLINE_DATA"], "bean-leaves/train"), Fruit()
    backbone = os.environ.get("CROPLINE_BACKBONE")
    items = read_dataset(leaves)
    for item in items:
        fruit.remember(read_picture(item.views[0]), item.label)
    for item in items[::50]:
        (folder / "few" / item.label).mkdir(parents=True, exist_ok=True)
        (folder / "few" / item.label / item.name).symlink_to(item.views[0].resolve())

    cropline("train", folder / "few", "-o", folder / "weak.onnx", "--backbone", "random")
    with ExitStack() as stack:
        broker = Mosquitto(folder)
        stack.callback(broker.stop)
        settings = {"auto_rollout": True, "retrain_after_labels": 0, "shadow_items": 100}
        server = Server(folder / "server", broker.start(), backbone=backbone, **settings)
        stack.callback(server.stop)
        mqtt = cropline("enrol", "line-1", "--data", server.folder)
        mqtt |= {"random_share": 1.0, "samples_mb_per_hour": 1000}
        changes = {"mqtt": mqtt, "camera": rigs.table()["camera"][:1], "belt.speed_mm_s": 600}
        line = ["simulate", rigs.write_config(folder, changes), "--model", folder / "weak.onnx"]
        line += ["--pictures", leaves, "--broker", broker.url, "--out", folder / "station"]
        cropline(*line, "--items", "1000")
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
    print_heads("Labelled pictures", "Trained and tested, s", "In shadow, s", "Sorting, s")
    print_row(labelled, *marks_s)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("ingest", "retrain"):
        with tempfile.TemporaryDirectory() as scratch:
            {"ingest": ingest, "retrain": retrain}[part](Path(scratch))
