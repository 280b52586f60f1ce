"""Starts queued retrainings, one at a time, and clears up after any that died."""

import contextlib
import subprocess
import sys

import sqlalchemy as sa

from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.rollout import set_model

MODULE = "cropline_cloud_sync.server.learning.retraining"


class Supervisor:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._process: subprocess.Popen[bytes] | None = None
        self._started_id: int | None = None

    def step(self) -> None:
        if self._process and self._process.poll() is None:
            return
        home, m = self._home, t.models.c
        waiting = sa.select(m.id, m.state).where(m.state.in_(["queued", "training"]))
        # The lock is held for as long as anything trains, here or from the command line.
        with (
            contextlib.suppress(BlockingIOError),
            home.lock("retrain", wait=False),
            home.engine.begin() as db,
        ):
            for model_id, state in db.execute(waiting.order_by(m.id)).all():
                if state == "training" or model_id == self._started_id:
                    set_model(db, model_id, state="failed", detail="training was cut short")
                    continue
                command = [sys.executable, "-P", "-m", MODULE, str(home.folder), str(model_id)]
                self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
                self._started_id = model_id
                break

    def close(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()
