"""Lots, shifts and down time on a station with no broker, and a real Modbus client."""

import json
import os
import signal
import socket
import struct
import threading
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest
from pymodbus.client import ModbusTcpClient

import rigs
from cropline_edge.config.load import load_config
from cropline_edge.core.alarms import Alarms
from cropline_edge.journal.store import Journal
from cropline_edge.sim.simulation import simulated
from cropline_edge.station.orders import give_order
from cropline_edge.station.records import Records
from cropline_hardware.units import MS
from cropline_models.errors import InputError
from recipes import GOOD, GRADED, ROT, FirstView, finished, write_recipe
from waiting import wait_for

LARGE = {"diameter_mm": 81.26, "red_share": 0.9}


class Station:
    """The real records and orders, around a line that the test plays."""

    def __init__(self, path, model):
        self.config, self.now_ns, self.number = load_config(path), 0, 0
        self.line = SimpleNamespace(
            line_ok=True, moving=True, guard_closed=True, alarms=Alarms(), latest_pictures=dict
        )
        self.records = Records(self.config, model, simulated=True, flush_s=0)
        self.close = self.records.close
        self.step()

    def step(self, items=(), seconds=0.1):
        for _ in range(round(seconds * 10)):
            self.records.step(list(items), self.line, self.now_ns)
            self.now_ns += 100 * MS

    def sort(self, prediction=GOOD, figures=LARGE):
        self.number += 1
        rule = replace(self.line.rules[1], measurer=FirstView())
        self.step([finished(self.config, rule, [prediction], figures, self.number)])


def configured(folder, changes=None):
    write_recipe(folder / "recipes", "gala", GRADED)
    write_recipe(folder / "recipes", "broken", {"number": 8, "k": 99})
    return rigs.write_config(
        folder, rigs.MEASURING | rigs.outlets("bags", "trays") | (changes or {})
    )


def journalled(folder):
    with closing(Journal(folder / "cropline-data")) as journal:
        periods = [json.loads(text) for _, text in journal.periods()]
        return list(map(json.loads, journal.records())), periods


def test_choices_are_made_running_or_not_and_outlast_a_restart(tmp_path, demo_model, cropline):
    path = configured(tmp_path)
    give_order(path, {"shift": "night", "recipe": "gala"})
    with closing(Station(path, demo_model)) as station:
        station.sort()
        assert "Lot:    =Süd 1" in cropline("lot", "start", path, " =Su\u0308d 1\r").stdout
        for order, message in (
            ({"lot": "B", "recipe": "broken"}, "Lower k"),
            ({"lot": "B", "recipe": "../station"}, "no recipe"),
            ({"shift": " "}, "1 to 255 characters"),
            ({"lot": "two\nlines"}, "on one line"),
        ):
            with pytest.raises(InputError, match=message):
                give_order(path, order)
    with pytest.raises(InputError, match="Lower k"):
        give_order(path, {"recipe": "broken"})
    with closing(Station(path, demo_model)) as station:
        station.sort()
    found = [(r["lot"], r["shift"], r["recipe"], r["grade"]) for r in journalled(tmp_path)[0]]
    assert found == [(None, "night", "gala", "first"), ("=Süd 1", "night", "gala", "first")]
    report = cropline("report", path, "--lot", "=Su\u0308d 1 ", "--json").stdout
    assert json.loads(report)["items"] == 1


def test_an_edit_takes_effect_only_when_the_recipe_is_chosen_again(tmp_path, demo_model):
    path = configured(tmp_path)
    with closing(Station(path, demo_model)):
        before = give_order(path, {"recipe": "gala"})["recipe_version"]
        write_recipe(tmp_path / "recipes", "gala", GRADED | {"max_good_lost": 0.1})
        assert give_order(path, {"lot": "A"})["recipe_version"] == before
        assert give_order(path, {"recipe": "gala"})["recipe_version"] != before
    write_recipe(tmp_path / "recipes", "gala", "half a file")
    with closing(Station(path, demo_model)) as station:
        assert station.line.paused and "gala.toml" in give_order(path, {})["alarms"][0]


def test_the_journal_tells_down_time_by_its_cause(tmp_path, demo_model):
    path = configured(tmp_path)
    give_order(path, {"lot": "A"})
    with closing(Station(path, demo_model)) as station:
        line = station.line
        station.step(seconds=39.9)
        line.moving = False
        station.step(seconds=5)
        line.moving, line.line_ok = True, False
        station.step(seconds=3)
        line.alarms.flash("jam", "a jam", station.now_ns, stops_feed=True)
        station.step(seconds=7)  # The alarm ends after two, but nobody enables the line.
        give_order(path, {"paused": True})
        station.step(seconds=4.1)
    periods = journalled(tmp_path)[1]
    assert [(p["state"], p["cause"], p["seconds"]) for p in periods] == [
        ("running", None, 30),
        ("running", None, 10),
        ("belt-stopped", None, 5),
        ("not-enabled", None, 3),
        ("fault", "a jam", 7),
        ("paused", None, 4),
    ]
    give_order(path, {"lot": None})
    Station(path, demo_model).close()
    later = journalled(tmp_path)[1][len(periods) :]
    assert [(p["state"], p["lot"]) for p in later] == [("off", "A"), ("off", None)]


def with_plc(folder, **modbus):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    return configured(folder, {"modbus": {"host": "127.0.0.1", "port": port} | modbus})


