"""`uplink` at a station, and the server's `serve`, `ingest`, `enrol` and retraining."""

import json
import logging
import re
import signal
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from cropline_edge.cli.model_options import (
    DataFolder,
)
from cropline_edge.cli.output import JsonFlag, print_json, progress_bars
from cropline_edge.cli.station_commands import ConfigFile
from cropline_models.errors import InputError

UPLINK_FLUSH_S = 2.0
LOCAL_BROKER = "mqtt://localhost:1883"

log = logging.getLogger(__name__)
app = typer.Typer()
ServerFolder = Annotated[Path, typer.Option("--data", metavar="DIR", help="The server's folder.")]
Crop = Annotated[str | None, typer.Option(metavar="NAME", help="Needed if there are several.")]


def _until_signalled() -> Callable[[int], bool]:
    """For a service's loop: feeds systemd's watchdog, and returns False after a stop signal."""
    from cropline_edge.service import Watchdog

    watchdog, received = Watchdog(), []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: received.append(number))

    def carry_on(now_ns: int) -> bool:
        watchdog.feed(now_ns)
        return not received

    return carry_on


@app.command()
def uplink(path: ConfigFile) -> None:
    """Be a station's uplink, beside `run --no-uplink`."""
    carry_on = _until_signalled()
    from cropline_edge.config.load import load_config
    from cropline_edge.station.uplink_process import serve_uplink, uplink_setup

    config = load_config(path)
    if not config.mqtt:
        raise InputError(f"{path} has no [mqtt] table. `cropline enrol` prints one.")
    setup = uplink_setup(config.station.name, config.mqtt)
    serve_uplink(setup, config.station.data_dir, carry_on, UPLINK_FLUSH_S)


@app.command()
def serve(
    data: ServerFolder,
    port: Annotated[int | None, typer.Option(metavar="P", help="Default: 8080.")] = None,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Default: this computer only.")
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="URL", help="Default: an embedded one, on loopback.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the server and its dashboard. The access token is in DIR/token."""
    carry_on = _until_signalled()
    from cropline_cloud_sync.server.home import TOKEN_FILE, Home
    from cropline_cloud_sync.server.serving import serve

    def announce(address: str, broker_url: str) -> None:
        token = data / TOKEN_FILE
        if as_json:
            print_json({"dashboard": address, "broker": broker_url, "token_file": str(token)})
        else:
            print(f"Dashboard: {address}\nToken: in {token}\nBroker: {broker_url}", flush=True)

    with closing(Home(data, port=port, host=host, broker=broker)) as home:
        serve(home, carry_on, announce)


@app.command()
def ingest(data: ServerFolder, as_json: JsonFlag = False) -> None:
    """Share the storing of records with a server that uses PostgreSQL."""
    carry_on = _until_signalled()
    from cropline_cloud_sync.server.home import existing_home
    from cropline_cloud_sync.server.serving import ingest_only

    with existing_home(data) as home:
        stored = ingest_only(home, carry_on)
    print(json.dumps({"stored": stored}) if as_json else f"Stored {stored} records.")


@app.command()
def enrol(
    name: Annotated[str, typer.Argument(help="The station's name, as in its config.")],
    data: ServerFolder,
    mosquitto: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Keep mosquitto's `passwords` and `acl` files here."),
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the station finds the broker.")
    ] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="Remove its account instead.")] = False,
    robot: Annotated[
        bool, typer.Option("--robot", help="The account of this sprayer's robot.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Let a station in, and print the [mqtt] table for its config."""
    from cropline_cloud_sync.server import enrolment
    from cropline_cloud_sync.server.home import Secrets
    from cropline_cloud_sync.server.settings import read_settings
    from cropline_edge.config.fields import NAME_PATTERN

    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(f"{name!r} can't name a station. Use up to 64 letters, digits, - _ and .")
    if (revoke or robot) and not mosquitto:
        raise InputError("this changes mosquitto's files. Name their folder with --mosquitto.")
    url, home = read_settings(data, broker=broker).broker, Secrets(data)
    if revoke and mosquitto:
        name = enrolment.robot_account(name) if robot else name
        enrolment.revoke(home, name, mosquitto)
        print(json.dumps({"revoked": name}) if as_json else f"Revoked {name}.")
    elif robot and mosquitto:
        account = enrolment.enrol_robot(home, name, mosquitto)
        print(json.dumps(account) if as_json else "\n".join(map(": ".join, account.items())))
    else:
        url = url or (None if mosquitto else home.embedded_broker_url()) or LOCAL_BROKER
        table = enrolment.enrol(home, name, url, mosquitto)
        lines = [f"{key} = {json.dumps(value)}" for key, value in table.items()]
        print(json.dumps(table) if as_json else "\n".join(["[mqtt]", *lines]))
    if mosquitto:
        log.info("It takes effect when mosquitto reloads, which the installed services see to.")


@app.command("add-pictures")
def import_labels(
    pictures: DataFolder, data: ServerFolder, crop: Crop = None, as_json: JsonFlag = False
) -> None:
    """Give retraining labelled pictures, such as those behind the first model."""
    from cropline_cloud_sync.server.crops import crop_named
    from cropline_cloud_sync.server.home import existing_home
    from cropline_cloud_sync.server.learning.labels import import_folder

    with existing_home(data) as home, progress_bars() as progress:
        with home.engine.connect() as db:
            found = crop_named(db, crop)
        counts = import_folder(home, found, pictures, progress)
    summary = "Added {added} items; {known} were there already.".format(**counts)
    print(json.dumps(counts) if as_json else summary)


@app.command()
def retrain(data: ServerFolder, crop: Crop = None, as_json: JsonFlag = False) -> None:
    """Train a candidate on the server's labels, and test it against the running model."""
    from cropline_cloud_sync.server.crops import crop_named
    from cropline_cloud_sync.server.home import existing_home
    from cropline_cloud_sync.server.learning.requests import request_retraining
    from cropline_cloud_sync.server.learning.retraining import retrain
    from cropline_cloud_sync.server.reports import model_report

    with existing_home(data) as home, progress_bars() as progress:
        with home.engine.begin() as db:
            model_id = request_retraining(db, crop_named(db, crop).id)
        retrain(home, model_id, progress)
        with home.engine.connect() as db:
            model = model_report(db, model_id)
    if model["state"] == "failed":
        raise InputError(model["detail"])
    if as_json:
        print_json(model)
        return
    scores = model["scores"]
    print(
        f"Model {model_id} gets {scores['candidate']['mistakes']:.1%} of the line's items wrong, "
        f"and the running model {scores['current']['mistakes']:.1%}, by {scores['held_out']} "
        "held-out items."
    )
    better = model["state"] != "not-better"
    print("It can be rolled out from the Models page." if better else "It is not better.")
