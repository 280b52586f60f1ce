"""docs/limits.md states the code's limits, and past one comes a refusal."""

import os
import pkgutil
import re
import socket
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Thread

import httpx
import pytest
import uvicorn
from starlette.responses import PlainTextResponse
from typer.testing import CliRunner

import cropline_models
import rigs
from brokers import publish
from cropline_cloud_sync.protocol import connection, parse_broker
from cropline_cloud_sync.protocol.rate import RateLimit
from cropline_cloud_sync.server.home import Secrets
from cropline_cloud_sync.server.settings import Settings, read_settings
from cropline_cloud_sync.server.web import load
from cropline_edge.cli import app
from cropline_edge.config.load import CONFIG_BY_RIG, load_config
from cropline_models import grouping, limits
from cropline_models.classical.extras import read_extras
from cropline_models.classical.signature_file import read_signature
from cropline_models.coco import read_coco
from cropline_models.dataset import Item, read_dataset
from cropline_models.errors import InputError
from cropline_models.files import keep_previous
from cropline_models.importing.source import read_source
from cropline_models.masks import read_mask
from cropline_models.pictures import read_picture
from waiting import wait_for

ROOT = Path(__file__).parents[1]
CONSTANTS_BY_ROW = {
    "A picture or mask": "models.limits: MAX_PIXELS MAX_PICTURE_BYTES",
    "A model": "models.limits: MAX_MODEL_BYTES",
    "The input of a model to import": "models.importing.settings: MAX_SIZE_PX",
    "A config": "models.limits: MAX_TEXT_BYTES, models.toml_file: MAX_LINE_LENGTH",
    "A file of class names": "models.limits: MAX_TEXT_BYTES",
    "A CSV file": "models.limits: MAX_CSV_BYTES",
    "A COCO file": "models.limits: MAX_COCO_BYTES",
    "Cameras": "edge.config.fields: MAX_CAMERAS MAX_FRAME_SIDE_PX",
    "Lanes": "edge.config.fields: MAX_LANES",
    "Ejectors": "edge.config.conveyor: MAX_EJECTORS",
    "Nozzles": "edge.config.sprayer: MAX_NOZZLES",
    "Views of an item": "models.calibration: MAX_VIEWS",
    "Recipes": "edge.fleet.recipes: MAX_RECIPES",
    "In a recipe": "edge.config.recipe: MAX_GRADES MAX_SIZES MAX_RULES",
    "Classes": "models.limits: MAX_CLASSES",
    "Labels": "cloud_sync.server.learning.labels: MAX_CLASSES",
    "Pictures for `compare`": "models.classical.survey: MAX_PICTURES",
    "Matching": "models.grouping: MAX_MATCHING_S",
    "Items of a simulation": "edge.cli.simulation_commands: MAX_ITEMS",
    "An MQTT message": "cloud_sync.protocol: MAX_MESSAGE_BYTES",
    "Messages on": "cloud_sync.protocol.connection: MAX_MESSAGES_A_SECOND",
    "MQTT messages waiting": "cloud_sync.protocol.connection: MAX_WAITING_EVENTS QUEUE_WAIT_S",
    "A sample's picture": "cloud_sync.server.intake.samples: MAX_SIDE_PX",
    "Stations heard": "cloud_sync.server.worker: MAX_STATIONS",
    "A dashboard's websocket": "cloud_sync.server.serving: MAX_WEBSOCKET_BYTES",
    "An HTTP body": "cloud_sync.server.web.load: MAX_BODY_BYTES BODY_WITHIN_S",
    "HTTP requests from": "cloud_sync.server.web.load: MAX_REQUESTS_A_SECOND",
    "HTTP requests being": "cloud_sync.server.web.load: MAX_OPEN_REQUESTS",
    "Modbus connections": "edge.station.modbus.server: MAX_CONNECTIONS CONNECTIONS_PER_ADDRESS",
    "A Modbus client": "edge.station.modbus.server: MAX_BURST_BYTES SILENT_S",
    "An order": "edge.fleet.control_client: MAX_LINE_BYTES",
    "Frames": "hardware.cameras.reader: MAX_WAITING_FRAMES",
    "Views to classify": "edge.station.classifier: MAX_WAITING_VIEWS",
    "Events": "hardware.motion.controller: MAX_WAITING_EVENTS",
    "GPS": "hardware.speed_feed: MAX_WAITING_FIXES",
    "Records for the disk": "edge.journal.writer: MAX_WAITING_RECORDS",
    "Periods": "edge.journal.writer: MAX_WAITING_PERIODS",
    "Alarms": "edge.journal.writer: MAX_WAITING_ALARMS",
    "Pictures for the disk": "edge.journal.pictures: MAX_WAITING_PICTURES",
    "Lines for the log": "edge.station.queued_log: MAX_WAITING_LINES",
    "Items to sample": "edge.fleet.agent: MAX_WAITING_ITEMS",
    "Samples": "edge.journal.samples: MAX_WAITING_ITEMS MAX_STORED_SAMPLES",
    "Acknowledgements": "cloud_sync.device.uplink: MAX_ACKS_AHEAD",
    "Inputs for a": "edge.replay.writer: MAX_WAITING_ENTRIES",
    "Views for a recording": "edge.replay.writer: MAX_WAITING_VIEW_BYTES",
    "Items that `collect`": "edge.commission.collect: MAX_WAITING_ITEMS",
}