class Plc(ModbusTcpClient):
    def __init__(self, station, source="127.0.0.1"):
        super().__init__("127.0.0.1", port=station.config.modbus.port, source_address=(source, 0))
        self.station = station
        wait_for(lambda: station.step() or self.connect())

    def read(self, at, count=1):
        return self.read_holding_registers(at, count=count).registers

    def shows(self, at, *values):
        wait_for(lambda: self.station.step() or self.read(at, len(values)) == list(values))

    def command(self, request, command, recipe=0, number=0, name=b""):
        words = struct.unpack(
            ">21H", struct.pack(">HHI32sH", command, recipe, number, name, request)
        )
        assert not self.write_registers(200, list(words)).isError()
        self.shows(8, request)
        return self.read(9)[0]


def test_a_plc_chooses_recipe_and_lot_and_follows_the_results(tmp_path, demo_model):
    path = with_plc(tmp_path, write_from=["127.0.0.1"])
    with closing(Station(path, demo_model)) as station, Plc(station) as plc:
        assert plc.command(1, 3, recipe=7, name="Süd 1\r\n".encode()) == 1
        assert plc.command(2, 5, number=70_000) == 1
        refused = [(99, 0, b""), (2, 0, b""), (2, 0, b"\xff"), (3, 5, b"B"), (3, 8, b"B")]
        results = [plc.command(3 + n, c, r, name=name) for n, (c, r, name) in enumerate(refused)]
        assert results == [2, 3, 3, 4, 5]
        station.sort(ROT)
        station.sort()
        plc.shows(10, 0, 2, 1, 1, 2, 3, 1, 0, 813, 7, 1)
        assert plc.read(2, 6) == [1, 1, 1, 0, 7, 1]
        assert plc.read(30, 12)[1::2] == [2, 1, 1, 0, 0, 1]
        assert plc.read(100, 10)[1::2] == [1, 0, 0, 1, 0]
        names = struct.pack(">48H", *plc.read_input_registers(50, count=48).registers)
        assert names == struct.pack("32s32s32s", "Süd 1".encode(), b"70000", b"gala")
        assert plc.write_register(2, 1).exception_code == 2
        assert plc.read_holding_registers(220, count=2).exception_code == 2
        assert plc.write_coil(0, True).exception_code == 1
        with Plc(station, source="127.0.0.2") as stranger:
            assert stranger.write_register(220, 50).exception_code == 1
        assert plc.command(9, 2, name=b"old") == 1
    give_order(path, {"lot": "new"})
    with closing(Station(path, demo_model)) as station, Plc(station) as plc:
        plc.command(9, 2, name=b"old")  # It writes the same block on every scan.
        assert plc.command(10, 6) == 1
        assert give_order(path, {})["lot"] == "new"


def test_it_is_read_only_by_default_and_true_to_the_loop_whatever_clients_do(tmp_path, demo_model):
    path = with_plc(tmp_path)
    assert simulated(load_config(path), tmp_path / "sim").modbus is None
    with ExitStack() as stack:
        address = "127.0.0.1", load_config(path).modbus.port
        with socket.create_server(address):
            station = stack.enter_context(closing(Station(path, demo_model)))
            alarm = wait_for(lambda: station.step() or station.line.alarms.active.get("modbus"))
        assert "already in use" in alarm
        plc = stack.enter_context(Plc(station))
        assert plc.write_registers(200, [4] * 21).exception_code == 1
        request = struct.pack(">HHHBBHH", 1, 0, 6, 1, 3, 0, 125)
        for data in [b"\xff" * 300, request[:5], request * 300, request * 5000, *[b""] * 10]:
            client = stack.enter_context(socket.create_connection(address, 5, ("127.0.0.2", 0)))
            with suppress(ConnectionError):
                client.sendall(data)

        def sort_many():
            for n in range(1, 301):
                station.sort(GOOD if n % 2 else ROT)
                time.sleep(0.001)

        sorting = threading.Thread(target=sort_many)
        sorting.start()
        while sorting.is_alive():
            words = plc.read(0, 42)
            assert words[11] == words[31] and words[12] == (words[11] and 2 - words[11] % 2)
        plc.shows(10, 0, 300)
        wait_for(lambda: plc.read(2, 2) == [0, 0])  # The loop stands.
        heartbeat = plc.read(1)
        assert plc.read(1) == heartbeat
        plc.shows(2, 1, 1)
        assert plc.read(1) != heartbeat
        server = station.records._plc._kept.child.process.pid
        os.kill(server, signal.SIGSTOP)
        try:
            station.step(seconds=100)  # Far more than the link holds.
        finally:
            os.kill(server, signal.SIGKILL)
        wait_for(lambda: station.step() or "modbus" in station.line.alarms.active)
        with Plc(station) as again:
            again.shows(10, 0, 300)


def test_clients_that_hang_up_on_their_answers_leave_no_log(tmp_path, demo_model, capfd):
    path, request = with_plc(tmp_path), struct.pack(">HHHBBHH", 1, 0, 6, 1, 3, 0, 4)
    address = "127.0.0.1", load_config(path).modbus.port
    with closing(Station(path, demo_model)) as station, Plc(station) as plc:
        for _ in range(20):
            with socket.create_connection(address, 5, ("127.0.0.2", 0)) as client:
                client.sendall(request * 200)
                assert client.recv(1)
        plc.shows(2, 1, 1)
    assert capfd.readouterr().err == ""
