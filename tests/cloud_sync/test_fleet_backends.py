"""The same server on PostgreSQL and S3, with a second worker and a Dask cluster."""

import json
import subprocess

import numpy as np
import pytest
from alembic import command

from backends import postgresql, seaweedfs
from brokers import free_port, listens, publish
from cropline_cloud_sync.server.database import alembic_config, open_database
from cropline_cloud_sync.server.learning.cluster import extract_on_cluster
from cropline_models.progress import quiet
from cropline_models.training.backbone import random_weights
from cropline_models.training.features import extract_features
from cropline_models.training.trunk import Trunk
from fleets import CROPLINE, BenchStation, Server, Service, batch, records, send_samples
from waiting import wait_for


@pytest.fixture(scope="module")
def cluster():
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    common = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    quietly = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    dask = CROPLINE.with_name("dask")
    processes = [subprocess.Popen([dask, "scheduler", "--port", str(port), *quietly], **common)]
    worker = [dask, "worker", address, "--nthreads", "1", "--no-nanny", *quietly]
    processes += [subprocess.Popen(worker, **common) for _ in range(2)]
    try:
        wait_for(lambda: listens(port), 60)
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_fleet_stores_once_retrains_by_itself_and_rolls_out(
    tmp_path, mosquitto, enrol, started, weak, fruit, cluster
):
    mqtt = enrol("line-1", mosquitto.url) | {"random_share": 1.0, "samples_mb_per_hour": 1000}
    with postgresql() as database, seaweedfs(tmp_path / "s3") as env:
        settings = {"database": database, "storage": "s3://fruit/cropline", "dask": cluster}
        settings |= {"retrain_after_labels": 140, "auto_rollout": True, "version": "5"}
        server = started(Server(tmp_path / "server", mosquitto.start_closed(), env, **settings))
        worker = started(Service("ingest", "--data", server.folder, "--json", env=env))
        station = started(BenchStation(tmp_path / "station", weak, mqtt | {"version": "5"}))
        send_samples(station, server, fruit, 140)
        server.label_all(fruit.truth)
        (model,) = server.until("models", lambda found: found and found[0]["sha256"], 120)
        station.sort_until(lambda: station.rule.model_sha256 == model["sha256"], fruit)

        # Each batch goes out twice, and so to both workers at once.
        for number in range(40):
            publish(mqtt["broker"], "cropline/line-1/items", batch(records(500, number // 2)))
        server.station("line-1", items=station.number + 10_000, waiting=0)
        for page in ("/", "/stations/1", "/review", "/models", "/metrics"):
            server.ask("GET", page)
        assert server.command("line-1", name="pause")["state"] == "done"
        station.close()
        assert (worker.stop(), server.stop()) == (0, 0)
        assert 0 < json.loads(worker.output)["stored"] < station.number + 10_000
        assert not {"server.db", "files"} & {path.name for path in server.folder.iterdir()}
        engine = open_database(server.folder, database)
        with engine.connect() as db:
            command.check(alembic_config(db))
            assert (
                db.exec_driver_sql("SELECT count(*) FROM items").scalar() == station.number + 10_000
            )
        engine.dispose()


def test_the_cluster_gives_the_trainers_own_features(cluster, weak_path, better_path):
    paths = [path for model in (weak_path, better_path) for path in model.parent.rglob("*.png")]
    graph = Trunk(random_weights(0), 64)
    spread = extract_on_cluster(cluster, paths, graph, quiet)
    np.testing.assert_allclose(spread, extract_features(paths, graph, quiet), rtol=1e-4, atol=1e-5)
