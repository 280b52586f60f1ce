"""The units and the installer, as far as they can be checked without installing them."""

import configparser
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cropline_edge.service import FEED_EVERY_NS
from cropline_hardware.motion.process import REALTIME_PRIORITY
from cropline_hardware.units import SECOND

ROOT = Path(__file__).parents[2]
SYSTEMD = ROOT / "systemd"
UNITS = [f"cropline-{name}.service" for name in ("station", "uplink", "server")]
INSTALLED = "/opt/cropline/venv/bin/cropline"


def run(program, *args):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return subprocess.run([program, *args], capture_output=True, text=True, timeout=120)


def unit(name):
    parser = configparser.ConfigParser(interpolation=None)
    parser.optionxform = str
    parser.read([SYSTEMD / name, SYSTEMD / "cropline-.service.d/hardening.conf"])
    return parser


@pytest.fixture
def units(tmp_path):
    """Copies that start this checkout's command, since systemd checks that it exists."""
    shutil.copytree(SYSTEMD, tmp_path, dirs_exist_ok=True)
    ours = Path(sys.executable).with_name("cropline")
    for path in tmp_path.glob("*.service"):
        path.write_text(path.read_text().replace(INSTALLED, f'"{ours}"'))
    return [tmp_path / name for name in UNITS]


def test_the_units_pass_systemd_analyze_verify(units, tmp_path):
    done = run("systemd-analyze", "verify", "--man=no", *units, *tmp_path.glob("mosquitto-*"))
    # A misspelt key is only a warning.
    warnings = [line for line in done.stderr.splitlines() if str(tmp_path) in line]
    assert (done.returncode, warnings) == (0, []), done.stderr


def test_systemd_rates_every_unit_as_confined(units):
    done = run("systemd-analyze", "security", "--offline=yes", "--threshold=30", *units)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_outputs_are_switched_off_however_the_station_ends():
    service = unit(UNITS[0])["Service"]
    _, config, snapshot = service["ExecStartPre"].split()
    assert service["ExecStart"].split()[1:3] == ["run", config]
    assert service["ExecStopPost"].split() == [INSTALLED, "outputs-off", snapshot]
    assert service["WatchdogSignal"] == "SIGKILL"
    assert 4 * FEED_EVERY_NS < int(service["WatchdogSec"]) * SECOND <= 5 * SECOND


def test_the_station_keeps_its_devices_and_its_real_time_priority():
    service = unit(UNITS[0])["Service"]
    assert not {"PrivateDevices", "ProtectClock", "RestrictRealtime", "DeviceAllow"} & set(service)
    assert "AF_NETLINK" in service["RestrictAddressFamilies"]
    assert int(service["LimitRTPRIO"]) >= REALTIME_PRIORITY


def test_case_24_the_station_waits_for_no_network_and_enables_nothing():
    station = unit(UNITS[0])
    assert not {"After", "Requires", "BindsTo"} & set(station["Unit"])
    assert "--enable" not in station["Service"]["ExecStart"]


@pytest.mark.parametrize("name", UNITS)
def test_each_service_is_watched_and_restarted_for_ever(name):
    service = unit(name)["Service"]
    assert (service["Type"], service["Restart"]) == ("notify", "on-failure")
    assert int(service["WatchdogSec"]) > 0
    assert unit(name)["Unit"]["StartLimitIntervalSec"] == "0"


@pytest.mark.parametrize(("config", "status"), [("[mqtt]", 0), ("# [mqtt]", 1)])
def test_the_uplink_starts_only_for_a_config_with_mqtt(config, status, tmp_path):
    (tmp_path / "station.toml").write_text(config)
    _, *args = shlex.split(unit(UNITS[1])["Service"]["ExecCondition"])
    assert subprocess.run([sys.executable, *args], cwd=tmp_path).returncode == status


@pytest.mark.parametrize("name", UNITS)
def test_each_command_and_option_exists(name, cropline):
    for line in unit(name)["Service"].values():
        if line.startswith(INSTALLED):
            _, command, *args = shlex.split(line)
            known = re.findall(r"--[\w-]+", cropline(command, "--help").stdout)
            assert {arg for arg in args if arg.startswith("--")} <= set(known)


def test_the_shell_scripts_pass_shellcheck():
    done = run("shellcheck", SYSTEMD / "install.sh", *ROOT.glob("scripts/*.sh"))
    assert done.returncode == 0, done.stdout


def test_the_installer_refuses_an_unknown_argument_before_it_changes_anything():
    done = run(SYSTEMD / "install.sh", "conveyer")
    assert done.returncode == 2
    assert "conveyer is not known" in done.stderr