def constants_in(text):
    for part in text.split(", "):
        module, names = part.split(": ")
        yield from (f"cropline_{module}:{name}" for name in names.split())


def test_the_page_states_the_limits_in_the_code():
    stated = {}
    page = (ROOT / "docs/limits.md").read_text()
    for what, limit in re.findall(r"^\| (.*?) \| (\d.*?) \|", page, re.M):
        row = max(filter(what.startswith, CONSTANTS_BY_ROW), key=len, default=what)
        numbers = re.findall(r"(\d[\d,]*)( MB| mega)?", limit)
        stated[row] = [int(n.replace(",", "")) * (10**6 if mega else 1) for n, mega in numbers]
    assert stated == {
        row: list(map(pkgutil.resolve_name, constants_in(text)))
        for row, text in CONSTANTS_BY_ROW.items()
    }


def test_the_page_has_every_queue():
    queues = {
        f"{'.'.join(path.relative_to(ROOT).with_suffix('').parts[1:])}:{name}"
        for path in ROOT.glob("*/cropline_*/**/*.py")
        for name in re.findall(r"^MAX_WAITING_\w+", path.read_text(), re.M)
    }
    assert queues and queues <= set(constants_in(", ".join(CONSTANTS_BY_ROW.values())))


def unbounded(node, key=""):
    if isinstance(node, dict):
        bounds = {name.lower().removeprefix("exclusive") for name in node}
        is_number = node.get("type") in ("number", "integer") and "const" not in node
        if is_number and not bounds >= {"minimum", "maximum"}:
            yield key
        if node.get("type") == "array" and "maxItems" not in node:
            yield key
    parts = node.items() if isinstance(node, dict) else enumerate(node)
    for name, part in parts:
        if isinstance(part, dict | list):
            yield from unbounded(part, f"{key}.{name}")


@pytest.mark.parametrize("kind", [*CONFIG_BY_RIG.values(), Settings])
def test_every_number_and_list_of_a_config_is_bounded(kind):
    assert list(unbounded(kind.model_json_schema(mode="serialization"))) == []


READERS = {
    read_picture: limits.MAX_PICTURE_BYTES,
    read_mask: limits.MAX_PICTURE_BYTES,
    cropline_models.load: limits.MAX_MODEL_BYTES,
    read_source: limits.MAX_MODEL_BYTES,
    load_config: limits.MAX_TEXT_BYTES,
    read_signature: limits.MAX_TEXT_BYTES,
    read_coco: limits.MAX_COCO_BYTES,
    lambda path: read_extras(path, []): limits.MAX_CSV_BYTES,
}


