"""`serve` with nothing else installed, and the commands around it."""

import asyncio
import csv
import io
import json
import socket
import stat
import tomllib
from contextlib import closing
from urllib.parse import quote

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import StreamingResponse
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import rigs
from brokers import certify, listening, publish
from cropline_cloud_sync.server.web.load import LoadLimit
from fleets import Server, batch, records
from waiting import wait_for

ODD_NAME = "=<b>x<b>'\" ; --é%"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("server"))) as running:
        yield running


def test_an_unenrolled_simulation_is_stored_whole(server, cropline, tmp_path, weak_path):
    options = "--items", 60, "--broker", server.broker, "--model", weak_path, "--json"
    summary = json.loads(cropline("simulate", rigs.write_config(tmp_path), *options).stdout)
    (station,) = [s for s in server.get("stations") if s["name"] == "line-1-sim"]
    assert (summary["unstored"], station["items"], station["simulated"]) == (0, 60, True)
    series = server.get("stations/line-1-sim/series", window="10m")
    assert sum(point["counts"]["reject"] for point in series["points"]) == summary["rejected"]
    assert len(server.get("stations/line-1-sim/items", limit=7)) == 7
    server.station("line-1-sim", state="offline", enrolled=False)
    assert (
        "offline" in server.post("stations/line-1-sim/commands", {"name": "pause"}, 409)["detail"]
    )
    assert (
        "too few labels"
        in cropline("retrain", "--data", server.folder, "--crop", station["crop"], status=2).stderr
    )


def test_a_browser_that_leaves_while_a_file_is_sent_is_no_error():
    sent, asked = [], [{"type": "http.disconnect"}, {"type": "http.request"}]

    async def receive():
        return asked.pop()

    async def send(message):
        sent.append(message)

    async def file():
        yield await asyncio.sleep(0.01, b"script")

    # The layers through which NiceGUI serves its scripts.
    app = BaseHTTPMiddleware(GZipMiddleware(StreamingResponse(file())), lambda got, on: on(got))
    asyncio.run(LoadLimit(app)({"type": "http", "method": "GET", "headers": []}, receive, send))
    assert sent[0]["status"] == 200


def test_a_stand_sends_its_records_and_the_views_it_took(server, cropline, tmp_path, weak_path):
    config = tmp_path / "stand.toml"
    cropline("init", "stand", "-o", config)
    table = f'[mqtt]\nbroker = "{server.broker}"\ncrop = "on-a-stand"\nrandom_share = 1.0\n'
    config.write_text(f"{config.read_text()}\n{table}")
    cropline("simulate", config, "--items", 3, "--broker", server.broker, "--model", weak_path)
    samples = server.get("review", crop="on-a-stand")
    items = server.get(f"stations/{samples[0]['station']}/items")
    assert [len(sample["views"]) for sample in samples] == [
        sum(view["score"] is not None for view in item["views"]) for item in items
    ]


