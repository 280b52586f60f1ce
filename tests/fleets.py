"""Real `cropline` processes, and a station that tests feed by hand."""

import itertools
import json
import select
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from random import Random
from types import SimpleNamespace

import cv2
import httpx
import numpy as np
import tomlkit

import rigs
from cropline_edge.core.alarms import Alarms
from cropline_edge.core.grades import Facts
from cropline_edge.core.item import Finished, View
from cropline_edge.journal.store import Journal
from cropline_edge.sim.rendered import render
from cropline_edge.station.records import Records
from cropline_edge.station.rules import rules_by_lane
from cropline_models.fusion import fuse
from waiting import wait_for

CROPLINE = Path(sys.executable).with_name("cropline")


class Service:
    """A command that runs until it is stopped."""

    def __init__(self, *arguments, **options):
        self._command, self._options = [CROPLINE, *map(str, arguments)], options
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.PIPE, **self._options)

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def stop(self):
        """Return the exit status."""
        if self.process.returncode is None:
            self.process.terminate()
            try:
                self.output = self.process.communicate(timeout=60)[0]
            finally:
                self.process.kill()
        self.process.stdout.close()
        return self.process.returncode

    close = stop


class Server(Service):
    def __init__(self, folder, broker=None, env=None, **settings):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        settings = {"backbone": "random", "shadow_items": 10} | settings
        settings = {k: v for k, v in (settings | {"broker": broker}).items() if v is not None}
        (folder / "server.toml").write_text(tomlkit.dumps(settings))
        super().__init__("serve", "--data", folder, "--port", 0, "--json", env=env)

    def start(self):
        super().start()
        assert select.select([self.process.stdout], [], [], 90)[0]
        ready = json.loads(self.process.stdout.readline())
        self.url, self.broker = ready["dashboard"], ready["broker"]
        self.token = (self.folder / "token").read_text()

    def ask(self, method, path, status=None, **options):
        options.setdefault("headers", {"Authorization": f"Bearer {self.token}"})
        answer = httpx.request(
            method, self.url + path, timeout=60, trust_env=False, verify=False, **options
        )
        assert answer.status_code == status if status else answer.is_success, answer.text
        return answer

    def get(self, path, **query):
        return self.ask("GET", f"/api/{path}", params=query).json()

    def post(self, path, body=None, status=None):
        return self.ask("POST", f"/api/{path}", status, json=body).json()

    def until(self, path, condition, timeout_s=60, **query):
        """Return the first answer that meets the condition."""

        def met():
            time.sleep(0.1)
            return [found] if condition(found := self.get(path, **query)) else None

        return wait_for(met, timeout_s)[0]

    def station(self, name, **wanted):
        """Wait for a station with these values."""

        def matching(stations):
            return [s for s in stations if (wanted | {"name": name}).items() <= s.items()]

        return matching(self.until("stations", matching))[0]

    def command(self, station, **action):
        sent = self.post(f"stations/{station}/commands", action)
        return self.until(f"commands/{sent['id']}", lambda found: found["state"] != "waiting")

    def label_all(self, truth, **query):
        """`truth` takes a sample's first picture, as JPEG."""
        headers = {"Authorization": f"Bearer {self.token}"}
        with httpx.Client(base_url=self.url, headers=headers, trust_env=False) as http:
            while queue := self.get("review", limit=1000, **query):
                for sample in queue:
                    label = truth(http.get(sample["views"][0]["url"]).content)
                    path = f"/api/samples/{sample['id']}/label"
                    http.put(path, json={"label": label}).raise_for_status()


class BenchStation:
    """A station's real records, agent and uplink, with no belt. Its loop runs on a thread."""

    def __init__(self, folder, model, mqtt, name="line-1", own_uplink=True, changes=None):
        changes = {"station.name": name, "station.data_dir": str(folder)} | (changes or {})
        self.config = rigs.config(changes | {"mqtt": mqtt})
        self.folder, self.number = folder, 0
        self.line = SimpleNamespace(
            rules=rules_by_lane(self.config, model),
            paused=False,
            line_ok=True,
            moving=True,
            guard_closed=True,
            alarms=Alarms(),
            latest_pictures=lambda: {"top": render("preview", "good", 0, 300).bgr},
        )
        self.records = Records(
            self.config, model, simulated=False, flush_s=0.2, own_uplink=own_uplink
        )
        self._turn, self._closing = threading.Lock(), threading.Event()
        self._step([])
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def rule(self):
        return self.line.rules[1]

    def sort(self, *pictures):
        self.number += 1
        item = judged(self.rule, pictures, self.number)
        self._step([item])
        return item.record

    def sort_until(self, condition, pictures):
        def done():
            self.sort(next(pictures))
            return condition()

        wait_for(done, 60)

    def journal(self):
        return closing(Journal(self.folder))

    def close(self):
        if not self._closing.is_set():
            self._closing.set()
            self._thread.join()
            self.records.close()

    def _step(self, finished):
        with self._turn:
            self.records.step(finished, self.line, time.monotonic_ns())

    def _run(self):
        while not self._closing.wait(0.02):
            self._step([])


class Fruit:
    """An endless row of small rendered fruit, which knows each one again from its picture."""

    def __init__(self, kinds=("good", "good", "rot", "scab")):
        self._kinds, self._random, self._numbers = kinds, Random(0), itertools.count()
        self._thumbnails, self._labels = [], []

    def __next__(self):
        label = self._random.choice(self._kinds)
        picture = render(f"fleet {next(self._numbers)}", label, self._random.uniform(-30, 30), 120)
        self.remember(picture.bgr, label)
        return picture.bgr

    def remember(self, bgr, label):
        self._thumbnails.append(self._thumbnail(bgr))
        self._labels.append(label)

    def truth(self, jpeg):
        seen = self._thumbnail(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))
        return self._labels[np.argmin(((np.array(self._thumbnails) - seen) ** 2).sum(axis=1))]

    @staticmethod
    def _thumbnail(bgr):
        return cv2.resize(bgr, (16, 16), interpolation=cv2.INTER_AREA).astype("f").ravel()


def send_samples(station, server, pictures, count):
    """For a station that samples everything. Few go at once, so that it drops none."""
    server.station(station.config.station.name, state="running")
    for _ in range(count):
        station.sort(next(pictures))
        wait_for(lambda: len(station.records._agent._items) < 30)
    server.until("crops", lambda crops: sum(crop["queued"] for crop in crops) == count)


def stored_by(server):
    with closing(sqlite3.connect(server.folder / "server.db")) as db:
        return [json.loads(text) for (text,) in db.execute("SELECT record FROM items ORDER BY key")]


def judged(rule, pictures, number=1):
    views = [
        View("top", n, None, rule.classify(picture), 0, 0, picture)
        for n, picture in enumerate(pictures, 1)
    ]
    decision = fuse([view.prediction for view in views], rule.threshold, rule.k)
    record = {"number": number, "lane": 1, "model": rule.model_sha256, "threshold": rule.threshold}
    record |= {"verdict": decision.verdict, "label": decision.label, "score": decision.score}
    record |= {"reason": None, "late": False, "double": False} | rule.labels._asdict()
    grade = rule.scheme.grade(
        Facts(decision.verdict, decision.label, decision.score, None, True, {})
    )
    record |= {"grade": grade.name, "sells": grade.sells, "rule": grade.rule}
    return Finished(record | {"views": [view.as_record() for view in views]}, views)


def records(count, prefix="r", **fields):
    return [{"id": f"{prefix}-{n}", "verdict": "pass", **fields} for n in range(count)]


def batch(items):
    return json.dumps({"format": 1, "items": items})