@pytest.mark.parametrize(("read", "max_bytes"), READERS.items())
def test_what_is_too_large_or_no_file_is_refused_unread(read, max_bytes, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with (large := tmp_path / "large").open("wb") as file:
        file.truncate(max_bytes + 1)
    for path, message in {
        large: f"over {max_bytes // 10**6} MB",
        pipe: "pipe or a device",
        Path("/dev/zero"): "pipe or a device",
        tmp_path: "is a folder",
        tmp_path / "lost": "No such file",
    }.items():
        with pytest.raises(InputError, match=f"{path}.*{message}"):
            read(path)


def test_too_many_class_folders_are_refused(tmp_path):
    for number in range(limits.MAX_CLASSES + 1):
        (tmp_path / str(number)).mkdir()
    with pytest.raises(InputError, match="2001 classes"):
        read_dataset(tmp_path)


def test_a_pattern_that_would_never_end_is_refused(monkeypatch):
    items = [Item("lemon" * 12, "good", ())]
    for pattern in "a{99999999999}", "(" * 999:
        with pytest.raises(InputError, match="not a regular expression"):
            grouping.group(items, pattern)
    monkeypatch.setattr(grouping, "MAX_MATCHING_S", 0.1)
    with pytest.raises(InputError, match="takes over"):
        grouping.group(items, r"(\w+)+-")


@pytest.mark.parametrize(
    "command",
    [
        "pins C --seconds nan",
        "pulse C 17 --ms nan",
        "turn C nan",
        "flush C --seconds nan",
        "calibrate focus C --seconds inf",
        "calibrate scale C --length-mm nan",
        "calibrate encoder C --travel-mm nan",
    ],
)
def test_nothing_moves_for_what_is_not_a_number(command, tmp_path):
    config = str(rigs.write_config(tmp_path))
    result = CliRunner().invoke(app, [config if word == "C" else word for word in command.split()])
    assert result.exit_code == 2 and "Invalid value" in result.stderr


def test_a_rate_is_counted_for_each_sender_and_second():
    limit = RateLimit(2)
    asked = [("a", 0.1), ("a", 0.2), ("a", 0.9), ("b", 0.9), ("a", 1.0)]
    assert [limit.admits(*each) for each in asked] == [True, True, False, True, True]


def test_too_frequent_messages_are_dropped_but_never_records(mosquitto, monkeypatch):
    monkeypatch.setattr(connection, "MAX_MESSAGES_A_SECOND", 0)
    client = connection.Connection(parse_broker(mosquitto.start()), "me", ["cropline/#"], None)
    with closing(client):
        wait_for(lambda: client.events(0.1))
        for name in "health", "items":
            publish(mosquitto.url, f"cropline/line/{name}", "{}")
        (message,) = wait_for(lambda: client.events(0.1))
    assert (message.topic, client.dropped) == ("cropline/line/items", {"too_frequent": 1})


@contextmanager
def serving():
    """A real server that echoes the body, behind the limits."""

    async def echo(scope, receive, send):
        await PlainTextResponse((await receive())["body"])(scope, receive, send)

    server = uvicorn.Server(
        uvicorn.Config(load.LoadLimit(echo), lifespan="off", log_config=None, ws="none")
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        (thread := Thread(target=server.run, args=[[listener]])).start()
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def test_requests_that_are_too_large_slow_or_many_are_refused(monkeypatch):
    most = b"x" * load.MAX_BODY_BYTES
    with serving() as client:
        assert client.post("/", content=iter([most[:9], most[9:]])).content == most
        assert client.post("/", content=most + b"x").status_code == 413
        monkeypatch.setattr(load, "MAX_OPEN_REQUESTS", 0)
        assert client.get("/").status_code == 503
        monkeypatch.setattr(load, "BODY_WITHIN_S", 0.01)
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as slow:
            slow.sendall(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n")
            assert b" 408 " in slow.recv(100)
    monkeypatch.setattr(load, "MAX_REQUESTS_A_SECOND", 0)
    with serving() as client:
        assert client.get("/").status_code == 429


def test_a_slip_does_not_open_the_dashboard_to_the_network(tmp_path):
    with pytest.raises(InputError, match="--host"):
        read_settings(tmp_path, host="")
    (tmp_path / "server.toml").write_text('https_key_file = "key.pem"')
    with pytest.raises(InputError, match="Add https_cert_file"):
        read_settings(tmp_path)


def test_a_token_that_all_can_read_is_closed(tmp_path):
    (token := tmp_path / "token").write_text("sixteen-letters-or-more")
    token.chmod(0o644)
    assert (Secrets(tmp_path).token, token.stat().st_mode & 0o777) == (token.read_text(), 0o640)


def test_a_replaced_model_is_kept(tmp_path):
    model = tmp_path / "m.onnx"
    assert keep_previous(model) == []
    model.write_bytes(b"old")
    assert keep_previous(model) and (tmp_path / "m.previous.onnx").read_bytes() == b"old"


@pytest.mark.parametrize("arguments", ["flush x --seconds", "measure x --mm-per-px"])
def test_nan_is_within_no_options_range(cropline, arguments):
    *_, option = words = arguments.split()
    assert f"Invalid value for '{option}'" in cropline(*words, "nan", status=2).stderr