def test_it_listens_on_loopback_and_keeps_its_secrets_to_its_owner(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
    for name in ("token", "signing-key.pem", "server.db"):
        assert stat.S_IMODE((server.folder / name).stat().st_mode) == 0o600


def test_the_embedded_broker_sends_retained_messages_only_where_they_are_wanted(server):
    publish(server.broker, "cropline/idle/status", '{"online": false}', retain=True)
    with listening(server.broker, "cropline-server/#") as messages:
        wait_for(lambda: any(message.topic == "cropline-server/status" for message in messages))
    assert [message.topic for message in messages] == ["cropline-server/status"]


def test_every_route_needs_the_token(server):
    routes = [
        ("GET", path)
        for path in ("/", "/review", "/reports", "/stations/1", "/metrics", "/favicon.ico")
    ]
    routes += [("GET", "/_nicegui_ws/socket.io/?EIO=4&transport=polling"), ("GET", "/login/../api")]
    for path, methods in server.get("openapi.json")["paths"].items():
        routes += [(method, path.replace("{", "").replace("}", "")) for method in methods]
    assert len(routes) > 25
    for method, path in routes:
        for headers in ({}, {"Authorization": "Bearer"}, {"Authorization": "Bearer é".encode()}):
            server.ask(method, path, 401, headers=headers)
    server.ask("GET", "/", 303, headers={"Accept": "text/html"})
    server.ask("POST", "/login", 401, headers={}, data={"token": server.token[:-1]})


def test_a_login_holds_only_for_the_dashboards_own_pages(server):
    login = server.ask("POST", "/login", 303, headers={}, data={"token": server.token})
    assert "httponly" in login.headers["set-cookie"] and server.token not in str(login.headers)
    cookie = {"Cookie": login.headers["set-cookie"].partition(";")[0]}
    server.ask("GET", "/api/stations", headers=cookie)
    server.ask("POST", "/api/retrain", 401, headers=cookie | {"Origin": "http://127.0.0.1:1"})
    address = server.url.replace("http", "ws") + "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
    with connect(address, origin=server.url, additional_headers=cookie, proxy=None) as websocket:
        assert "sid" in websocket.recv(30)
    for origin, headers in (server.url, {}), ("http://127.0.0.1:1", cookie):
        with pytest.raises(InvalidStatus, match="403"):
            connect(address, origin=origin, additional_headers=headers, proxy=None)


def metrics(server):
    families = text_string_to_metric_families(server.ask("GET", "/metrics").text)
    return {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}


def test_names_stay_text_in_queries_paths_metrics_and_spreadsheets(server):
    items = records(3, lot="=1+1;=2", verdict="reject", label="@SUM(A1)")
    publish(server.broker, f"cropline/{ODD_NAME}/items", batch(items))
    server.station(ODD_NAME, items=3)
    sheet = server.ask("GET", f"/api/report.csv?station={quote(ODD_NAME)}&lot==1%2B1;=2").content
    rows = csv.DictReader(io.StringIO(sheet.decode("utf-8-sig")))
    (row,) = (row for row in rows if row["section"] == "reject")
    wanted = {"stations": f"'{ODD_NAME}", "lot": "'=1+1;=2", "reason": "'@SUM(A1)", "items": "3"}
    assert wanted.items() <= row.items()
    assert metrics(server)["cropline_rejected_total", ODD_NAME, "false"] == 3
    server.ask("GET", "/api/stations/%27%20OR%201=1%00", 404)
    server.ask("GET", "/stations/999", 404)


def test_malformed_and_oversized_messages_are_counted_and_dropped(server):
    rubbish = [b"\xff\xfe", b"[]", b'{"format": 2, "items": []}', b"[" * 9999]
    for name in ("items", "samples", "health", "profile", "status", "fetch"):
        for payload in rubbish:
            publish(server.broker, f"cropline/noisy/{name}", payload)
    publish(server.broker, "cropline/noisy/items", batch(records(5000)))
    publish(server.broker, "cropline/noisy/items", batch(records(2)))
    server.station("noisy", items=2)
    server.until("crops", lambda _: metrics(server)["cropline_dropped_total", "malformed"] == 24)
    assert metrics(server)["cropline_dropped_total", "oversized"] == 1


def test_enrol_prints_a_table_that_a_config_accepts(server, cropline):
    printed = tomllib.loads(cropline("enrol", "line-1", "--data", server.folder).stdout)
    assert rigs.config(printed).mqtt.broker == server.broker


def test_over_https_the_cookie_is_secure(tmp_path, started):
    certify(tmp_path, "web")
    server = started(Server(tmp_path, https_cert_file="web.pem", https_key_file="web.key"))
    login = server.ask("POST", "/login", 303, headers={}, data={"token": server.token})
    assert server.url.startswith("https:") and "secure" in login.headers["set-cookie"]


def test_bad_input_is_explained(server, cropline, tmp_path):
    def refusal(*arguments):
        return cropline(*arguments, status=2).stderr

    assert "another server" in refusal("serve", "--data", server.folder)
    assert "--broker" in refusal("serve", "--data", tmp_path, "--broker", "localhost")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal("serve", "--data", tmp_path, "--port", taken.getsockname()[1])
    assert "can't name a station" in refusal("enrol", "a/#\nuser b", "--data", tmp_path)
    assert "not a server's folder" in refusal("retrain", "--data", tmp_path / "typo")
    assert "[mqtt]" in refusal("uplink", rigs.write_config(tmp_path))
    (tmp_path / "server.toml").write_text("auto_rolout = true")
    assert "auto_rollout" in refusal("serve", "--data", tmp_path)
    (tmp_path / "server.toml").write_text('database = "postgresql://me:hunter2@127.0.0.1:1/db"')
    message = refusal("serve", "--data", tmp_path)
    assert "can't use the database" in message and "hunter2" not in message


def test_nonsense_in_a_header_or_a_body_is_refused_cleanly(server):
    server.ask("GET", "/api/stations", 401, headers={"Origin": "http://["})
    publish(server.broker, "cropline/odd/items", batch(records(1)))
    server.station("odd")
    headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"}
    for body in '{"name": "threshold", "score": NaN}', r'{"name": "lot", "lot": "\ud800"}':
        server.ask("POST", "/api/stations/odd/commands", 422, content=body, headers=headers)


def test_a_mistyped_folder_does_not_take_over_the_brokers_accounts(cropline, enrol, tmp_path):
    enrol("line-1", "mqtt://127.0.0.1")
    before = (tmp_path / "passwords").read_text()
    options = "--data", tmp_path / "sever", "--mosquitto", tmp_path
    assert "another server" in cropline("enrol", "line-2", *options, status=2).stderr
    assert (tmp_path / "passwords").read_text() == before
