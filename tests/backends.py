"""Real PostgreSQL and SeaweedFS servers on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from brokers import free_port, listens
from waiting import wait_for


@contextmanager
def postgresql():
    """Yield its URL."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not found[0]:
        pytest.skip("PostgreSQL is not installed")
    programs, port = Path(found[0]).parent, free_port()
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--username=cropline", "--no-sync", "--encoding=UTF8")
        run("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder}")
        try:
            yield f"postgresql://cropline@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@contextmanager
def seaweedfs(folder):
    """Yield the environment in which s3://fruit is its bucket."""
    if not (program := shutil.which("weed")):
        pytest.skip("SeaweedFS's weed is not on the PATH")
    folder.mkdir()
    ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
    command = [program, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.volumeSizeLimitMB=16", "-volume.max=30", "-master.raftHashicorp"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0"]
    for part, port in ports.items():
        command += [f"-{part}.port={port}", f"-{part}.port.grpc={free_port()}"]
    endpoint = f"http://127.0.0.1:{ports['s3']}"
    keys = {"AWS_ACCESS_KEY_ID": "cropline", "AWS_SECRET_ACCESS_KEY": "only-for-this-test"}
    env = os.environ | keys | {"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
    try:
        wait_for(lambda: listens(ports["s3"]), 90)
        bucket = f"http://127.0.0.1:{ports['filer']}/buckets/fruit/"
        httpx.post(bucket, trust_env=False, timeout=60).raise_for_status()
        yield env
    finally:
        process.kill()
        process.wait()
