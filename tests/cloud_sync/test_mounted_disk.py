"""A whole station on a small file system of its own, which is filled and made read-only."""

import json
import subprocess
from collections import Counter

import pytest

from brokers import items_in, listening
from fleets import CROPLINE
from live_station import LiveStation
from waiting import wait_for


class Disk:
    """A tmpfs that only the commands behind `prefix` can see."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        mount = f"mount -t tmpfs -o size=220m disk '{folder}' && echo mounted && read end"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._holder = subprocess.Popen(["unshare", "-rm", "sh", "-c", mount], **pipes)
        if not self._holder.stdout.readline():
            self.close()
            pytest.skip("this user may not mount a tmpfs in a namespace of its own")
        self.prefix = ["nsenter", "-t", str(self._holder.pid), "-U", "-m", "--preserve-credentials"]

    def run(self, *command, status=0):
        done = subprocess.run([*self.prefix, *command], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout

    def fill(self):
        self.run("sh", "-c", f"cat /dev/zero >> '{self.folder}/filler'", status=1)

    def free(self):
        self.run("rm", self.folder / "filler")

    def remount(self, mode):
        self.run("mount", "-o", f"remount,bind,{mode}", self.folder)

    def close(self):
        self._holder.communicate()


@pytest.mark.soak
def test_23_it_sorts_on_a_full_or_read_only_disk_and_loses_no_record(
    tmp_path, mosquitto, started, weak_path
):
    disk = started(Disk(tmp_path / "disk"))
    changes = {"station.data_dir": str(disk.folder / "data"), "mqtt": {"broker": mosquitto.start()}}
    station, counts = started(LiveStation(tmp_path, weak_path, changes, disk.prefix)), Counter()

    def cropline(*words, last=()):
        return disk.run(CROPLINE, *words, station.config, *last, "--json")

    def sorts_under_an_alarm(until):
        wait_for(lambda: "ALARM: can't write records" in station.log)
        station.sorts()
        until()
        wait_for(lambda: json.loads(cropline("status")).get("alarms") == [])
        station.sorts()
        counts.update(station.stop())

    def change_the_lot_and_free():
        cropline("lot", "start", last=["A"])
        wait_for(lambda: any(b"can't write records" in m.payload for m in list(messages)))
        disk.free()

    with listening(mosquitto.url) as messages:
        station.start()
        station.sorts()
        pictures = disk.folder / "data/pictures"
        wait_for(lambda: disk.run("find", disk.folder, "-name", "*.jpg"))
        disk.fill()
        wait_for(lambda: not disk.run("ls", pictures))
        disk.fill()
        sorts_under_an_alarm(until=change_the_lot_and_free)
        for spoil, mend in (
            (disk.fill, disk.free),
            (lambda: disk.remount("ro"), lambda: disk.remount("rw")),
        ):
            spoil()
            assert json.loads(cropline("report"))["items"] == counts["items"]
            station.start()
            sorts_under_an_alarm(until=mend)
        records = list(map(json.loads, cropline("journal").splitlines()))
        wait_for(lambda: len(items_in(messages)) >= len(records))
    assert (len(records), counts["records_lost"]) == (counts["items"], 0)
    assert items_in(messages) == records and records[-1]["lot"] == "A"
